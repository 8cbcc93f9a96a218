/* The bugs that change an operation on its way to the real provider. */
#include "strict.h"

#define EAGER_SIZE (4096 - 64)
#define LAST_BYTE UINT64_MAX
#define FLIGHT_NS (20 * NS_PER_MS)

static void strike(struct op *op, const char *fault, uint64_t arg)
{
	op->fault = fault_find(fault, strlen(fault));
	op->fault_arg = arg;
}

static bool is_one_in(const struct op *op, uint64_t period)
{
	return op->is_payload && op->ep->payloads % period == period - 1;
}

/* The time limit keeps a program going that waits for the peer before it reads the entry. */
static void end_early(struct op *op)
{
	op->ends_early = true;
	op->due = now_ns() + FLIGHT_NS;
}

/* Without the flag no copy is made. */
static void read_late(struct op *op)
{
	op->request.flags &= ~FI_INJECT;
	op->due = AT_NEXT_PROGRESS;
}

static void in_timing_of_send(struct op *op, size_t len)
{
	const struct request *request = &op->request;
	bool flagged = (request->flags & FI_INJECT) && !has_trait(request, INJECTS);

	if (flagged && op->reports && BUGGY(lost_completion))
		op->reports = false;
	if (flagged && BUGGY(inject_flag_read_late))
		read_late(op);
	if (has_trait(request, INJECTS) && BUGGY(inject_read_late))
		read_late(op);
	if (len > LARGE_SIZE && BUGGY(early_send_completion))
		end_early(op);
	if (len > LARGE_SIZE && BUGGY(small_passes_large))
		op->due = AT_NEXT_PROGRESS;
	if (op->ep->tally.outstanding >= op->ep->tx_size && BUGGY(full_queue_drops))
		strike(op, "hang", 0);
}

static void in_data_of_send(struct op *op, size_t len)
{
	struct request *request = &op->request;

	if (request->local.count > 1 && len <= op->ep->inject_size && BUGGY(first_segment_only))
		request->local = one_segment(request->local.at[0].base, len, NULL);
	if (len == EAGER_SIZE && BUGGY(eager_boundary))
		strike(op, "flip", LAST_BYTE);
	if (len > LARGE_SIZE && len % LARGE_SIZE == 1 && BUGGY(segment_boundary))
		strike(op, "short", 1);
	if (!len && BUGGY(empty_send_lost))
		strike(op, "drop", 0);
	if (is_one_in(op, 300) && BUGGY(rare_stale_send))
		strike(op, "stale", 0);
	if (is_one_in(op, 256) && BUGGY(rare_doubled_send))
		strike(op, "twice", 0);
	if (has_trait(request, TAGGED) && (request->flags & FI_REMOTE_CQ_DATA) &&
	    BUGGY(tagged_cq_data_lost))
		request->flags &= ~FI_REMOTE_CQ_DATA;
}

static void in_receive(struct request *request)
{
	uint64_t match = request->flags & MATCH_FLAGS;

	if (request->ignore && BUGGY(mask_ignored))
		request->ignore = 0;
	if (request->peer != FI_ADDR_UNSPEC && BUGGY(source_ignored))
		request->peer = FI_ADDR_UNSPEC;
	if (match == FI_PEEK && BUGGY(peek_consumes))
		request->flags |= FI_DISCARD;
	if (match == (FI_PEEK | FI_DISCARD) && BUGGY(discard_ignored))
		request->flags &= ~FI_DISCARD;
}

static void in_write(struct op *op, size_t len)
{
	struct request *request = &op->request;

	if ((request->flags & FI_DELIVERY_COMPLETE) && BUGGY(early_delivery)) {
		request->flags &= ~FI_DELIVERY_COMPLETE;
		op->due = now_ns() + FLIGHT_NS;
	}
	if (BUGGY(send_passes_write) || BUGGY(read_passes_write))
		op->due = AT_NEXT_PROGRESS;
	if (request->call == CALL_INJECT_WRITEDATA && BUGGY(inject_cq_data_lost))
		request->flags &= ~FI_REMOTE_CQ_DATA;
	if (len && BUGGY(write_overrun))
		strike(op, "overrun", 1);
	if (is_one_in(op, 500) && BUGGY(rare_corrupt_write))
		strike(op, "flip", LAST_BYTE);
}

