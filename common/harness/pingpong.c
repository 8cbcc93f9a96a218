/* Round trips of messages, writes, or writes with CQ data. */
#include "harness/meter.h"
#include "harness/payload.h"
#include "harness/stopwatch.h"

#define AWAITED "the peer's transfer"

struct rally {
	struct link *link;
	bool checked;
	const uint64_t *arrivals; /* the endpoint's count of what the peer's transfers show up as */
	uint64_t arrivals_due;

	struct flow *receives; /* NULL if they take none */
	uint64_t receives_left;

	/* A plain write shows only in memory, by a last byte that changes with each lap. */
	size_t inbound_offset;
	uint8_t outbound_mark, inbound_mark;
};

static int post_receive(struct rally *r)
{
	if (!r->receives_left)
		return 0;
	r->receives_left--;
	return flow_post_one(r->receives);
}

static uint8_t next_mark(uint8_t mark)
{
	return (uint8_t)(mark % UINT8_MAX + 1);
}

static int await_mark(struct rally *r)
{
	struct link *link = r->link;
	size_t last = r->inbound_offset + link->slots.size - 1;

	for (uint8_t seen;;) {
		TRY(buffer_peek(bank_buffer(&link->sink, 0), last, &seen, link->ep.err));
		if (seen == r->inbound_mark)
			break;
		TRY(endpoint_nudge(&link->ep, AWAITED));
	}
	endpoint_note_progress(&link->ep);
	r->inbound_offset += link->slots.stride;
	if (r->inbound_offset == link->out.span) {
		r->inbound_offset = 0;
		r->inbound_mark = next_mark(r->inbound_mark);
	}
	return 0;
}

static int set_mark(struct rally *r)
{
	struct link *link = r->link;

	TRY(buffer_poke(bank_buffer(&link->source, 0), link->out.offset + link->slots.size - 1,
			r->outbound_mark, link->ep.err));
	if (link->out.offset + link->slots.stride == link->out.span)
		r->outbound_mark = next_mark(r->outbound_mark);
	return 0;
}

static bool uses_marks(const struct rally *r)
{
	return !r->arrivals && !r->checked;
}

/* Readies the next outbound payload, which can be done while the peer has the ball. */
static int load(struct rally *r)
{
	struct link *link = r->link;

	if (!endpoint_drained(&link->ep))
		TRY(endpoint_drain(&link->ep));
	if (r->checked)
		return payload_fill(link, (struct span){ link->out.next, 1 });
	return uses_marks(r) && !link->cfg->stage ? set_mark(r) : 0;
}

/* `inbound` is the peer's next transfer, which it posts only after hearing from this side. */
static int serve(struct rally *r, uint64_t inbound)
{
	struct link *link = r->link;

	if (r->checked)
		TRY(payload_expect(link, (struct span){ inbound, 1 }));
	if (link->cfg->stage) {
		TRY(bank_move(&link->source, &link->slots, MOVE_STAGE_OUT,
			      (struct span){ link->out.next, 1 }, link->ep.err));
		if (uses_marks(r))
			TRY(set_mark(r));
	}
	return flow_post_one(&link->out);
}

static int await_return(struct rally *r, uint64_t transfer)
{
	struct link *link = r->link;
	struct span one = { transfer, 1 };

	TRY(post_receive(r));
	TRY(load(r));
	if (r->arrivals)
		TRY(endpoint_await(&link->ep, r->arrivals, ++r->arrivals_due, AWAITED));
	else
		TRY(r->checked ? payload_await(link, one) : await_mark(r));
	if (link->cfg->stage)
		TRY(bank_move(&link->sink, &link->slots, MOVE_STAGE_IN, one, link->ep.err));
	return r->checked ? payload_check(link, one) : 0;
}

/* The client records a trip only after its next post, while the server has the ball. */
static int play(struct rally *r, uint64_t count, struct stopwatch *watch)
{
	struct link *link = r->link;
	uint64_t transfer = link->transfer, end = transfer + count, before = 0, start = now_ns();

	for (; !link->is_client && transfer < end; transfer++) {
		TRY(await_return(r, transfer));
		TRY(serve(r, transfer + 1));
	}
	for (; transfer < end; transfer++) {
		TRY(serve(r, transfer));
		if (before)
			stopwatch_record(watch, stopwatch_span(watch, before, start));
		atomic_store_explicit(&link->transfer, transfer, memory_order_relaxed);
		TRY(await_return(r, transfer));
		before = start;
		start = now_ns();
	}
	if (before)
		stopwatch_record(watch, stopwatch_span(watch, before, start));
	return 0;
}

