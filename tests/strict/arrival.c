/*
 * Makes an inbound writedata use up a receive.
 *
 * That receive is already posted to the real provider, so it has to be cancelled. If a later
 * message got there first, the writedata still takes the receive and the message moves on to the
 * next one.
 */
#include "strict.h"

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
				   const struct segments *bytes)
{
	size_t len = segments_length(bytes);
	struct arrival *arrival = allocate(sizeof(*arrival) + len);

	arrival->entry = *entry;
	arrival->source = source;
	arrival->len = len;
	segments_gather(arrival->bytes, bytes);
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
	struct segments filled = segments_cut(&op->request.local, arrival->len);
	size_t len = segments_length(&filled);

	op->entry = arrival->entry;
	op->source = arrival->source;
	op->overflow = arrival->overflow + arrival->len - len;
	op->error = len < arrival->len ? FI_ETRUNC : arrival->error;
	if (!(op->entry.flags & FI_REMOTE_WRITE))
		op->entry.len = len;
	segments_scatter(&filled, arrival->bytes);
	free(arrival);
}

static void finish_receive(struct op *op, struct cq *cq)
{
	if (!(op->entry.flags & FI_REMOTE_WRITE) && (!op->error || op->error == FI_ETRUNC))
		op->entry.len += op->prefix;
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
		struct segments bytes = segments_cut(&op->request.local, op->entry.len);
		struct arrival *message = arrival_new(&op->entry, op->source, &bytes);

		message->error = op->error;
		message->overflow = op->overflow;
		if (!claim_oldest_receive(op->ep, message))
			list_append(&op->ep->displaced, &message->in_endpoint);
	}
	fill_receive(op, op->claimant);
	op->claimant = NULL;
}

/* Where the target is not known, any endpoint that receives on this CQ will do. */
bool consume_receive(struct cq *cq, const struct fi_cq_tagged_entry *entry, fi_addr_t source,
		     struct endpoint *target)
{
	struct link *endpoints = &cq->domain->endpoints;
	struct arrival *arrival = NULL;

	for (struct link *at = endpoints->next; at != endpoints; at = at->next) {
		struct endpoint *ep = OWNER(at, struct endpoint, in_domain);

		if (ep->rx.cq != cq || !ep->rx_cq_data || ep->object.as.fid.fclass != FI_CLASS_EP ||
		    (target && ep != target))
			continue;
		if (!arrival)
			arrival = arrival_new(entry, source, &(struct segments){ .count = 0 });
		if (claim_oldest_receive(ep->receiver, arrival))
			return true;
	}
	if (arrival)
		violation("a writedata arrived with no receive posted");
	return false;
}

void receive_done(struct op *op, struct cq *cq)
{
	if (op->claimant && !op->ep->closed)
		settle_claim(op);
	finish_receive(op, cq);
}