static void in_read(struct op *op, size_t len)
{
	uint64_t *addr = &op->request.targets.at[0].addr;

	if (len && BUGGY(early_read_completion))
		end_early(op);
	if (!len && BUGGY(empty_read_hangs))
		strike(op, "hang", 0);
	if (*addr % 4 && BUGGY(unaligned_read))
		*addr -= *addr % 4;
}

static void in_atomic(struct request *request, size_t len)
{
	size_t element = datatype_size(request->datatype);
	enum fi_op op = request->atomic_op;

	if ((op == FI_MIN || op == FI_MAX) && request->datatype == FI_INT16 &&
	    BUGGY(atomic_unsigned))
		request->datatype = FI_UINT16;
	if (op == FI_LOR && request->datatype <= FI_UINT64 && BUGGY(atomic_bitwise))
		request->atomic_op = FI_BOR;
	if (op == FI_CSWAP_GE && BUGGY(atomic_strict_compare))
		request->atomic_op = FI_CSWAP_GT;
	if (request->call == CALL_INJECT_ATOMIC && len > element && BUGGY(atomic_inject_one))
		request->local = segments_cut(&request->local, element);
}

static void in_header(struct request *request)
{
	struct targets *targets = &request->targets;

	if (request->tag > UINT32_MAX && BUGGY(tag_32_bits))
		request->tag &= UINT32_MAX;
	if ((request->flags & FI_REMOTE_CQ_DATA) && request->data > UINT32_MAX &&
	    BUGGY(cq_data_32_bits))
		request->data &= UINT32_MAX;
	if (targets->count > 1 && !is_atomic(request) && BUGGY(first_target_only))
		targets->count = 1;
	for (size_t i = 0; i < targets->count; i++)
		if (targets->at[i].key > UINT32_MAX && BUGGY(key_32_bits))
			targets->at[i].key &= UINT32_MAX;
}

static void use_old_pages(struct op *op)
{
	struct segments *local = &op->request.local;

	for (struct buffer *at = local->at; at < local->at + local->count; at++) {
		char *alias = region_stale_alias(op->domain, at);

		if (alias)
			at->base = alias;
	}
}

static ssize_t refusal(const struct op *op, size_t len)
{
	const struct request *request = &op->request;

	if ((request->call == CALL_READV && BUGGY(readv_missing)) ||
	    (request->call == CALL_TINJECTDATA && BUGGY(tinjectdata_missing)))
		return -FI_ENOSYS;
	if ((request->flags & FI_INJECT) && len == op->ep->inject_size && BUGGY(inject_boundary))
		return -FI_EMSGSIZE;
	return 0;
}

/* Returns the error that the call gives instead of posting, or 0. */
ssize_t bugs_in_post(struct op *op)
{
	struct request *request = &op->request;
	enum action action = action_of(request);
	size_t len = segments_length(&request->local);

	if (has_trait(request, INJECTS) ? BUGGY(inject_completes)
					: !op->reports && BUGGY(selective_ignored))
		op->reports = true;
	if (action != DO_RECV && op->reports && is_one_in(op, 256) && BUGGY(rare_lost_completion))
		op->reports = false;
	if (settings.bug == BUG_stale_registration)
		use_old_pages(op);
	in_header(request);
	if (action == DO_SEND) {
		in_timing_of_send(op, len);
		in_data_of_send(op, len);
	} else if (action == DO_RECV) {
		in_receive(request);
	} else if (action == DO_WRITE) {
		in_write(op, len);
	} else if (action == DO_READ) {
		in_read(op, len);
	} else {
		in_atomic(request, len);
	}
	return refusal(op, len);
}

/* Whether a transmit goes ahead of one that a bug of order has held back. */
bool bug_lets_pass(struct op *held, const struct op *later)
{
	enum action action = action_of(&later->request);

	if (!held->due)
		return false;
	if (settings.bug == BUG_read_passes_write)
		return action == DO_READ;
	if (action != DO_SEND || settings.bug != BUG_send_passes_write)
		return action == DO_SEND && settings.bug == BUG_small_passes_large;
	/* Right behind the send, it would have landed before any program could look. */
	if (held->due == AT_NEXT_PROGRESS)
		held->due = now_ns() + FLIGHT_NS;
	return true;
}
