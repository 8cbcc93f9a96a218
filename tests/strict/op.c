/* The life of an operation after its post: completion, counting and release. */
#include "strict.h"

struct op *op_new(struct domain *domain, struct endpoint *ep)
{
	struct op *op = allocate(sizeof(*op));

	op->domain = domain;
	op->ep = ep;
	op->source = FI_ADDR_NOTAVAIL;
	list_append(&domain->ops, &op->in_domain);
	return op;
}

/* Points the request at private memory, so that the program's is free again, and never spoilt. */
void op_use_copy(struct op *op)
{
	struct buffer *local = &op->request.local;
	struct buffer *compare = &op->request.compare;

	if (op->copy || !local->base)
		return;
	struct segments segments = segments_of(&op->request);

	op->copy_len = local->len;
	op->copy = allocate(local->len + compare->len);
	op->ep->copied_bytes += op->copy_len;
	segments_gather(op->copy, &segments);
	if (action_of(&op->request) == DO_READ)
		op->destination = segments;
	op->request.several.count = 0;
	local->base = op->copy;
	if (compare->len)
		compare->base = memcpy(op->copy + local->len, compare->base, compare->len);
}

/* Only for a write, whose copy holds nothing behind the payload. */
void op_extend_copy(struct op *op, size_t extra, int byte)
{
	char *longer =
		extra <= SIZE_MAX - op->copy_len ? realloc(op->copy, op->copy_len + extra) : NULL;

	if (!longer)
		fatal("out of memory");
	memset(longer + op->copy_len, byte, extra);
	op->copy = longer;
	op->copy_len += extra;
	op->ep->copied_bytes += extra;
	op->request.local = buffer_at(longer, op->copy_len, NULL);
}

void op_free(struct op *op)
{
	list_remove(&op->in_domain);
	list_remove(&op->in_cq);
	list_remove(&op->in_endpoint);
	if (op->ep)
		op->ep->copied_bytes -= op->copy_len;
	free(op->claimant);
	free(op->copy);
	free(op);
}

static void stop_accounting(struct op *op)
{
	if (op->charged)
		op->charged->pending--;
	if (op->outstanding)
		op->ep->tally.outstanding--;
	op->charged = NULL;
	op->outstanding = false;
	op->scribbled = false;
}

/* The program has read the entry, or is due none. */
void op_program_done(struct op *op)
{
	stop_accounting(op);
	list_remove(&op->in_cq);
	op->with_program = false;
	if (!op->with_provider)
		op_free(op);
}

/* Its endpoint has closed. An entry that is already in a CQ stays readable. */
void op_detach(struct op *op)
{
	stop_accounting(op);
	list_remove(&op->in_endpoint);
	op->ep = NULL;
	op->with_provider = false;
	if (!op->in_cq.next)
		op_free(op);
}

void op_report(struct op *op, struct cq *cq)
{
	op->with_program = true;
	list_append(&cq->ready, &op->in_cq);
}

static void count(const struct op *op)
{
	static const enum counted kinds[] = {
		[DO_SEND] = COUNT_SEND,    [DO_RECV] = COUNT_RECV,    [DO_WRITE] = COUNT_WRITE,
		[DO_READ] = COUNT_READ,    [DO_ATOMIC] = COUNT_WRITE, [DO_FETCH] = COUNT_READ,
		[DO_COMPARE] = COUNT_READ,
	};
	struct counter *counter = op->ep->counters[kinds[action_of(&op->request)]];

	if (counter && op->error)
		counter->errors++;
	else if (counter && !(op->entry.flags & FI_REMOTE_WRITE))
		counter->successes++;
}

static void complete(struct op *op, struct cq *cq)
{
	op->completed = true;
	op->entry.op_context = op->request.context;
	count(op);
	/* A writedata is reported even if the receive that it used up asked for no entry. */
	if (cq && (op->reports || op->error || (op->entry.flags & FI_REMOTE_WRITE)))
		op_report(op, cq);
	else
		op_program_done(op);
}

void op_complete_locally(struct op *op, int error)
{
	op->error = error;
	op->entry.flags = completion_flags(&op->request);
	complete(op, op->ep->tx.cq);
}

static void deliver_read(struct op *op)
{
	bool spoilt = op->destination.count;
	struct segments read = spoilt ? op->destination : segments_of(&op->request);

	if (spoilt) {
		/* Keeps the true bytes while the copy is spoilt: the next stale read needs them. */
		segments_scatter(&read, op->copy);
		op->fault->spoil(op, settings.fault_arg);
	}
	if (op->is_payload)
		fault_remember(op->ep, &read);
	if (spoilt)
		segments_scatter(&read, op->copy);
}

/* The real provider has finished with it; the outcome is in op->entry and op->error. */
void op_provider_done(struct op *op, struct cq *cq)
{
	op->with_provider = false;
	if (!op->completed) {
		if (action_of(&op->request) == DO_READ && !op->error && !op->ep->closed)
			deliver_read(op);
		complete(op, cq);
		return;
	}
	/* The context went back with the early success, so a late failure has none. */
	if (op->error && cq) {
		struct op *failure = op_new(op->domain, NULL);

		failure->entry.flags = completion_flags(&op->request);
		failure->error = op->error;
		op_report(failure, cq);
	}
	op->error = 0;
	op->entry = (struct fi_cq_tagged_entry){ .op_context = op->request.context,
						 .flags = completion_flags(&op->request) };
	if (!op->with_program)
		op_free(op);
}
