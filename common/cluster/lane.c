#include "cluster/lane.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/pattern.h"

static uint64_t key_of(const struct lane *lane, const struct itinerary *it, uint64_t transfer)
{
	return pattern_key((it->job->passes * TEAM_MAX + lane->from) * TEAM_MAX + lane->to,
			   transfer);
}

static size_t payload_at(const struct lane *lane, const struct itinerary *it, uint64_t transfer)
{
	return lane->at + transfer % it->slots.count * it->slots.stride + it->slots.headroom;
}

/* How many transfers the first `steps` steps hold. */
static uint64_t transfers_in(const struct itinerary *it, uint64_t steps)
{
	return min_u64(it->count, steps * it->step);
}

/* A round starts at the first slot. */
static size_t round_bytes(const struct itinerary *it, uint64_t first)
{
	return min_u64(it->count - first, it->step) * it->slots.stride;
}

static int post_up_to(struct flow *flow, uint64_t limit)
{
	uint64_t before = flow->next;

	if (before >= limit)
		return 0;
	TRY(flow_post(flow, limit - before));
	if (flow->next > before)
		channel_note_progress(flow->ep->channel);
	return 0;
}

static int await_signals(struct lane *lane, const struct itinerary *it)
{
	return post_up_to(&lane->signal_in, min_u64(it->steps, lane->heard + SIGNALS_AHEAD));
}

static int fill_round(struct lane *lane, const struct itinerary *it, uint64_t end)
{
	struct job *job = it->job;
	uint64_t first = lane->ready;

	for (uint64_t transfer = first; it->checked && transfer < end; transfer++)
		pattern_fill(job->source.buffer.view + payload_at(lane, it, transfer),
			     it->slots.size, key_of(lane, it, transfer));
	lane->ready = end;
	return job_put_out(job, &job->source, lane->at, round_bytes(it, first), it->checked);
}

static int advance_outbound(struct lane *lane, const struct itinerary *it)
{
	uint64_t posted = lane->data.next, landed = transfers_in(it, lane->heard);
	uint64_t limit = min_u64(it->count, landed + it->ahead);
	bool is_drained = endpoint_drained(&lane->view);

	lane->is_done = landed == it->count && is_drained;
	TRY(await_signals(lane, it));
	if (it->writes) {
		uint64_t marked = lane->signal_out.next, end = transfers_in(it, marked + 1);

		/* Some proofs hold only for writes that have completed. */
		if (marked < it->steps && posted == end && is_drained)
			return post_up_to(&lane->signal_out, marked + 1);
		limit = min_u64(limit, end);
	}
	if (it->in_rounds && lane->ready < limit) {
		if (!is_drained)
			return 0;
		TRY(fill_round(lane, it, limit));
	}
	/* Injects never fill the window, and the other lanes want their turn. */
	return post_up_to(&lane->data, min_u64(limit, posted + it->slots.count));
}

/* The old last byte could match by chance, and hide a short transfer. */
static int expect_round(struct lane *lane, const struct itinerary *it)
{
	const struct buffer *sink = &it->job->sink.buffer;
	uint64_t first = transfers_in(it, lane->ready);
	size_t last = it->slots.size - 1;

	if (!it->checked || !it->slots.size)
		return 0;
	for (uint64_t transfer = first; transfer < transfers_in(it, lane->ready + 1); transfer++)
		buffer_prefill(
			sink, payload_at(lane, it, transfer) + last,
			&(uint8_t){ (uint8_t)~pattern_byte(key_of(lane, it, transfer), last) }, 1);
	return buffer_move(sink, MOVE_PUSH, lane->at, round_bytes(it, first), it->job->err);
}

/* Where nothing proves that writes have landed, late and wrong look alike for a while. */
static bool may_be_late(struct lane *lane, const struct itinerary *it)
{
	if (!it->writes || it->job->session.proof != PROOF_PATTERN)
		return false;
	lane->doubt_ns = lane->doubt_ns ? lane->doubt_ns : now_ns();
	return now_ns() - lane->doubt_ns < it->job->cfg->timeout_ns / 2;
}

