/* Opening, binding and closing endpoints and shared receive contexts. */
#include "strict.h"

static void collective_call(void)
{
	violation("a collective call without the capability FI_COLLECTIVE");
}

/* Laid out like fi_ops_collective. The handler takes no arguments and never returns. */
static struct {
	size_t size;
	void (*calls[16])(void);
} collective_calls = { sizeof(collective_calls), { [0 ... 15] = collective_call } };

/* The real endpoint reports every operation. Selection and local counting happen in op.c. */
static int bind_cq(struct endpoint *ep, struct cq *cq, uint64_t flags)
{
	bool selective = flags & FI_SELECTIVE_COMPLETION;
	int ret = object_bind(&ep->object.as.fid, &cq->object.as.fid,
			      flags & ~FI_SELECTIVE_COMPLETION);

	if (!ret && (flags & FI_TRANSMIT)) {
		ep->tx.cq = cq;
		ep->tx.selective = selective;
	}
	if (!ret && (flags & FI_RECV)) {
		ep->rx.cq = cq;
		ep->rx.selective = selective;
		ep->has_real_rx_cq = true;
	}
	return ret;
}

static int bind_counter(struct endpoint *ep, struct counter *counter, uint64_t flags)
{
	static const uint64_t local[COUNT_KINDS] = { FI_SEND, FI_RECV, FI_WRITE, FI_READ };
	uint64_t remote = flags & ~(FI_SEND | FI_RECV | FI_WRITE | FI_READ);
	int ret = remote ? object_bind(&ep->object.as.fid, &counter->object.as.fid, remote) : 0;

	for (int i = 0; !ret && i < COUNT_KINDS; i++)
		if (flags & local[i])
			ep->counters[i] = counter;
	return ret;
}

/* The real entry does not say which endpoint a shared receive was used by: the last bound wins. */
static void lend_bindings(struct endpoint *ep)
{
	struct endpoint *receiver = ep->receiver;

	if (ep->counters[COUNT_RECV])
		receiver->counters[COUNT_RECV] = ep->counters[COUNT_RECV];
	if (!ep->rx.cq)
		return;
	receiver->rx.cq = ep->rx.cq;
	receiver->rx.selective = ep->rx.selective;
	/* tcp crashes when it cancels a receive that was posted to a context without a CQ. */
	if (ep->rx_cq_data && !receiver->has_real_rx_cq)
		receiver->has_real_rx_cq =
			!object_bind(&receiver->object.as.fid, &ep->rx.cq->object.as.fid, FI_RECV);
}

static int endpoint_bind(struct fid *fid, struct fid *other, uint64_t flags)
{
	struct endpoint *ep = (struct endpoint *)fid;
	int ret;

	pthread_mutex_lock(&ep->domain->lock);
	if (other->fclass == FI_CLASS_CQ)
		ret = bind_cq(ep, (struct cq *)other, flags);
	else if (other->fclass == FI_CLASS_CNTR)
		ret = bind_counter(ep, (struct counter *)other, flags);
	else
		ret = object_bind(fid, other, flags);
	if (!ret && other->fclass == FI_CLASS_SRX_CTX)
		ep->receiver = (struct endpoint *)other;
	lend_bindings(ep);
	pthread_mutex_unlock(&ep->domain->lock);
	return ret;
}

static int endpoint_control(struct fid *fid, int command, void *arg)
{
	struct endpoint *ep = (struct endpoint *)fid;
	uint64_t *flags = arg;

	if (command != FI_GETOPSFLAG && command != FI_SETOPSFLAG)
		return object_control(fid, command, arg);
	if (!(*flags & FI_TRANSMIT) == !(*flags & FI_RECV))
		return -FI_EINVAL;
	struct side *side = *flags & FI_TRANSMIT ? &ep->tx : &ep->rx;

	if (command == FI_GETOPSFLAG)
		*flags = side->op_flags;
	else
		side->op_flags = *flags & ~(FI_TRANSMIT | FI_RECV);
	return 0;
}

ssize_t endpoint_cancel(struct fid *fid, void *context)
{
	if (fid->fclass == FI_CLASS_PEP)
		return -FI_ENOSYS;
	struct endpoint *ep = (struct endpoint *)fid;
	struct link *ops = &ep->domain->ops;
	ssize_t ret = 0;

	pthread_mutex_lock(&ep->domain->lock);
	for (struct link *at = ops->next; at != ops; at = at->next) {
		struct op *op = OWNER(at, struct op, in_domain);

		if ((op->ep == ep || op->ep == ep->receiver) && op->with_provider &&
		    op->with_program &&
		    (op->request.context == context ||
		     (action_of(&op->request) == DO_RECV && BUGGY(cancel_oldest)))) {
			ret = BUGGY(cancel_ignored) ? 0 : fi_cancel(op->ep->object.real.fid, op);
			break;
		}
	}
	pthread_mutex_unlock(&ep->domain->lock);
	return ret;
}

