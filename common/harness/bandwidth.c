#include "base/clock.h"
#include "harness/meter.h"
#include "harness/stream.h"

/*
 * Warm-up takes the very path that is measured, on both sides: a two-way pass has both post,
 * and every pass ends with a message from server to client, as acknowledgements are.
 */
int bandwidth_rma(struct session *s, const struct pass *pass, bool is_warmup)
{
	struct stream stream;
	struct meter meter;

	meter_start(&meter, s, is_warmup);
	TRY(stream_prepare(&stream, &s->links[0], pass));

	uint64_t start = now_ns();

	TRY(stream_run(&stream));
	return meter_stop(&meter, s, pass, stream.landed_ns - start, is_warmup);
}
