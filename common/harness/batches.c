/* Passes whose iteration is a batch: every block once, timed until the last has landed. */
#include "harness/meter.h"
#include "harness/stream.h"

int scatter_batches(struct session *s, const struct pass *pass, bool is_warmup)
{
	struct link *link = &s->links[0];
	const struct pass batch = { .iterations = link->slots.count, .checked = pass->checked };
	struct stopwatch watch;
	struct stream stream;
	struct meter meter;

	meter_start(&meter, s);
	stopwatch_start(&watch, pass_histogram(pass, is_warmup));
	for (uint64_t i = 0; i < pass->iterations; i++) {
		TRY(stream_prepare(&stream, link, &batch));

		uint64_t start = now_ns();

		TRY(stream_run(&stream));
		stopwatch_record(&watch, stopwatch_span(&watch, start, stream.landed_ns));
	}
	return meter_stop(&meter, s, pass,
			  (struct timing){ watch.total_ns, .clock_cost_ns = watch.cost_ns },
			  is_warmup);
}