/* Counts the next step as landed, unless its bytes are still to come. */
static int take_step(struct lane *lane, const struct itinerary *it)
{
	struct job *job = it->job;
	uint64_t first = transfers_in(it, lane->ready), end = transfers_in(it, lane->ready + 1);
	struct mismatch mismatch;

	if (it->in_rounds)
		TRY(job_take_in(job, &job->sink, lane->at, round_bytes(it, first), it->checked));
	else if (end == it->count)
		TRY(buffer_settle(&job->sink.buffer, job->err));
	for (uint64_t transfer = first; it->checked && transfer < end; transfer++) {
		if (buffer_holds(&job->sink.buffer, payload_at(lane, it, transfer), it->slots.size,
				 key_of(lane, it, transfer), &mismatch))
			continue;
		if (may_be_late(lane, it))
			return 0;
		return fail(
			job->err, STATUS_MISMATCH,
			"data mismatch in transfer %" PRIu64
			" from rank %u of size %zu at offset %zu: expected 0x%02x, found 0x%02x",
			transfer, lane->from, it->slots.size, mismatch.offset, mismatch.expected,
			mismatch.found);
	}
	lane->doubt_ns = 0;
	lane->ready++;
	return expect_round(lane, it);
}

static int advance_inbound(struct lane *lane, const struct itinerary *it)
{
	if (lane->ready < it->steps &&
	    lane->heard >= (it->writes ? lane->ready + 1 : transfers_in(it, lane->ready + 1)))
		TRY(take_step(lane, it));
	if (it->writes)
		TRY(await_signals(lane, it));
	else
		TRY(post_up_to(&lane->data,
			       it->in_rounds ? transfers_in(it, lane->ready + 1) : it->count));
	TRY(post_up_to(&lane->signal_out, lane->ready));
	lane->is_done = lane->signal_out.next == it->steps && endpoint_drained(&lane->view);
	return 0;
}

int lane_advance(struct lane *lane, const struct itinerary *it)
{
	return lane->is_outbound ? advance_outbound(lane, it) : advance_inbound(lane, it);
}

static void aim(struct lane *lane, const struct itinerary *it)
{
	const struct job *job = it->job;
	bool out = lane->is_outbound, fences = out && job->session.proof == PROOF_FENCE;
	bool delivers =
		job->cfg->delivery_complete || (it->writes && job->session.proof == PROOF_DELIVERY);
	uint64_t forth = 2 * (uint64_t)lane->from, back = 2 * (uint64_t)lane->to + 1;
	struct slots slots = it->slots, signal = it->signal;

	slots.headroom += lane->at;
	flow_init(&lane->data, &lane->view,
		  &(struct flow_plan){ !out         ? VERB_TAGGED_RECEIVE
				       : it->writes ? VERB_WRITE
						    : VERB_TAGGED_SEND,
				       &slots, out ? &job->source : &job->sink,
				       out && it->writes ? &lane->target : NULL,
				       out && delivers ? FI_DELIVERY_COMPLETE : 0 });
	flow_init(&lane->signal_in, &lane->view,
		  &(struct flow_plan){ VERB_TAGGED_RECEIVE, &signal, it->scratch });
	signal.headroom += signal.stride;
	flow_init(&lane->signal_out, &lane->view,
		  &(struct flow_plan){ VERB_TAGGED_SEND, &signal, it->scratch,
				       .flags = fences ? FI_FENCE | FI_DELIVERY_COMPLETE : 0,
				       .no_defaults = true });
	lane->data.tag = forth;
	lane->signal_out.tag = out ? forth : back;
	lane->signal_in.tag = out ? back : forth;
}

int lane_prepare(struct lane *lane, const struct itinerary *it)
{
	aim(lane, it);
	lane->heard = lane->ready = 0;
	lane->is_done = false;
	if (lane->is_outbound)
		return await_signals(lane, it);
	TRY(expect_round(lane, it));
	return advance_inbound(lane, it);
}

int lane_absorb(struct lane *lane, const struct itinerary *it, const struct fi_cq_data_entry *entry)
{
	uint64_t before = lane->view.messages, length = entry->len - lane->view.receive_prefix;

	TRY(endpoint_absorb(&lane->view, entry));
	if (lane->view.messages == before)
		return 0;
	if (!lane->is_outbound && !it->writes && length != it->slots.size)
		return fail(it->job->err, STATUS_MISMATCH,
			    "data mismatch in transfer %" PRIu64
			    " from rank %u: expected %zu bytes, found %" PRIu64,
			    lane->heard, lane->from, it->slots.size, length);
	lane->heard++;
	return 0;
}
