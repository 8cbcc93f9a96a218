/* The completion queue that the program reads. */
#include <stdio.h>

#include "strict.h"

#define DEFAULT_SIZE 1024

static struct op *first_ready(struct cq *cq)
{
	return list_empty(&cq->ready) ? NULL : OWNER(cq->ready.next, struct op, in_cq);
}

static void hand_over(struct op *op)
{
	context_check(op);
	op_program_done(op);
}

static ssize_t cq_readfrom(struct fid_cq *fid, void *buf, size_t count, fi_addr_t *sources)
{
	struct cq *cq = (struct cq *)fid;
	size_t done = 0;
	struct op *op;

	pthread_mutex_lock(&cq->domain->lock);
	domain_progress(cq->domain);
	for (; (op = first_ready(cq)) && !op->error && done < count; done++) {
		/* Each format is the beginning of the tagged one. */
		memcpy((char *)buf + done * cq->entry_size, &op->entry, cq->entry_size);
		if (sources)
			sources[done] =
				op->source && op->source != FI_ADDR_NOTAVAIL && BUGGY(source_zero)
					? 0
					: op->source;
		hand_over(op);
	}
	ssize_t ret = (ssize_t)done;

	if (!done && (!op || op->error))
		ret = op ? -FI_EAVAIL : -FI_EAGAIN;
	pthread_mutex_unlock(&cq->domain->lock);
	return ret;
}

static ssize_t cq_read(struct fid_cq *fid, void *buf, size_t count)
{
	return cq_readfrom(fid, buf, count, NULL);
}

static ssize_t cq_readerr(struct fid_cq *fid, struct fi_cq_err_entry *entry, uint64_t flags)
{
	struct cq *cq = (struct cq *)fid;
	ssize_t ret = -FI_EAGAIN;

	(void)flags;
	pthread_mutex_lock(&cq->domain->lock);
	struct op *op = first_ready(cq);

	if (op && op->error) {
		memcpy(entry, &op->entry, sizeof(op->entry));
		entry->olen = op->overflow;
		entry->err = op->error;
		entry->prov_errno = op->provider_error ? op->provider_error : op->error;
		if (!entry->err_data_size)
			entry->err_data = NULL;
		entry->err_data_size = 0;
		hand_over(op);
		ret = 1;
	}
	pthread_mutex_unlock(&cq->domain->lock);
	return ret;
}

static ssize_t cq_sreadfrom(struct fid_cq *fid, void *buf, size_t count, fi_addr_t *sources,
			    const void *condition, int timeout)
{
	struct cq *cq = (struct cq *)fid;
	uint64_t deadline = deadline_after(
		timeout > 0 && BUGGY(timeout_microseconds) ? timeout / 1000 : timeout);
	ssize_t ret;

	(void)condition;
	if (!cq->can_wait)
		return -FI_ENOSYS;
	do
		ret = cq_readfrom(fid, buf, count, sources);
	while (ret == -FI_EAGAIN && !atomic_exchange(&cq->signalled, false) &&
	       nap_before(deadline));
	return ret;
}

static ssize_t cq_sread(struct fid_cq *fid, void *buf, size_t count, const void *condition,
			int timeout)
{
	return cq_sreadfrom(fid, buf, count, NULL, condition, timeout);
}

static int cq_signal(struct fid_cq *fid)
{
	struct cq *cq = (struct cq *)fid;

	if (!cq->can_wait)
		return -FI_ENOSYS;
	if (BUGGY(signal_lost))
		return 0;
	cq->signalled = true;
	return fi_cq_signal(cq->object.real.cq);
}

static const char *cq_strerror(struct fid_cq *fid, int error, const void *data, char *buf,
			       size_t len)
{
	const char *text = refusal_text(error);

	(void)data;
	if (!text)
		return fi_cq_strerror(((struct object *)fid)->real.cq, error, NULL, buf, len);
	if (buf)
		snprintf(buf, len, "%s", text);
	return text;
}

static struct fi_ops_cq cq_ops = {
	.size = sizeof(struct fi_ops_cq),
	.read = cq_read,
	.readfrom = cq_readfrom,
	.readerr = cq_readerr,
	.sread = cq_sread,
	.sreadfrom = cq_sreadfrom,
	.signal = cq_signal,
	.strerror = cq_strerror,
};

