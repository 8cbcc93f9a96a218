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

/* The operation of the peek that claimed a message, ready to be posted again. */
struct op *op_resume_claim(struct endpoint *ep, const struct request *request)
{
	for (struct link *at = ep->domain->ops.next; at != &ep->domain->ops; at = at->next) {
		struct op *op = OWNER(at, struct op, in_domain);

		if (op->ep == ep && op->holds_claim && !op->with_program &&
		    op->request.context == request->context) {
			op->completed = false;
			return op;
		}
	}
	violation("%s: no completed peek has claimed a message with this context",
		  name_of(request));
}

/* Points the request at private memory, so that the program's is free again, and never spoilt. */
void op_use_copy(struct op *op)
{
	struct request *request = &op->request;
	size_t compare_len = segments_length(&request->compare);

	if (op->copy || !has_operand(request))
		return;
	op->copy_len = segments_length(&request->local);
	op->copy = allocate(op->copy_len + compare_len);
	op->ep->copied_bytes += op->copy_len;
	segments_gather(op->copy, &request->local);
	segments_gather(op->copy + op->copy_len, &request->compare);
	if (action_of(request) == DO_READ)
		op->destination = request->local;
	request->local = one_segment(op->copy, op->copy_len, NULL);
	request->compare = one_segment(op->copy + op->copy_len, compare_len, NULL);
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
	op->request.local = one_segment(longer, op->copy_len, NULL);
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
	if (op->ends_early)
		op->due = AT_NEXT_PROGRESS;
	if (!op->with_provider && !op->holds_claim)
		op_free(op);
}

/* Its endpoint has closed. An entry that is already in a CQ stays readable. */
void op_detach(struct op *op)
{
	stop_accounting(op);
	list_remove(&op->in_endpoint);
	op->ep = NULL;
	op->holds_claim = false;
	op->with_provider = false;
	if (!op->in_cq.next)
		op_free(op);
}

void op_report(struct op *op, struct cq *cq)
{
	op->with_program = true;
	list_append(&cq->ready, &op->in_cq);
}

/* An entry that gives a multi-receive buffer back, and stands for no message. */
static bool is_bare_release(const struct op *op)
{
	return (op->entry.flags & (FI_MULTI_RECV | FI_RECV)) == FI_MULTI_RECV;
}

static void count(const struct op *op)
{
	static const enum counted kinds[] = {
		[DO_SEND] = COUNT_SEND,    [DO_RECV] = COUNT_RECV,    [DO_WRITE] = COUNT_WRITE,
		[DO_READ] = COUNT_READ,    [DO_ATOMIC] = COUNT_WRITE, [DO_FETCH] = COUNT_READ,
		[DO_COMPARE] = COUNT_READ,
	};
	struct counter *counter = op->ep->counters[kinds[action_of(&op->request)]];

	if (counter && op->error && !BUGGY(counter_hides_error))
		counter->errors++;
	else if (counter && !(op->entry.flags & FI_REMOTE_WRITE) && !is_bare_release(op) &&
		 !(op->request.flags & FI_PEEK))
		counter->successes += bugs_in_count(op);
}

static void complete(struct op *op, struct cq *cq)
{
	op->completed = true;
	op->entry.op_context = op->request.context;
	if (op->error) {
		op->entry.flags |= completion_flags(&op->request);
		op->holds_claim = false;
	}
	/* What a close flushes out is dropped without a word. */
	if (op->error && op->ep->closed) {
		op_program_done(op);
		return;
	}
	bugs_in_entry(op, cq);
	count(op);
	/* A writedata and a buffer's release are reported even if the receive asked for no entry.
	 */
	if (cq &&
	    (op->reports || op->error || (op->entry.flags & (FI_REMOTE_WRITE | FI_MULTI_RECV))))
		op_report(op, cq);
	else
		op_program_done(op);
}

/* One message in a multi-receive buffer that stays posted. */
void op_report_part(struct op *op, struct cq *cq)
{
	struct op *part = op_new(op->domain, op->ep);

	part->request = op->request;
	part->reports = op->reports;
	part->entry = op->entry;
	part->source = op->source;
	part->error = op->error;
	part->overflow = op->overflow;
	complete(part, cq);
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
	struct segments read = spoilt ? op->destination : op->request.local;

	if (spoilt) {
		/* Keeps the true bytes while the copy is spoilt: the next stale read needs them. */
		segments_scatter(&read, op->copy);
		op->fault->spoil(op, op->fault_arg);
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
