#include "harness/payload.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/arith.h"
#include "base/clock.h"
#include "base/pattern.h"
#include "harness/operands.h"

static uint64_t key_of(const struct link *link, bool ours, uint64_t transfer)
{
	return pattern_key(link->size_index << 32 | link->index << 1 | (link->is_client == ours),
			   transfer);
}

static bool is_atomic(const struct link *link)
{
	return op_is_atomic(link->ep.cfg->op);
}

static struct operands operands_of(const struct link *link, bool ours, uint64_t transfer)
{
	return (struct operands){ link->ep.cfg, key_of(link, ours, transfer), link->slots.size };
}

static void fill_operands(struct link *link, uint64_t transfer)
{
	static const enum operand contents[PLANE_COUNT] = { [PLANE_OPERAND] = OPERAND_GIVEN,
							    [PLANE_RESULT] = OPERAND_SPOILED,
							    [PLANE_COMPARE] = OPERAND_COMPARED };
	struct operands operands = operands_of(link, true, transfer);

	for (enum plane plane = 0; plane < PLANE_COUNT; plane++)
		operands_write(&operands, contents[plane], &link->source.buffer,
			       plane_offset(&link->slots, plane) +
				       slot_offset(&link->slots, transfer));
}

void payload_fill_head(struct link *link, uint64_t transfer, size_t size)
{
	buffer_fill(&link->source.buffer, slot_offset(&link->slots, transfer), size,
		    key_of(link, true, transfer));
}

void payload_fill(struct link *link, uint64_t first, uint64_t count)
{
	if (!link->source.buffer.base)
		return;
	for (uint64_t transfer = first; transfer < first + count; transfer++) {
		if (is_atomic(link))
			fill_operands(link, transfer);
		else
			payload_fill_head(link, transfer, link->slots.size);
		channel_note_progress(link->ep.channel);
	}
}

void payload_expect(struct link *link, uint64_t first, uint64_t count)
{
	if (!link->sink.buffer.base)
		return;
	for (uint64_t transfer = first; transfer < first + count; transfer++) {
		struct operands operands = operands_of(link, false, transfer);
		size_t at = slot_offset(&link->slots, transfer);

		if (is_atomic(link))
			operands_write(&operands, OPERAND_BEFORE, &link->sink.buffer, at);
		else
			buffer_spoil(&link->sink.buffer, at, operands.size, operands.key);
	}
	link->ep.log = link->arrivals;
	link->ep.log_count = 0;
}

static bool slot_holds(const struct link *link, uint64_t place, uint64_t transfer,
		       struct mismatch *mismatch)
{
	struct operands operands = operands_of(link, false, transfer);
	size_t at = slot_offset(&link->slots, place);

	if (is_atomic(link))
		return operands_held(&operands, OPERAND_AFTER, &link->sink.buffer, at, mismatch);
	return buffer_holds(&link->sink.buffer, at, operands.size, operands.key, mismatch);
}

static int mismatched(struct link *link, uint64_t transfer, const struct mismatch *mismatch)
{
	return fail(link->ep.err, STATUS_MISMATCH,
		    "data mismatch in transfer %" PRIu64
		    " of size %zu at offset %zu: expected 0x%02x, found 0x%02x",
		    transfer, link->slots.size, mismatch->offset, mismatch->expected,
		    mismatch->found);
}

/* Without ordering, a receive may hold any message of the round, but each only once. */
static bool holds_another(const struct link *link, uint64_t place, uint64_t first, uint64_t count,
			  bool *claimed)
{
	struct mismatch ignored;

	for (uint64_t step = 0; step < count; step++) {
		uint64_t i = (place - first + step) % count;

		if (!claimed[i] && slot_holds(link, place, first + i, &ignored))
			return claimed[i] = true;
	}
	return false;
}

static int check_bytes(struct link *link, uint64_t first, uint64_t count)
{
	const struct fi_info *info = link->ep.info;
	bool any_order = op_is_message(link->ep.cfg->op) &&
			 !(info->tx_attr->msg_order & info->rx_attr->msg_order & FI_ORDER_SAS);
	struct mismatch mismatch = { 0 };

	memset(link->claimed, 0, count);
	for (uint64_t transfer = first; transfer < first + count; transfer++) {
		channel_note_progress(link->ep.channel);
		if (any_order && holds_another(link, transfer, first, count, link->claimed))
			continue;
		if (!slot_holds(link, transfer, transfer, &mismatch))
			return mismatched(link, transfer, &mismatch);
		if (any_order)
			return fail(link->ep.err, STATUS_MISMATCH,
				    "data mismatch: transfer %" PRIu64 " of size %zu arrived twice",
				    transfer, link->slots.size);
	}
	return 0;
}

