/*
 * Reads the real CQs, and makes an inbound writedata use up a receive.
 *
 * That receive is already posted to the real provider, so it has to be cancelled. If a later
 * message got there first, the writedata still takes the receive and the message moves on to the
 * next one.
 */
#include "strict.h"

#define BATCH 64

/* Something that needs a receive: a writedata, or a message that lost its own to one. */
struct arrival {
	struct link in_endpoint;
	struct fi_cq_tagged_entry entry;
	fi_addr_t source;
	size_t overflow;
	int error;
	size_t len;
	char bytes[];
};

static struct arrival *arrival_new(const struct fi_cq_tagged_entry *entry, fi_addr_t source,
				   const void *bytes, size_t len)
{
	struct arrival *arrival = allocate(sizeof(*arrival) + len);

	arrival->entry = *entry;
	arrival->source = source;
	arrival->len = len;
	if (len)
		memcpy(arrival->bytes, bytes, len);
	return arrival;
}

static void cancel_receive(struct op *op)
{
	if (!op->can_cancel)
		fatal("rx_cq_data: bind an endpoint before posting to a shared receive context");
	if (fi_cancel(op->ep->object.real.fid, op) == -FI_ENOSYS)
		fatal("rx_cq_data needs a provider with fi_cancel");
}

static bool claim_oldest_receive(struct endpoint *receiver, struct arrival *arrival)
{
	struct link *ops = &receiver->domain->ops;

	for (struct link *at = ops->next; at != ops; at = at->next) {
		struct op *op = OWNER(at, struct op, in_domain);

		if (op->ep != receiver || !op->with_provider || op->claimant ||
		    action_of(&op->request) != DO_RECV || has_trait(&op->request, TAGGED))
			continue;
		op->claimant = arrival;
		cancel_receive(op);
		return true;
	}
	return false;
}

static void fill_receive(struct op *op, struct arrival *arrival)
{
	size_t len = arrival->len < op->request.local.len ? arrival->len : op->request.local.len;

	op->entry = arrival->entry;
	op->source = arrival->source;
	op->overflow = arrival->overflow + arrival->len - len;
	op->error = len < arrival->len ? FI_ETRUNC : arrival->error;
	if (!(op->entry.flags & FI_REMOTE_WRITE))
		op->entry.len = len;
	if (len)
		memcpy(op->request.local.base, arrival->bytes, len);
	free(arrival);
}

static void finish_receive(struct op *op, struct cq *cq)
{
	if (!(op->entry.flags & FI_REMOTE_WRITE) && (!op->error || op->error == FI_ETRUNC))
		op->entry.len += prefix_size(&op->request);
	op_provider_done(op, cq);
}

void take_displaced(struct op *receive)
{
	struct arrival *message = OWNER(receive->ep->displaced.next, struct arrival, in_endpoint);

	list_remove(&message->in_endpoint);
	fill_receive(receive, message);
	finish_receive(receive, receive->ep->rx.cq);
}

void discard_displaced(struct endpoint *ep)
{
	for (struct link *at = ep->displaced.next, *next; at != &ep->displaced; at = next) {
		next = at->next;
		free(OWNER(at, struct arrival, in_endpoint));
	}
}

static void settle_claim(struct op *op)
{
	if (!op->error || op->error == FI_ETRUNC) {
		const struct buffer *buffer = &op->request.local;
		size_t len = op->entry.len < buffer->len ? op->entry.len : buffer->len;
		struct arrival *message = arrival_new(&op->entry, op->source, buffer->base, len);

		message->error = op->error;
		message->overflow = op->overflow;
		if (!claim_oldest_receive(op->ep, message))
			list_append(&op->ep->displaced, &message->in_endpoint);
	}
	fill_receive(op, op->claimant);
	op->claimant = NULL;
}

/* The entry does not say which endpoint it is for; any that receives on this CQ will do. */
static bool consume_receive(struct cq *cq, const struct fi_cq_tagged_entry *entry, fi_addr_t source)
{
	struct link *endpoints = &cq->domain->endpoints;
	struct arrival *arrival = NULL;

	for (struct link *at = endpoints->next; at != endpoints; at = at->next) {
		struct endpoint *ep = OWNER(at, struct endpoint, in_domain);

		if (ep->rx.cq != cq || !ep->rx_cq_data || ep->object.as.fid.fclass != FI_CLASS_EP)
			continue;
		if (!arrival)
			arrival = arrival_new(entry, source, NULL, 0);
		if (claim_oldest_receive(ep->receiver, arrival))
			return true;
	}
	if (arrival)
		violation("a writedata arrived with no receive posted");
	return false;
}

static void handle(struct cq *cq, struct op *op, const struct fi_cq_err_entry *outcome,
		   fi_addr_t source)
{
	struct fi_cq_tagged_entry entry = { NULL, outcome->flags, outcome->len,
					    NULL, outcome->data,  outcome->tag };
	bool posted = op;

	if (demands(DEMAND_CQ_DATA4))
		entry.data &= UINT32_MAX;
	if (!posted) {
		if (!outcome->err && (entry.flags & FI_REMOTE_CQ_DATA) &&
		    consume_receive(cq, &entry, source))
			return;
		op = op_new(cq->domain, NULL);
	}
	op->entry = entry;
	op->source = source;
	op->error = outcome->err;
	op->provider_error = outcome->prov_errno;
	op->overflow = outcome->olen;
	if (!posted) {
		op_report(op, cq);
	} else if (action_of(&op->request) == DO_RECV) {
		if (op->claimant && !op->ep->closed)
			settle_claim(op);
		finish_receive(op, cq);
	} else {
		op_provider_done(op, cq);
	}
}

/* In an error entry, some providers put a context of their own. */
static struct op *known_op(struct domain *domain, const void *context)
{
	for (struct link *at = domain->ops.next; at != &domain->ops; at = at->next) {
		struct op *op = OWNER(at, struct op, in_domain);

		if (op == context && op->with_provider)
			return op;
	}
	return NULL;
}

static bool read_error(struct cq *cq)
{
	union {
		char room[256]; /* a newer library writes a longer structure */
		struct fi_cq_err_entry entry;
	} error = { { 0 } };

	if (fi_cq_readerr(cq->object.real.cq, &error.entry, 0) < 0)
		return false;
	handle(cq, known_op(cq->domain, error.entry.op_context), &error.entry, FI_ADDR_NOTAVAIL);
	return true;
}

static bool read_batch(struct cq *cq)
{
	struct fi_cq_tagged_entry entries[BATCH];
	fi_addr_t sources[BATCH];

	/* FI_ADDR_NOTAVAIL, for the providers that leave them alone. */
	memset(sources, 0xff, sizeof(sources));
	ssize_t count = fi_cq_readfrom(cq->object.real.cq, entries, BATCH, sources);

	if (count == -FI_EAVAIL)
		return read_error(cq);
	for (ssize_t i = 0; i < count; i++) {
		const struct fi_cq_tagged_entry *entry = &entries[i];
		struct fi_cq_err_entry outcome = { .flags = entry->flags,
						   .len = entry->len,
						   .data = entry->data,
						   .tag = entry->tag };

		handle(cq, entry->flags & FI_REMOTE_WRITE ? NULL : entry->op_context, &outcome,
		       sources[i]);
	}
	return count > 0;
}

void cq_drain(struct cq *cq)
{
	while (read_batch(cq))
		continue;
}
