/* Holds transmits back: delayed writes, swapped sends and whatever has to wait behind them. */
#include "strict.h"

#define SWAP_EVERY 4
#define SWAP_PATIENCE_NS NS_PER_MS
/* Delayed writes complete at once, so nothing else would stop a stream from filling memory. */
#define MAX_COPIED_BYTES (256UL << 20)

static struct op *held_op(struct link *link)
{
	return OWNER(link, struct op, in_endpoint);
}

static bool is_fenced(const struct op *op)
{
	return op->request.flags & FI_FENCE;
}

/* Only what is held on purpose gets overtaken, and only where no order was promised. */
static bool may_be_overtaken(const struct op *op)
{
	return withholds(WITHHOLD_ORDER) && op->due && !is_fenced(op);
}

static bool must_queue(struct op *op)
{
	struct link *held = &op->ep->held;

	for (struct link *at = held->next; at != held; at = at->next)
		if (is_fenced(op) ||
		    !(may_be_overtaken(held_op(at)) || bug_lets_pass(held_op(at), op)))
			return true;
	return false;
}

static uint64_t due_time(const struct op *op)
{
	enum action action = action_of(&op->request);

	if (action == DO_WRITE && settings.delay_ms)
		return now_ns() + settings.delay_ms * NS_PER_MS;
	if (action == DO_SEND && withholds(WITHHOLD_SEND_ORDER) && !is_fenced(op) &&
	    op->ep->sends % SWAP_EVERY == 1)
		return now_ns() + SWAP_PATIENCE_NS;
	return 0;
}

/* False if the provider has no room yet. */
static bool release(struct op *op)
{
	ssize_t ret = forward(op);

	if (ret == -FI_EAGAIN)
		return false;
	list_remove(&op->in_endpoint);
	op->ep->held_count--;
	if (ret) {
		op->error = (int)-ret;
		op->entry.flags = completion_flags(&op->request);
		op_provider_done(op, op->ep->tx.cq);
	}
	return true;
}

void hold_flush_sends(struct endpoint *ep)
{
	for (struct link *at = ep->held.next, *next; at != &ep->held; at = next) {
		struct op *op = held_op(at);

		next = at->next;
		if (action_of(&op->request) == DO_SEND && op->due && !release(op))
			return;
	}
}

static void enqueue(struct op *op)
{
	op->with_provider = true;
	list_append(&op->ep->held, &op->in_endpoint);
	op->ep->held_count++;
}

static ssize_t hold(struct op *op)
{
	struct endpoint *ep = op->ep;

	if (ep->held_count &&
	    (ep->held_count >= ep->tx_size || ep->copied_bytes > MAX_COPIED_BYTES))
		return -FI_EAGAIN;
	if (action_of(&op->request) == DO_WRITE)
		op_use_copy(op);
	enqueue(op);
	return 0;
}

ssize_t hold_or_forward(struct op *op)
{
	if (!op->due)
		op->due = due_time(op);
	bool waits = op->due || must_queue(op);
	ssize_t ret = waits ? hold(op) : forward(op);

	if (ret || action_of(&op->request) != DO_SEND)
		return ret;
	op->ep->sends++;
	/* A send that waited to be overtaken has been. */
	if (!waits && withholds(WITHHOLD_SEND_ORDER))
		hold_flush_sends(op->ep);
	return 0;
}

/* The program knows nothing of the duplicate, so it makes no entry and cannot be refused. */
void hold_or_forward_again(const struct op *op)
{
	struct op *again = op_new(op->domain, op->ep);

	again->request = op->request;
	again->due = op->due;
	again->completed = true;
	op_use_copy(again);
	if (again->due || must_queue(again) || forward(again))
		enqueue(again);
}

void hold_release(struct endpoint *ep)
{
	uint64_t now = list_empty(&ep->held) ? 0 : now_ns();

	for (struct link *at = ep->held.next, *next; at != &ep->held; at = next) {
		struct op *op = held_op(at);

		next = at->next;
		if (is_fenced(op) && at != ep->held.next)
			return;
		if (now < op->due ? !may_be_overtaken(op) : !release(op))
			return;
	}
}
