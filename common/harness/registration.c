/* The cost of registering memory and releasing it, on the client. */
#include "harness/meter.h"
#include "harness/stopwatch.h"
#include "harness/stream.h"
#include "session/buffers.h"

#define FULL_ACCESS (FI_SEND | FI_RECV | FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE)

/* The server writes to the client's new region, and the client checks what came. */
static int prove(struct link *link, struct region *region)
{
	struct region *usual = link->sink.regions;
	struct remote_region *remote = link->sink.remotes;
	struct stream stream;

	region_forget(&link->ep.registrar, remote);
	TRY(region_exchange(&link->ep.registrar, region, remote));
	flow_retarget(&link->out, remote);
	TRY(stream_prepare(&stream, link, &(struct pass){ .iterations = 1, .checked = true }));
	if (usual)
		link->sink.regions = region;

	int status = stream_run(&stream);

	link->sink.regions = usual;
	return status;
}

static int map_anew(struct link *link, struct region *region)
{
	size_t size = link->slots.size;

	region_free(region);
	/* Clearing a huge page for a small buffer would only empty the caches. */
	return buffers_alloc_like(link, region, max_u64(size, 1), size >= 2 * MIB);
}

static int cycle(struct link *link, struct region *region, bool checked, struct stopwatch *watch,
		 uint64_t *release_ns)
{
	uint64_t start = now_ns();

	TRY(region_register(region, &link->ep.registrar, FULL_ACCESS));

	uint64_t register_ns = stopwatch_span(watch, start, now_ns());

	if (checked)
		TRY(prove(link, region));
	start = now_ns();

	int code = region_unregister(region);
	uint64_t ns = stopwatch_span(watch, start, now_ns());

	*release_ns += ns;
	stopwatch_record(watch, register_ns + ns);
	channel_note_progress(link->ep.channel);
	return required(code, "closing a memory region", link->ep.err);
}

static int repeat(struct link *link, const struct pass *pass, struct stopwatch *watch,
		  uint64_t *release_ns)
{
	struct region *region = &link->trial;
	bool cached = link->ep.cfg->op == OP_CACHED;

	if (cached) {
		TRY(map_anew(link, region));
		TRY(cycle(link, region, false, &(struct stopwatch){ 0 }, &(uint64_t){ 0 }));
	}
	for (uint64_t i = 0; i < pass->iterations; i++) {
		if (channel_stopped(link->ep.channel))
			return channel_verdict(link->ep.channel, "registrations", link->ep.err);
		if (!cached)
			TRY(map_anew(link, region));
		TRY(cycle(link, region, pass->checked, watch, release_ns));
	}
	return 0;
}

int registration_cost(struct session *s, const struct pass *pass, bool is_warmup)
{
	struct link *link = &s->links[0];
	struct timing timing = { 0 };
	struct stopwatch watch;
	struct meter meter;

	meter_start(&meter, s);
	stopwatch_start(&watch, pass_histogram(pass, is_warmup));

	uint64_t start = now_ns();

	if (s->is_client)
		TRY(repeat(link, pass, &watch, &timing.release_ns));
	for (uint64_t i = 0; !s->is_client && pass->checked && i < pass->iterations; i++)
		TRY(prove(link, &link->trial));
	timing.ns = watch.total_ns;
	timing.clock_cost_ns = watch.cost_ns;
	timing.elapsed_ns = now_ns() - start;
	return meter_stop(&meter, s, pass, timing, is_warmup);
}
