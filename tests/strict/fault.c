/* The planted faults. To add one, add a row. */
#include <unistd.h>

#include "strict.h"

/* An offset beyond the payload means its last byte, so that the fault cannot silently miss. */
static void flip(struct op *op, uint64_t offset)
{
	if (op->copy_len)
		((unsigned char *)op->copy)[smaller(offset, op->copy_len - 1)] ^= 0xff;
}

static void zero(struct op *op, uint64_t unused)
{
	(void)unused;
	memset(op->copy, 0, op->copy_len);
}

static void stale(struct op *op, uint64_t unused)
{
	zero(op, unused);
	if (op->ep->previous)
		memcpy(op->copy, op->ep->previous, smaller(op->copy_len, op->ep->previous_len));
}

static void shift(struct op *op, uint64_t distance)
{
	size_t gap = smaller(distance, op->copy_len);

	memmove(op->copy + gap, op->copy, op->copy_len - gap);
	memset(op->copy, 0, gap);
}

static void shorten(struct op *op, uint64_t missing)
{
	struct request *request = &op->request;
	size_t len = segments_length(&request->local);

	len -= smaller(missing, len);
	if (is_atomic(request))
		len -= len % datatype_size(request->datatype);
	request->local = segments_cut(&request->local, len);
}

static void misplace(struct op *op, uint64_t distance)
{
	for (size_t i = 0; i < op->request.targets.count; i++)
		op->request.targets.at[i].addr += distance;
}

static void overrun(struct op *op, uint64_t extra)
{
	if (action_of(&op->request) != DO_WRITE || !segments_length(&op->request.local))
		return;
	op_use_copy(op);
	op_extend_copy(op, extra, (unsigned char)op->copy[op->copy_len - 1] ^ 0xff);
}

static void wrong_cq_data(struct op *op, uint64_t unused)
{
	(void)unused;
	op->request.data ^= UINT32_MAX;
}

static void sleep_ms(uint64_t duration)
{
	sleep_ns(duration * NS_PER_MS);
}

static void block(uint64_t unused)
{
	(void)unused;
	for (;;)
		pause();
}

static const struct fault faults[] = {
	{ "flip", .spoil = flip },
	{ "zero", .spoil = zero },
	{ "stale", .spoil = stale, .needs_previous = true },
	{ "shift", .spoil = shift, .default_arg = 8 },
	{ "short", .alter = shorten, .default_arg = 1 },
	{ "misplace", .alter = misplace, .default_arg = 8 },
	{ "overrun", .alter = overrun, .default_arg = 1 },
	{ "twice", .sends_twice = true },
	{ "cq_data", .alter = wrong_cq_data },
	{ "drop", .fate = FATE_DROPPED },
	{ "hang", .fate = FATE_HUNG },
	{ "error", .fate = FATE_FAILED },
	{ "sleep", .stall = sleep_ms, .default_arg = 100 },
	{ "block", .stall = block },
};

const struct fault *fault_find(const char *name, size_t len)
{
	for (size_t i = 0; i < sizeof(faults) / sizeof(*faults); i++)
		if (strlen(faults[i].name) == len && strncmp(faults[i].name, name, len) == 0)
			return &faults[i];
	return NULL;
}

/* The fault for the endpoint's next payload operation, if any. */
const struct fault *fault_due(const struct endpoint *ep)
{
	bool due = settings.fault_repeats ? ep->payloads >= settings.fault_at
					  : ep->payloads == settings.fault_at;

	return due ? settings.fault : NULL;
}

void fault_remember(struct endpoint *ep, const struct segments *payload)
{
	if (settings.bug != BUG_rare_stale_send &&
	    !(settings.fault && settings.fault->needs_previous))
		return;
	/* An atomic read has a length but no operand. */
	if (payload->count == 1 && !payload->at[0].base)
		return;
	free(ep->previous);
	ep->previous_len = segments_length(payload);
	ep->previous = allocate(ep->previous_len);
	segments_gather(ep->previous, payload);
}