static int check_notice(struct link *link, const struct arrival *notice, uint64_t first,
			uint64_t count)
{
	const struct endpoint *ep = &link->ep;
	/* The disguise is its own inverse. */
	uint64_t i = (cq_data_of(ep, notice->data) - first) & ep->cq_data_mask;

	if (i < count && !link->claimed[i]) {
		link->claimed[i] = true;
		return 0;
	}
	for (i = 0; i + 1 < count && link->claimed[i];)
		i++;
	return fail(ep->err, STATUS_MISMATCH,
		    "data mismatch in the CQ data of transfer %" PRIu64
		    " of size %zu: expected 0x%" PRIx64 ", found 0x%" PRIx64,
		    first + i, link->slots.size, cq_data_of(ep, first + i),
		    notice->data & ep->cq_data_mask);
}

int payload_check_length(struct link *link, uint64_t transfer, uint64_t reported)
{
	uint64_t size = link->slots.size,
		 length = reported - min_u64(reported, link->ep.receive_prefix);

	if (length == size)
		return 0;
	return fail(link->ep.err, STATUS_MISMATCH,
		    "data mismatch in transfer %" PRIu64 " of size %" PRIu64 " at offset %" PRIu64
		    ": expected %" PRIu64 " bytes, found %" PRIu64,
		    transfer, size, min_u64(length, size), size, length);
}

static int check_message(struct link *link, const struct arrival *message, uint64_t first)
{
	const struct slots *slots = &link->slots;
	uintptr_t offset = (uintptr_t)message->buffer - (uintptr_t)link->in.local;
	uint64_t after_first =
		(offset / slots->stride + slots->count - first % slots->count) % slots->count;

	/* Signals come in too. */
	return offset < link->in.span
		       ? payload_check_length(link, first + after_first, message->length)
		       : 0;
}

static int check_fetched(struct link *link, uint64_t first, uint64_t count)
{
	struct mismatch mismatch;

	for (uint64_t transfer = first; transfer < first + count; transfer++) {
		struct operands operands = operands_of(link, true, transfer);

		if (!operands_held(&operands, OPERAND_BEFORE, &link->source.buffer,
				   plane_offset(&link->slots, PLANE_RESULT) +
					   slot_offset(&link->slots, transfer),
				   &mismatch))
			return mismatched(link, transfer, &mismatch);
	}
	return 0;
}

int payload_check(struct link *link, uint64_t first, uint64_t count)
{
	struct endpoint *ep = &link->ep;

	if (link->posts && is_atomic(link) && ep->cfg->op != OP_BASE)
		TRY(check_fetched(link, first, count));
	if (!link->sink.buffer.base)
		return 0;
	ep->log = NULL;
	memset(link->claimed, 0, count);
	for (const struct arrival *a = link->arrivals; a < link->arrivals + ep->log_count; a++)
		TRY(a->buffer ? check_message(link, a, first)
			      : check_notice(link, a, first, count));
	return check_bytes(link, first, count);
}

int payload_await(struct link *link, uint64_t first, uint64_t count)
{
	const struct channel *ch = link->ep.channel;
	/* Late and wrong look alike. Deciding before the watch does keeps the detail. */
	uint64_t patience = add_u64(ch->timeout_ns / 2, ch->allowance_ns);
	struct mismatch mismatch;

	for (uint64_t transfer = first; transfer < first + count; transfer++) {
		for (uint64_t start = now_ns(); !slot_holds(link, transfer, transfer, &mismatch);) {
			if (now_ns() - start > patience)
				return mismatched(link, transfer, &mismatch);
			TRY(endpoint_spin(&link->ep, "written data to appear"));
		}
		channel_note_progress(link->ep.channel);
	}
	return 0;
}

static bool holds_echo(const struct link *link, uint64_t transfer, size_t size,
		       struct mismatch *mismatch)
{
	return buffer_holds(&link->sink.buffer, link->slots.headroom, size,
			    key_of(link, true, transfer), mismatch);
}

bool payload_is_echo(const struct link *link, uint64_t transfer, size_t size)
{
	return holds_echo(link, transfer, size, &(struct mismatch){ 0 });
}

int payload_explain_echo(struct link *link, uint64_t transfer, size_t size)
{
	struct mismatch mismatch;

	return holds_echo(link, transfer, size, &mismatch) ? 0
							   : mismatched(link, transfer, &mismatch);
}
