/*
 * Round trips that may be lost. The server echoes; the client repeats a lost trip under a new
 * number, which the head of the payload carries, so a late reply cannot pass for a quick one.
 */
#include "harness/arrivals.h"
#include "harness/meter.h"
#include "harness/payload.h"
#include "harness/stopwatch.h"

#define HEAD_BYTES 8
#define RECEIVES_POSTED 2

struct trip {
	struct link *link;
	size_t marked; /* bytes at the head of each payload that are filled and checked */
};

static int stage(struct link *link, const struct bank *bank, enum move move)
{
	return link->cfg->stage
		       ? bank_move(bank, &link->slots, move, (struct span){ 0, 1 }, link->ep.err)
		       : 0;
}

static int top_up(struct link *link)
{
	const struct pool *receives = &link->ep.receives;

	while (receives->capacity - receives->available < RECEIVES_POSTED)
		TRY(flow_post_one(&link->in));
	return 0;
}

/* While checking, each side looks at the lengths that it gets. */
static int check_lengths(const struct trip *trip, uint64_t transfer)
{
	struct link *link = trip->link;
	struct endpoint *ep = &link->ep;

	for (; ep->log_count; ep->log_count--)
		TRY(arrivals_check_length(link, transfer,
					  link->arrivals[ep->log_count - 1].length));
	return 0;
}

static int echo(const struct trip *trip, uint64_t count)
{
	struct link *link = trip->link;
	struct endpoint *ep = &link->ep;
	uint64_t answered = ep->messages, end = answered + count;

	/* Until it has been asked `count` times, the client cannot be done. */
	while (answered < end || !channel_has_mail(ep->channel)) {
		if (ep->messages == answered) {
			TRY(answered < end ? endpoint_wait(ep, AWAIT_ARRIVALS, "a datagram")
					   : endpoint_spin(ep, "the end of the pass"));
			continue;
		}
		answered = ep->messages;
		TRY(check_lengths(trip, link->out.next));
		TRY(endpoint_drain(ep));
		TRY(stage(link, &link->sink, MOVE_STAGE_IN));
		/* A fault on both ways could cancel out. */
		if (ep->log)
			TRY(payload_check_request(link, link->out.next));
		/* When staging, this is the copy out of the device, so it takes all. */
		TRY(buffer_forward(bank_buffer(&link->source, 0), bank_buffer(&link->sink, 0),
				   link->slots.headroom,
				   link->cfg->stage ? link->slots.size : trip->marked, ep->err));
		TRY(flow_post_one(&link->out));
		TRY(top_up(link));
	}
	return 0;
}

static bool is_late_reply(const struct trip *trip, uint64_t transfer, uint64_t lost)
{
	/* Few outlive this many trips. While checking, only a loss excuses an old payload. */
	for (uint64_t age = 1; (lost || !trip->link->ep.log) && age <= min_u64(transfer, 100000);
	     age++)
		if (payload_is_echo(trip->link, transfer - age, trip->marked))
			return true;
	return false;
}

/* `*arrived_ns` stays 0 if the time runs out. */
static int await_reply(struct link *link, uint64_t sent_ns, uint64_t *arrived_ns)
{
	struct endpoint *ep = &link->ep;

	*arrived_ns = 0;
	TRY(top_up(link));
	while (ep->messages == link->messages_due) {
		TRY(endpoint_wait(ep, AWAIT_ARRIVALS, "a reply"));
		/* That count is 0 after a yield or a sleep, when time is not tight. */
		if (!ep->idle_polls && ep->messages == link->messages_due &&
		    now_ns() - sent_ns > ep->cfg->loss_timeout_ns)
			return 0;
	}
	link->messages_due = ep->messages;
	TRY(stage(link, &link->sink, MOVE_STAGE_IN));
	*arrived_ns = now_ns();
	return 0;
}

static int await_echo(const struct trip *trip, uint64_t sent_ns, uint64_t *arrived_ns)
{
	struct link *link = trip->link;
	uint64_t transfer = link->out.next - 1;

	for (;;) {
		TRY(await_reply(link, sent_ns, arrived_ns));
		if (!*arrived_ns)
			return 0;
		TRY(bank_settle(&link->sink, link->ep.err));
		TRY(buffer_move(bank_buffer(&link->sink, 0), MOVE_PULL, link->slots.headroom,
				trip->marked, link->ep.err));
		if (payload_is_echo(link, transfer, trip->marked) ||
		    !is_late_reply(trip, transfer, link->lost))
			break;
		link->ep.log_count = 0;
	}
	TRY(check_lengths(trip, transfer));
	return payload_explain_echo(link, transfer, trip->marked);
}

static int ask(const struct trip *trip, uint64_t count, struct stopwatch *watch)
{
	struct link *link = trip->link;
	uint64_t last_reply_ns = now_ns();
	bool answered;

	for (uint64_t done = 0; done < count; done += answered) {
		TRY(endpoint_drain(&link->ep));
		TRY(payload_fill_head(link, link->out.next, trip->marked));

		uint64_t start = now_ns(), end;

		TRY(stage(link, &link->source, MOVE_STAGE_OUT));
		TRY(flow_post_one(&link->out));
		TRY(await_echo(trip, start, &end));
		answered = end;
		atomic_store_explicit(&link->transfer, link->out.next, memory_order_relaxed);
		link->lost += !answered;
		if (answered) {
			stopwatch_record(watch, stopwatch_span(watch, start, end));
			last_reply_ns = end;
			continue;
		}
		/* This loop keeps its own time limit, and can say more than the watch. */
		channel_note_progress(link->ep.channel);
		if (now_ns() - last_reply_ns > link->ep.cfg->timeout_ns) {
			return fail(link->ep.err, STATUS_TIMEOUT,
				    "every datagram of size %zu was lost for %g s",
				    link->slots.size, seconds_of(link->ep.cfg->timeout_ns));
		}
	}
	return 0;
}

int pingpong_datagram(struct session *s, const struct pass *pass, bool is_warmup)
{
	struct link *link = &s->links[0];
	size_t size = link->slots.size;
	const struct trip trip = { link, pass->checked ? size : min_u64(size, HEAD_BYTES) };
	uint64_t lost_before = link->lost, start;
	struct stopwatch watch;
	struct meter meter;

	meter_start(&meter, s);
	TRY(top_up(link));
	link->ep.log = pass->checked ? link->arrivals : NULL;
	stopwatch_start(&watch, pass_histogram(pass, is_warmup));
	TRY(meter_await_server(link));
	start = now_ns();
	TRY(s->is_client ? ask(&trip, pass->iterations, &watch) : echo(&trip, pass->iterations));
	link->ep.log = NULL;
	TRY(endpoint_drain(&link->ep));

	uint64_t lost = link->lost - lost_before;

	return meter_stop(&meter, s, pass,
			  (struct timing){ watch.total_ns, lost ? now_ns() - start : 0,
					   .clock_cost_ns = watch.cost_ns, .lost = lost },
			  is_warmup);
}
