/* Streamed passes. */
#include "harness/meter.h"
#include "harness/stream.h"

int stream_pass(struct session *s, const struct pass *pass, bool is_warmup)
{
	struct stopwatch watch = { 0 };
	struct stream stream;
	struct meter meter;

	meter_start(&meter, s);
	if (s->style == STYLE_SINGLE)
		stopwatch_start(&watch, pass_histogram(pass, is_warmup));
	TRY(stream_prepare(&stream, &s->links[0], pass));
	stream.each = s->style == STYLE_SINGLE && s->is_client ? &watch : NULL;

	uint64_t start = now_ns();

	TRY(stream_run(&stream));

	uint64_t ns = stream.landed_ns - start;

	return meter_stop(&meter, s, pass,
			  (struct timing){ stream.each ? watch.total_ns : ns, ns, watch.cost_ns },
			  is_warmup);
}

/*
 * Warm-up takes the very path that is measured, on both sides: in a two-way pass both post, and
 * every pass has messages from server to client, which is the way of writedata's credits.
 */
int bandwidth_rma(struct session *s, const struct pass *pass, bool is_warmup)
{
	return stream_pass(s, pass, is_warmup);
}