/* The real CQs may still name the endpoint's operations, so they are emptied first. */
static void forget_operations(struct endpoint *ep)
{
	struct link *ops = &ep->domain->ops;

	ep->closed = true;
	list_remove(&ep->in_domain);
	domain_progress(ep->domain);
	discard_displaced(ep);
	for (struct link *at = ops->next, *next; at != ops; at = next) {
		struct op *op = OWNER(at, struct op, in_domain);

		next = at->next;
		if (op->ep == ep)
			op_detach(op);
	}
}

static int endpoint_close(struct fid *fid)
{
	struct endpoint *ep = (struct endpoint *)fid;
	struct domain *domain = ep->domain;

	pthread_mutex_lock(&domain->lock);
	region_check_unbound(ep);
	hold_flush_sends(ep);
	int ret = fi_close(unwrap(fid));

	if (!ret) {
		forget_operations(ep);
		for (struct link *at = domain->endpoints.next; at != &domain->endpoints;
		     at = at->next) {
			struct endpoint *other = OWNER(at, struct endpoint, in_domain);

			if (other->receiver == ep)
				other->receiver = other;
		}
		connector_remove(&ep->object);
		tally_close(&ep->tally, fid->fclass == FI_CLASS_EP);
		free(ep->previous);
		free(ep);
	}
	pthread_mutex_unlock(&domain->lock);
	return ret;
}

static struct endpoint *endpoint_wrap(struct domain *domain, struct fid_ep *real, size_t fclass,
				      void *context)
{
	struct endpoint *ep = allocate(sizeof(*ep));
	struct fid_ep *fid = &ep->object.as.ep;

	object_init(&ep->object, fclass, context, endpoint_close);
	ep->object.ops.bind = endpoint_bind;
	ep->object.ops.control = endpoint_control;
	ep->object.real.ep = real;
	fid->ops = &option_ops;
	fid->cm = &connection_ops;
	fid->msg = &msg_calls;
	fid->tagged = &tagged_calls;
	fid->rma = &rma_calls;
	fid->atomic = &atomic_calls;
	fid->collective = (struct fi_ops_collective *)&collective_calls;
	ep->domain = domain;
	ep->receiver = ep;
	list_init(&ep->held);
	list_init(&ep->displaced);
	connector_add(domain->object.fabric, &ep->object);
	pthread_mutex_lock(&domain->lock);
	list_append(&domain->endpoints, &ep->in_domain);
	pthread_mutex_unlock(&domain->lock);
	return ep;
}

int endpoint_open(struct fid_domain *fid, struct fi_info *info, struct fid_ep **out, void *context)
{
	struct domain *domain = (struct domain *)fid;
	struct fi_info *real_info = info_for_provider(info);
	struct fid_ep *real;
	int ret = fi_endpoint(domain->object.real.domain, real_info, &real, context);

	fi_freeinfo(real_info);
	if (ret)
		return ret;
	struct endpoint *ep = endpoint_wrap(domain, real, FI_CLASS_EP, context);

	ep->tx.op_flags = info->tx_attr->op_flags;
	ep->rx.op_flags = info->rx_attr->op_flags;
	ep->inject_size = info->tx_attr->inject_size;
	ep->tx_size = info->tx_attr->size;
	/* The program may have raised the limits in its fi_info. */
	ep->tx.iov_limit = smaller(info->tx_attr->iov_limit, MAX_SEGMENTS);
	ep->rx.iov_limit = smaller(info->rx_attr->iov_limit, MAX_RECEIVE_SEGMENTS);
	ep->rma_iov_limit = smaller(info->tx_attr->rma_iov_limit, MAX_SEGMENTS);
	ep->cq_data_size = info->domain_attr->cq_data_size;
	ep->can_fence = info->caps & FI_FENCE;
	ep->rx_cq_data = demands(DEMAND_RX_CQ_DATA) && (info->mode & FI_RX_CQ_DATA);
	*out = &ep->object.as.ep;
	return 0;
}

int shared_receiver_open(struct fid_domain *fid, struct fi_rx_attr *attr, struct fid_ep **out,
			 void *context)
{
	struct domain *domain = (struct domain *)fid;
	struct fid_ep *real;
	int ret = fi_srx_context(domain->object.real.domain, attr, &real, context);

	if (ret)
		return ret;
	struct endpoint *ep = endpoint_wrap(domain, real, FI_CLASS_SRX_CTX, context);

	ep->rx.op_flags = attr ? attr->op_flags : 0;
	ep->rx.iov_limit = MAX_RECEIVE_SEGMENTS;
	*out = &ep->object.as.ep;
	return 0;
}