/* Arrivals in a queue that is spun on, with receives posted ahead and nothing else to do. */
static bool is_plain(const struct rally *r)
{
	const struct config *cfg = r->link->cfg;

	return r->arrivals && r->receives != &r->link->signal_in && cfg->wait == WAIT_SPIN &&
	       cfg->completion == COMPLETION_QUEUE && !cfg->no_prepost && !cfg->stage &&
	       !r->checked;
}

/* The same rally for that case, where a trip can take as little as a few hundred instructions. */
static int play_plainly(const struct rally *r, uint64_t count, struct stopwatch *watch)
{
	struct link *link = r->link;
	struct endpoint *ep = &link->ep;
	const uint64_t *tally = r->arrivals;
	uint64_t due = r->arrivals_due, last = due + count, last_ahead = r->receives ? last : 0,
		 before = 0, start = now_ns();
	/* Stops and progress are seen to between stretches, and by any wait that takes long. */
	const uint64_t stretch = link->slots.size > 16 * KIB ? 1 : 64;

	while (due < last) {
		uint64_t end = min_u64(due + stretch, last);

		if (channel_stopped(ep->channel))
			return channel_verdict(ep->channel, AWAITED, ep->err);
		channel_note_progress(ep->channel);
		atomic_store_explicit(&link->transfer, link->out.next, memory_order_relaxed);
		while (!link->is_client && due < end) {
			if (++due < last_ahead)
				TRY(flow_post_one(&link->in));
			TRY(endpoint_await_plainly(ep, tally, due, AWAITED));
			TRY(flow_post_one(&link->out));
		}
		while (due < end) {
			TRY(flow_post_one(&link->out));
			if (before)
				stopwatch_record(watch, stopwatch_span(watch, before, start));
			if (++due < last_ahead)
				TRY(flow_post_one(&link->in));
			TRY(endpoint_await_plainly(ep, tally, due, AWAITED));
			before = start;
			start = now_ns();
		}
	}
	if (before)
		stopwatch_record(watch, stopwatch_span(watch, before, start));
	return 0;
}

static int get_ready(struct rally *r, struct link *link, const struct pass *pass)
{
	struct endpoint *ep = &link->ep;

	*r = (struct rally){ .link = link,
			     .checked = pass->checked,
			     .inbound_offset = link->out.offset,
			     .outbound_mark = 1,
			     .inbound_mark = 1 };
	if (link->proof == PROOF_RECEIPT) {
		r->arrivals = &ep->messages;
		r->receives = &link->in;
	} else if (link_has_notices(link)) {
		r->arrivals = &ep->notices;
		r->receives = ep->notice_takes_receive ? &link->signal_in : NULL;
	} else {
		for (uint64_t slot = 0; slot < link->slots.count; slot++)
			TRY(buffer_poke(bank_buffer(&link->sink, 0),
					slot * link->slots.stride + link->slots.size - 1, 0,
					ep->err));
	}
	r->arrivals_due = r->arrivals ? *r->arrivals : 0;
	r->receives_left = r->receives ? pass->iterations : 0;
	if (link->is_client)
		TRY(load(r));
	else if (r->checked)
		TRY(payload_expect(link, (struct span){ link->transfer, 1 }));
	/* One receive ahead, so that replacing the used one is never urgent. */
	if (!ep->cfg->no_prepost)
		TRY(post_receive(r));
	return meter_await_server(link);
}

int pingpong(struct session *s, const struct pass *pass, bool is_warmup)
{
	struct link *link = &s->links[0];
	uint64_t end = link->transfer + pass->iterations;
	struct stopwatch watch;
	struct meter meter;
	struct rally rally;

	if (s->style == STYLE_SINGLE)
		return stream_pass(s, pass, is_warmup);
	meter_start(&meter, s);
	stopwatch_start(&watch, pass_histogram(pass, is_warmup));
	TRY(get_ready(&rally, link, pass));
	TRY(is_plain(&rally) ? play_plainly(&rally, pass->iterations, &watch)
			     : play(&rally, pass->iterations, &watch));
	link->transfer = end;
	link->ep.log = NULL;
	TRY(endpoint_drain(&link->ep));
	return meter_stop(&meter, s, pass,
			  (struct timing){ watch.total_ns, .clock_cost_ns = watch.cost_ns },
			  is_warmup);
}
