#include "harness/round.h"

#include "base/arith.h"
#include "base/clock.h"
#include "harness/pacing.h"
#include "harness/payload.h"

#define TRANSFERS_PER_MARKER 1024

static bool server_posts(const struct link *link)
{
	return link->is_client ? link->peer_posts : link->posts;
}

/* A server that stages for a reader must not start to copy before the client's clock does. */
static bool server_waits(const struct link *link)
{
	return server_posts(link) || (link->any_staging && link_fetches(link));
}

static bool gets_opening_signal(const struct link *link)
{
	return link->is_client || server_waits(link);
}

static bool gets_closing_signal(const struct link *link)
{
	return link->is_client ? !link_fetches(link) || server_posts(link) : !link_is_counted(link);
}

static uint64_t transfers_per_ack(const struct link *link)
{
	return max_u64(link->credit / 2, 1);
}

static uint64_t markers_in(const struct link *link, uint64_t count)
{
	return link_is_counted(link) || link_fetches(link) || !count
		       ? 0
		       : (count - 1) / TRANSFERS_PER_MARKER;
}

static int send_signal(struct link *link)
{
	return flow_post_one(&link->signal_out);
}

/* Messages match receives in the order of posting, so those for data go first. */
static inline int top_up(struct stream *st)
{
	struct link *link = st->link;

	if (link->in.next < st->receives_end && link->ep.receives.available)
		TRY(flow_post(&link->in, st->receives_end - link->in.next));
	if (link->signal_in.next < st->signals_end && link->in.next == st->receives_end &&
	    link->ep.receives.available)
		TRY(flow_post(&link->signal_in, st->signals_end - link->signal_in.next));
	return 0;
}

static int await_messages(struct stream *st, uint64_t count, const char *what)
{
	while (st->link->ep.messages < count) {
		TRY(top_up(st));
		TRY(endpoint_wait(&st->link->ep, AWAIT_ARRIVALS, what));
	}
	return 0;
}

/* Works out all that this side will be sent in the round, and starts to post receives for it. */
static int plan_round(struct stream *st, uint64_t count)
{
	struct link *link = st->link;
	bool one_way = link->posts != link->peer_posts;
	uint64_t inbound = link->peer_posts && link_is_counted(link) ? count : 0;
	uint64_t data = link_has_notices(link) ? 0 : inbound, signals = 0;

	st->first = link->transfer;
	st->count = count;
	st->acks = link_is_counted(link) && one_way && count > link->credit
			   ? div_up(count - link->credit, transfers_per_ack(link))
			   : 0;
	if (count)
		signals = (link->posts ? st->acks : 0) +
			  (link->peer_posts ? markers_in(link, count) : 0) +
			  gets_closing_signal(link);
	st->markers_sent = 0;

	/* The receive for a round's opening signal is posted a round early. */
	if (gets_opening_signal(link) && !link->is_streaming)
		TRY(flow_post_one(&link->signal_in));
	link->is_streaming = true;
	st->messages_before = link->messages_due + gets_opening_signal(link);
	st->notices_before = link->ep.notices;
	st->receives_end = link->in.next + data;
	st->signals_end = link->signal_in.next + signals + gets_opening_signal(link) +
			  (link->ep.notice_takes_receive ? inbound - data : 0);
	link->messages_due = st->messages_before + data + signals;
	return top_up(st);
}

static int await_server(struct stream *st)
{
	if (st->link->is_client)
		return await_messages(st, st->messages_before, "the server to be ready");
	TRY(send_signal(st->link));
	return await_messages(st, st->messages_before, "the client to start");
}

static int let_server_go(struct stream *st)
{
	return st->link->is_client && server_waits(st->link) ? send_signal(st->link) : 0;
}

static inline uint64_t arrived(const struct stream *st)
{
	const struct link *link = st->link;

	if (link_has_notices(link))
		return link->ep.notices - st->notices_before;
	return link->ep.messages - st->messages_before;
}

/* How many of the round's transfers may have been posted by now. */
static inline uint64_t allowed(const struct stream *st)
{
	const struct link *link = st->link;

	if (link_fetches(link))
		return st->count;
	if (!link_is_counted(link))
		return min_u64(st->count, (st->markers_sent + 1) * TRANSFERS_PER_MARKER);

	uint64_t confirmed = link->peer_posts ? arrived(st)
					      : (link->ep.messages - st->messages_before) *
							transfers_per_ack(link);

	return min_u64(st->count, link->credit + confirmed);
}

/*
 * Nothing completes for an injected write, and tcp queues them without limit. Waiting for the
 * previous marker bounds that queue, and the markers show the target that a slow link is alive.
 */
static inline int mark_if_due(struct stream *st, uint64_t posted)
{
	struct link *link = st->link;

	if (posted != (st->markers_sent + 1) * TRANSFERS_PER_MARKER ||
	    st->markers_sent == markers_in(link, st->count))
		return 0;
	st->markers_sent++;
	if (link->out.injects)
		TRY(endpoint_drain(&link->ep));
	return flow_post_one(&link->marker_out);
}

static int look_around(struct endpoint *ep, unsigned polls)
{
	while (polls--)
		TRY(endpoint_spin(ep, "room to post"));
	return 0;
}

