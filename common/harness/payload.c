#include "harness/payload.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/pattern.h"
#include "harness/arrivals.h"
#include "harness/operands.h"

#define GUARD_BYTE 0xc3
#define GUARD_PIECE 64

#define EACH(transfer, span)                                                                       \
	for (uint64_t(transfer) = (span).first; (transfer) < (span).first + (span).count;          \
	     (transfer)++)

/* One transfer's payload at one end. */
struct slot {
	const struct buffer *buffer;
	size_t at;
	struct operands data;
};

static struct slot slot_of(const struct link *link, const struct bank *bank, uint64_t transfer)
{
	struct spot spot = bank_spot(bank, &link->slots, transfer);
	bool from_client = link->is_client == (bank == &link->source);
	uint64_t stream = link->size_index << 32 | link->index << 1 | from_client;

	return (struct slot){ bank_buffer(bank, spot.region),
			      spot.at,
			      { link->cfg, pattern_key(stream, transfer), link->slots.size } };
}

static size_t plane_offset(const struct link *link, enum plane plane)
{
	return plane * link->slots.count * link->slots.stride;
}

static int fill_operands(struct link *link, struct span span)
{
	static const enum operand contents[PLANE_COUNT] = { [PLANE_OPERAND] = OPERAND_GIVEN,
							    [PLANE_RESULT] = OPERAND_SPOILED,
							    [PLANE_COMPARE] = OPERAND_COMPARED };

	for (span.plane = 0; span.plane < PLANE_COUNT; span.plane++) {
		EACH (transfer, span) {
			struct slot slot = slot_of(link, &link->source, transfer);

			operands_write(&slot.data, contents[span.plane], slot.buffer,
				       plane_offset(link, span.plane) + slot.at);
		}
		TRY(bank_start(&link->source, &link->slots, MOVE_PUSH, span, link->ep.err));
	}
	return bank_await(&link->source, link->ep.err);
}

int payload_fill(struct link *link, struct span span)
{
	if (!link->source.regions)
		return 0;
	if (op_is_atomic(link->cfg->op))
		return fill_operands(link, span);
	EACH (transfer, span) {
		struct slot slot = slot_of(link, &link->source, transfer);

		pattern_fill(slot.buffer->view + slot.at, slot.data.size, slot.data.key);
		channel_note_progress(link->ep.channel);
	}
	return bank_move(&link->source, &link->slots, MOVE_PUSH, span, link->ep.err);
}

/* Writes the guards on both sides of a payload, or with `mismatch` checks them. */
static bool tend_guards(const struct link *link, const struct slot *slot, struct mismatch *mismatch)
{
	const struct slots *slots = &link->slots;
	size_t start = slot->at - slots->headroom;
	const size_t stretches[2][2] = { { start, slot->at },
					 { slot->at + slots->size, start + slots->stride } };
	uint8_t guard[GUARD_PIECE];

	memset(guard, GUARD_BYTE, sizeof(guard));
	for (size_t side = 0; slots->guarded && side < 2; side++) {
		for (size_t at = stretches[side][0]; at < stretches[side][1]; at += sizeof(guard)) {
			size_t size = min_u64(sizeof(guard), stretches[side][1] - at);

			if (!mismatch) {
				buffer_prefill(slot->buffer, at, guard, size);
			} else if (!buffer_equals(slot->buffer, at, guard, size, mismatch)) {
				mismatch->offset += at - slot->at;
				return false;
			}
		}
	}
	return true;
}

int payload_expect(struct link *link, struct span span)
{
	if (!link->sink.regions)
		return 0;
	EACH (transfer, span) {
		struct slot slot = slot_of(link, &link->sink, transfer);
		size_t last = slot.data.size - 1;

		/* The old pattern's last byte could match by chance, and hide a short transfer. */
		if (op_is_atomic(link->cfg->op))
			operands_write(&slot.data, OPERAND_BEFORE, slot.buffer, slot.at);
		else if (slot.data.size)
			buffer_prefill(slot.buffer, slot.at + last,
				       &(uint8_t){ (uint8_t)~pattern_byte(slot.data.key, last) },
				       1);
		tend_guards(link, &slot, NULL);
	}
	link->ep.log = link->arrivals;
	link->ep.log_count = 0;
	return bank_move(&link->sink, &link->slots, MOVE_PUSH, span, link->ep.err);
}

static bool holds(const struct slot *slot, struct mismatch *mismatch)
{
	if (op_is_atomic(slot->data.cfg->op))
		return operands_held(&slot->data, OPERAND_AFTER, slot->buffer, slot->at, mismatch);
	return buffer_holds(slot->buffer, slot->at, slot->data.size, slot->data.key, mismatch);
}

/* A guard's offset is below 0 or past the size. */
static int mismatched(struct link *link, uint64_t transfer, const struct mismatch *mismatch)
{
	char block[128] = "";

	if (link->slots.guarded)
		snprintf(block, sizeof(block),
			 " (%sblock %" PRIu64 ", from region %" PRIu64 " to region %" PRIu64 ")",
			 mismatch->offset < link->slots.size ? "" : "outside ",
			 transfer % link->slots.count,
			 bank_spot(&link->source, &link->slots, transfer).region,
			 bank_spot(&link->sink, &link->slots, transfer).region);
	return fail(link->ep.err, STATUS_MISMATCH,
		    "data mismatch in transfer %" PRIu64
		    " of size %zu at offset %zd%s: expected 0x%02x, found 0x%02x",
		    transfer, link->slots.size, (ssize_t)mismatch->offset, block,
		    mismatch->expected, mismatch->found);
}

