/* Round trips of messages, writes, or writes with CQ data. */
#include "harness/meter.h"
#include "harness/payload.h"
#include "harness/stopwatch.h"

struct rally {
	struct link *link;
	bool checked;
	const uint64_t *arrivals; /* the endpoint's count of what the peer's transfers show up as */
	uint64_t arrivals_due;

	struct flow *receives; /* NULL if they take none */
	uint64_t receives_left;

	/* A plain write shows only in memory, by a last byte that changes with each lap. */
	size_t inbound_offset;
	uint8_t marks[2]; /* outbound, inbound */
};

#define INLINE static inline __attribute__((always_inline))

INLINE int post_receive(struct rally *r)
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

static int send_marked(struct rally *r)
{
	struct link *link = r->link;

	TRY(endpoint_drain(&link->ep));
	buffer_write(&link->source.buffer, link->out.offset + link->slots.size - 1, &r->marks[0],
		     1);
	TRY(flow_post_one(&link->out));
	if (!link->out.offset)
		r->marks[0] = next_mark(r->marks[0]);
	return 0;
}

static int await_mark(struct rally *r)
{
	struct link *link = r->link;
	size_t last = r->inbound_offset + link->slots.size - 1;

	for (uint8_t seen;;) {
		buffer_read(&link->sink.buffer, last, &seen, 1);
		if (seen == r->marks[1])
			break;
		TRY(endpoint_spin(&link->ep, "the peer's write"));
	}
	link->ep.idle_polls = 0;
	channel_note_progress(link->ep.channel);
	r->inbound_offset += link->slots.stride;
	if (r->inbound_offset == link->out.span) {
		r->inbound_offset = 0;
		r->marks[1] = next_mark(r->marks[1]);
	}
	return 0;
}

/* `transfer` is the next inbound one; the peer sends it only after hearing from this side. */
static int send_checked(struct rally *r, uint64_t transfer)
{
	struct link *link = r->link;

	TRY(endpoint_drain(&link->ep));
	payload_fill(link, link->out.next, 1);
	payload_expect(link, transfer, 1);
	return flow_post_one(&link->out);
}

/* `plain` is a constant at each use, so the usual case compiles to a loop without the others. */
INLINE int serve(struct rally *r, uint64_t next_inbound, bool plain)
{
	if (plain || (!r->checked && r->arrivals))
		return flow_post_one(&r->link->out);
	return r->checked ? send_checked(r, next_inbound) : send_marked(r);
}

/* Whatever can wait is done here, while the peer has the ball. */
INLINE int await_return(struct rally *r, uint64_t transfer, bool plain)
{
	struct link *link = r->link;

	TRY(post_receive(r));
	if (link->ep.sends.counter)
		TRY(endpoint_drain(&link->ep));
	if (plain || r->arrivals)
		TRY(endpoint_await(&link->ep, r->arrivals, ++r->arrivals_due,
				   "the peer's transfer"));
	else
		TRY(r->checked ? payload_await(link, transfer, 1) : await_mark(r));
	return !plain && r->checked ? payload_check(link, transfer, 1) : 0;
}

INLINE int play(struct rally *r, uint64_t count, struct stopwatch *watch, bool plain)
{
	struct link *link = r->link;
	uint64_t first = link->transfer, end = first + count;

	if (!link->is_client) {
		for (uint64_t transfer = first; transfer < end; transfer++) {
			TRY(await_return(r, transfer, plain));
			TRY(serve(r, transfer + 1, plain));
		}
		return 0;
	}
	uint64_t before = 0, start = now_ns();

	for (uint64_t transfer = first; transfer < end; transfer++) {
		TRY(serve(r, transfer, plain));
		if (before)
			stopwatch_record(watch, stopwatch_span(watch, before, start));
		atomic_store_explicit(&link->transfer, transfer, memory_order_relaxed);
		TRY(await_return(r, transfer, plain));
		before = start;
		start = now_ns();
	}
	stopwatch_record(watch, stopwatch_span(watch, before, start));
	return 0;
}

static int get_ready(struct rally *r, struct link *link, const struct pass *pass)
{
	struct endpoint *ep = &link->ep;

	*r = (struct rally){ .link = link,
			     .checked = pass->checked,
			     .inbound_offset = link->out.offset,
			     .marks = { 1, 1 } };
	if (link->proof == PROOF_RECEIPT) {
		r->arrivals = &ep->messages;
		r->receives = &link->in;
	} else if (link_has_notices(link)) {
		r->arrivals = &ep->notices;
		r->receives = ep->notice_takes_receive ? &link->signal_in : NULL;
	} else {
		for (uint64_t slot = 0; slot < link->slots.count; slot++)
			buffer_write(&link->sink.buffer,
				     slot_offset(&link->slots, slot) + link->slots.size - 1, "", 1);
	}
	r->arrivals_due = r->arrivals ? *r->arrivals : 0;
	r->receives_left = r->receives ? pass->iterations : 0;
	if (r->checked)
		payload_expect(link, link->transfer, 1);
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
	meter_start(&meter, s, is_warmup);
	stopwatch_start(&watch, pass_histogram(pass, is_warmup));
	TRY(get_ready(&rally, link, pass));
	TRY(rally.arrivals && !rally.checked ? play(&rally, pass->iterations, &watch, true)
					     : play(&rally, pass->iterations, &watch, false));
	link->transfer = end;
	link->ep.log = NULL;
	TRY(endpoint_drain(&link->ep));
	return meter_stop(&meter, s, pass,
			  (struct timing){ watch.total_ns, .clock_cost_ns = watch.cost_ns },
			  is_warmup);
}