static int await_room(struct endpoint *ep, bool has_credit)
{
	const char *otherwise = has_credit ? "the provider to take an operation" : "data or credit";

	return endpoint_wait(ep, has_credit ? AWAIT_SENDS : AWAIT_ANY,
			     endpoint_drained(ep) ? otherwise : "completions");
}

static int move_data(struct stream *st)
{
	struct link *link = st->link;
	struct endpoint *ep = &link->ep;
	const bool in_turns = pacing_takes_turns(link);
	const uint64_t to_post = link->posts ? st->count : 0;
	const uint64_t window =
		(in_turns ? POSTS_PER_TURN : ep->sends.capacity) * link->out.per_operation;
	const uint64_t to_arrive = link->peer_posts && link_is_counted(link) ? st->count : 0;
	const uint64_t acks = link->posts ? 0 : st->acks, per_ack = transfers_per_ack(link);

	for (uint64_t posted = 0, acks_sent = 0;;) {
		uint64_t seen = arrived(st);

		for (; acks_sent < acks && seen >= (acks_sent + 1) * per_ack; acks_sent++)
			TRY(send_signal(link));
		TRY(top_up(st));
		TRY(mark_if_due(st, posted));
		if (arrived(st) != seen)
			continue;

		uint64_t limit = to_post ? allowed(st) : 0, burst = min_u64(limit - posted, window);
		uint64_t before = posted;

		if (burst) {
			TRY(flow_post(&link->out, burst));
			posted = link->out.next - st->first;
			atomic_store_explicit(&link->transfer, link->out.next,
					      memory_order_relaxed);
		}
		if (posted > before)
			channel_note_progress(ep->channel);
		if (posted == to_post && endpoint_drained(ep) &&
		    (!to_arrive || arrived(st) >= to_arrive))
			return 0;

		bool went_through = burst && posted - before == burst;
		bool more_is_due = posted < to_post && (posted < limit || !link_is_counted(link));

		/* Injects never fill the window, so there may be nothing to wait for. */
		if (went_through && more_is_due && (ep->sends.available || link->out.injects))
			TRY(look_around(ep, in_turns ? POLLS_PER_TURN : 1));
		else
			TRY(await_room(ep, posted < limit));
	}
}

static int move_singly(struct stream *st)
{
	struct link *link = st->link;
	bool stages = link->cfg->stage;

	for (uint64_t posted = 0; posted < st->count; posted++) {
		/* Credit, and an eye on the peer's signals, are not part of a transfer's time. */
		if (posted % transfers_per_ack(link) == 0)
			TRY(endpoint_spin(&link->ep, "completions"));
		TRY(mark_if_due(st, posted));
		if (!endpoint_drained(&link->ep))
			TRY(endpoint_drain(&link->ep));
		while (posted == allowed(st)) {
			TRY(top_up(st));
			TRY(endpoint_wait(&link->ep, AWAIT_ARRIVALS, "credit"));
		}

		struct span one = { link->out.next, 1 };
		uint64_t start = now_ns();

		if (stages && !link_fetches(link))
			TRY(bank_move(&link->source, &link->slots, MOVE_STAGE_OUT, one,
				      link->ep.err));
		TRY(flow_post_one(&link->out));
		if (!endpoint_drained(&link->ep))
			TRY(endpoint_drain(&link->ep));
		if (stages && link_fetches(link))
			TRY(bank_move(&link->sink, &link->slots, MOVE_STAGE_IN, one, link->ep.err));
		stopwatch_record(st->each, stopwatch_span(st->each, start, now_ns()));
		channel_note_progress(link->ep.channel);
		atomic_store_explicit(&link->transfer, link->out.next, memory_order_relaxed);
	}
	return 0;
}

static int confirm_landing(struct stream *st)
{
	struct link *link = st->link;
	bool reads = link_fetches(link);

	if (link->proof == PROOF_PATTERN && link->peer_posts)
		TRY(payload_await(link, (struct span){ st->first, st->count }));
	/* A read has landed when it completes; the client's signal only releases its target. */
	if (link->is_client ? !link_is_counted(link) && !reads : reads && link->posts)
		TRY(send_signal(link));
	TRY(await_messages(st, link->messages_due, "word that the data has landed"));
	/* What a NIC wrote need not be visible on a GPU, even after a later message. */
	TRY(bank_settle(&link->sink, link->ep.err));
	st->landed_ns = now_ns();
	return link->is_client == reads ? send_signal(link) : 0;
}

/* Leaves nothing in flight, and the next opening signal's receive posted. */
static int settle(struct stream *st)
{
	while (st->link->signal_in.next < st->signals_end) {
		TRY(top_up(st));
		TRY(endpoint_spin(&st->link->ep, "room for a receive"));
	}
	st->link->transfer = st->first + st->count;
	return endpoint_drain(&st->link->ep);
}

int round_finish(struct stream *st)
{
	TRY(let_server_go(st));
	if (st->count) {
		st->link->ep.rest_ns = pacing_rest_ns(st->link, st->count);
		TRY(st->each ? move_singly(st) : move_data(st));
		TRY(confirm_landing(st));
		st->link->ep.rest_ns = 0;
	} else {
		st->landed_ns = now_ns();
	}
	return settle(st);
}

int round_open(struct stream *st, uint64_t count)
{
	TRY(plan_round(st, count));
	return await_server(st);
}