/* Without ordering, a receive may hold any message of the span, but each only once. */
static int claim_message(struct link *link, uint64_t receive, struct span span)
{
	struct slot slot = slot_of(link, &link->sink, receive), other = slot;
	struct mismatch mismatch = { 0 };

	for (uint64_t step = 0; step < span.count; step++) {
		uint64_t i = (receive - span.first + step) % span.count;

		other.data = slot_of(link, &link->sink, span.first + i).data;
		if (!link->claimed[i] && holds(&other, &mismatch)) {
			link->claimed[i] = true;
			return 0;
		}
	}
	if (!holds(&slot, &mismatch))
		return mismatched(link, receive, &mismatch);
	return fail(link->ep.err, STATUS_MISMATCH,
		    "data mismatch: transfer %" PRIu64 " of size %zu arrived twice", receive,
		    slot.data.size);
}

static int check_bytes(struct link *link, struct span span)
{
	const struct fi_info *info = link->info;
	bool any_order = op_is_message(link->cfg->op) &&
			 !(info->tx_attr->msg_order & info->rx_attr->msg_order & FI_ORDER_SAS);
	struct mismatch mismatch = { 0 };

	if (any_order)
		memset(link->claimed, 0, span.count);
	EACH (transfer, span) {
		struct slot slot = slot_of(link, &link->sink, transfer);

		channel_note_progress(link->ep.channel);
		if (any_order)
			TRY(claim_message(link, transfer, span));
		else if (!holds(&slot, &mismatch) || !tend_guards(link, &slot, &mismatch))
			return mismatched(link, transfer, &mismatch);
	}
	return 0;
}

static int bring_into_view(struct link *link, const struct bank *bank, struct span span)
{
	TRY(bank_settle(bank, link->ep.err));
	return bank_move(bank, &link->slots, MOVE_PULL, span, link->ep.err);
}

static int check_fetched(struct link *link, struct span span)
{
	struct mismatch mismatch;

	span.plane = PLANE_RESULT;
	TRY(bring_into_view(link, &link->source, span));
	EACH (transfer, span) {
		struct slot slot = slot_of(link, &link->source, transfer);

		if (!operands_held(&slot.data, OPERAND_BEFORE, slot.buffer,
				   plane_offset(link, PLANE_RESULT) + slot.at, &mismatch))
			return mismatched(link, transfer, &mismatch);
	}
	return 0;
}

int payload_check(struct link *link, struct span span)
{
	if (link->posts && (link->cfg->op == OP_FETCH || link->cfg->op == OP_COMPARE))
		TRY(check_fetched(link, span));
	if (!link->sink.regions)
		return 0;
	link->ep.log = NULL;
	TRY(arrivals_check(link, span));
	TRY(bring_into_view(link, &link->sink, span));
	return check_bytes(link, span);
}

/* Whether the start or the end of the data is there. */
static bool shows_signs(const struct slot *slot, const struct mismatch *mismatch)
{
	size_t last = slot->data.size - 1;

	return mismatch->offset >= 8 ||
	       (uint8_t)slot->buffer->view[slot->at + last] == pattern_byte(slot->data.key, last);
}

int payload_await(struct link *link, struct span span)
{
	const struct channel *ch = link->ep.channel;
	struct mismatch mismatch;

	EACH (transfer, span) {
		struct slot slot = slot_of(link, &link->sink, transfer);
		struct span one = { transfer, 1 };

		for (uint64_t start = now_ns();;) {
			TRY(bank_start(&link->sink, &link->slots, MOVE_STAGE_IN, one,
				       link->ep.err));
			TRY(bring_into_view(link, &link->sink, one));
			if (holds(&slot, &mismatch))
				break;
			/*
			 * Late and wrong look alike. Deciding before the watch does keeps the
			 * detail, and a side that got something speaks before one that only misses
			 * its reply.
			 */
			if (now_ns() - start >
			    add_u64(ch->timeout_ns / 4 * (shows_signs(&slot, &mismatch) ? 2 : 3),
				    ch->allowance_ns))
				return mismatched(link, transfer, &mismatch);
			TRY(endpoint_spin(&link->ep, "written data to appear"));
		}
		channel_note_progress(link->ep.channel);
	}
	return 0;
}

int payload_fill_head(struct link *link, uint64_t transfer, size_t size)
{
	struct slot slot = slot_of(link, &link->source, transfer);

	pattern_fill(slot.buffer->view + slot.at, size, slot.data.key);
	return buffer_move(slot.buffer, MOVE_PUSH, slot.at, size, link->ep.err);
}

static bool holds_echo(const struct link *link, uint64_t transfer, size_t size,
		       struct mismatch *mismatch)
{
	return buffer_holds(bank_buffer(&link->sink, 0), link->slots.headroom, size,
			    slot_of(link, &link->source, transfer).data.key, mismatch);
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

int payload_check_request(struct link *link, uint64_t transfer)
{
	struct slot slot = slot_of(link, &link->sink, 0);
	struct mismatch mismatch;

	if (slot.data.size <= sizeof(slot.data.key))
		return 0;
	TRY(bring_into_view(link, &link->sink, (struct span){ 0, 1 }));
	/* A pattern starts with its key. */
	memcpy(&slot.data.key, slot.buffer->view + slot.at, sizeof(slot.data.key));
	return holds(&slot, &mismatch) ? 0 : mismatched(link, transfer, &mismatch);
}