bool cq_has_work(struct cq *cq)
{
	struct link *endpoints = &cq->domain->endpoints;

	pthread_mutex_lock(&cq->domain->lock);
	bool busy = !list_empty(&cq->ready);

	for (struct link *at = endpoints->next; at != endpoints; at = at->next)
		busy |= !list_empty(&OWNER(at, struct endpoint, in_domain)->held);
	pthread_mutex_unlock(&cq->domain->lock);
	return busy;
}

/* A shared receive context can outlive the CQ that it borrowed from an endpoint. */
static void forget(struct cq *cq)
{
	struct domain *domain = cq->domain;

	list_remove(&cq->in_domain);
	while (!list_empty(&cq->ready))
		op_program_done(first_ready(cq));
	for (struct link *at = domain->ops.next; at != &domain->ops; at = at->next) {
		struct op *op = OWNER(at, struct op, in_domain);

		if (op->charged == cq)
			op->charged = NULL;
	}
	for (struct link *at = domain->endpoints.next; at != &domain->endpoints; at = at->next) {
		struct endpoint *ep = OWNER(at, struct endpoint, in_domain);

		if (ep->rx.cq == cq)
			ep->rx.cq = NULL;
	}
}

/* Some providers take a CQ apart before they find that it is still in use. */
static bool is_bound(const struct cq *cq)
{
	struct link *endpoints = &cq->domain->endpoints;

	for (struct link *at = endpoints->next; at != endpoints; at = at->next) {
		const struct endpoint *ep = OWNER(at, struct endpoint, in_domain);

		if (ep->object.as.fid.fclass == FI_CLASS_EP && (ep->tx.cq == cq || ep->rx.cq == cq))
			return true;
	}
	return false;
}

static int cq_close(struct fid *fid)
{
	struct cq *cq = (struct cq *)fid;
	struct domain *domain = cq->domain;

	pthread_mutex_lock(&domain->lock);
	int ret = is_bound(cq) ? -FI_EBUSY : fi_close(unwrap(fid));

	if (!ret) {
		forget(cq);
		free(cq);
	}
	pthread_mutex_unlock(&domain->lock);
	return ret;
}

int cq_open(struct fid_domain *fid, struct fi_cq_attr *attr, struct fid_cq **out, void *context)
{
	static const size_t entry_sizes[] = {
		[FI_CQ_FORMAT_CONTEXT] = sizeof(struct fi_cq_entry),
		[FI_CQ_FORMAT_MSG] = sizeof(struct fi_cq_msg_entry),
		[FI_CQ_FORMAT_DATA] = sizeof(struct fi_cq_data_entry),
		[FI_CQ_FORMAT_TAGGED] = sizeof(struct fi_cq_tagged_entry),
	};
	struct domain *domain = (struct domain *)fid;
	struct fi_cq_attr real_attr = *attr;
	struct fid_cq *real;

	if (attr->format > FI_CQ_FORMAT_TAGGED)
		return -FI_EINVAL;
	real_attr.format = FI_CQ_FORMAT_TAGGED;
	int ret = fi_cq_open(domain->object.real.domain, &real_attr, &real, context);

	if (ret)
		return ret;
	struct cq *cq = allocate(sizeof(*cq));

	object_init(&cq->object, FI_CLASS_CQ, context, cq_close);
	cq->object.real.cq = real;
	cq->object.as.cq.ops = &cq_ops;
	cq->domain = domain;
	cq->size = attr->size ? attr->size : DEFAULT_SIZE;
	if (attr->format == FI_CQ_FORMAT_UNSPEC)
		attr->format = FI_CQ_FORMAT_CONTEXT;
	cq->entry_size = entry_sizes[attr->format];
	cq->can_wait = attr->wait_obj != FI_WAIT_NONE;
	list_init(&cq->ready);
	pthread_mutex_lock(&domain->lock);
	list_append(&domain->cqs, &cq->in_domain);
	pthread_mutex_unlock(&domain->lock);
	*out = &cq->object.as.cq;
	return 0;
}
