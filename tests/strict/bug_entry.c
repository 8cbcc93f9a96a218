/* The bugs that change what the program learns of a completed operation. */
#include "strict.h"

#define OVERRUN_SIZE 8
#define OVERRUN_BYTE 0x6b

static void in_truncation(struct op *op)
{
	const struct segments *local = &op->request.local;

	if (local->count && local->at[local->count - 1].len && BUGGY(truncation_overrun)) {
		const struct buffer *last = &local->at[local->count - 1];

		memset((char *)last->base + last->len, OVERRUN_BYTE,
		       smaller(op->overflow, OVERRUN_SIZE));
	}
	if (BUGGY(truncation_olen))
		op->overflow = 0;
	if (BUGGY(truncation_silent))
		op->error = 0;
}

static void in_multi_receive(struct op *op)
{
	struct fi_cq_tagged_entry *entry = &op->entry;

	if (entry->buf && entry->buf != op->request.local.at[0].base && BUGGY(multi_recv_start))
		entry->buf = op->request.local.at[0].base;
	if ((entry->flags & FI_MULTI_RECV) && BUGGY(multi_recv_kept)) {
		entry->flags &= ~FI_MULTI_RECV;
		op->reports &= !!(entry->flags & FI_RECV);
	}
}

static void in_receive(struct op *op)
{
	const struct request *request = &op->request;
	struct fi_cq_tagged_entry *entry = &op->entry;
	size_t room = segments_length(&request->local);

	if (request->flags & FI_MULTI_RECV)
		in_multi_receive(op);
	else if (entry->len < room && BUGGY(length_of_buffer))
		entry->len = room;
	if (has_trait(request, TAGGED) && entry->tag != request->tag && BUGGY(tag_of_receive))
		entry->tag = request->tag;
	if (entry->flags & FI_REMOTE_CQ_DATA)
		op->ep->saw_cq_data = true;
	else if (op->ep->saw_cq_data && BUGGY(cq_data_flag_sticks))
		entry->flags |= FI_REMOTE_CQ_DATA;
}

static void add_operands(const struct request *request)
{
	size_t len = segments_length(&request->result);
	uint64_t *results = allocate(len), *operands = allocate(segments_length(&request->local));

	segments_gather((char *)results, &request->result);
	segments_gather((char *)operands, &request->local);
	for (size_t i = 0; i < smaller(len, segments_length(&request->local)) / sizeof(*results);
	     i++)
		results[i] += operands[i];
	segments_scatter(&request->result, (char *)results);
	free(results);
	free(operands);
}

static void in_transmit(struct op *op, struct cq *cq)
{
	const struct request *request = &op->request;
	enum action action = action_of(request);

	if (action == DO_FETCH && request->atomic_op == FI_SUM && request->datatype == FI_UINT64 &&
	    BUGGY(atomic_fetches_new))
		add_operands(request);
	if (!op->reports || !cq)
		return;
	if (action == DO_SEND && !has_trait(request, TAGGED) && BUGGY(send_flagged_tagged))
		op->entry.flags = FI_SEND | FI_TAGGED;
	if (action == DO_READ && BUGGY(read_flagged_write))
		op->entry.flags = FI_RMA | FI_WRITE;
	if (request->local.count > 1 && BUGGY(vector_context))
		op->entry.op_context = op;
	if (action == DO_SEND && segments_length(&request->local) > LARGE_SIZE &&
	    BUGGY(doubled_completion)) {
		struct op *twin = op_new(op->domain, NULL);

		twin->entry = op->entry;
		op_report(twin, cq);
	}
}

void bugs_in_entry(struct op *op, struct cq *cq)
{
	/* Its buffers may be gone. */
	if (op->ep->closed)
		return;
	if (op->error == FI_ETRUNC)
		in_truncation(op);
	if (op->error && BUGGY(error_context))
		op->entry.op_context = NULL;
	if (op->error)
		return;
	if (action_of(&op->request) == DO_RECV)
		in_receive(op);
	else
		in_transmit(op, cq);
}

/* What a success adds to its counter. */
uint64_t bugs_in_count(const struct op *op)
{
	if (has_trait(&op->request, INJECTS) && BUGGY(counter_misses_inject))
		return 0;
	if (action_of(&op->request) == DO_RECV && op->entry.len > LARGE_SIZE &&
	    BUGGY(counter_doubles_large))
		return 2;
	return 1;
}
