#include "harness/meter.h"

#include <math.h>
#include <stdlib.h>

#include "base/arith.h"
#include "base/clock.h"
#include "base/sysfile.h"
#include "session/placement.h"

/* One side's account of a pass. */
enum entry {
	NS,
	ELAPSED_NS,
	CLOCK_COST_NS,
	RELEASE_NS,
	LOST,
	WALL_NS,
	CPU_NS,
	QUEUED_NS,
	CORE,
	DISTANCE_PS,
	ENTRIES
};

/* The second field of schedstat. */
uint64_t thread_queued_ns(void)
{
	char text[96], *rest;

	if (!sysfile_text("/proc/thread-self/schedstat", "", text, sizeof(text)))
		return 0;
	strtoull(text, &rest, 10);
	return strtoull(rest, NULL, 10);
}

struct usage usage_now(void)
{
	return (struct usage){ .queued_ns = thread_queued_ns(),
			       .wall_ns = now_ns(),
			       .cpu_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID) };
}

void meter_start(struct meter *meter, struct session *s)
{
	meter->worst_queued_ns = 0;
	meter->core_distance_ns = neighbour_distance_ns(&s->neighbour, &s->channel, s->is_client);
	meter->start = usage_now();
}

int meter_await_server(struct link *link)
{
	struct channel *ch = link->ep.channel;

	return link->is_client ? channel_unpack(ch, "ready", "{}")
			       : channel_send(ch, "ready", json_object());
}

static void enter(struct result *result, uint64_t iterations, uint64_t (*accounts)[ENTRIES])
{
	const uint64_t *client = accounts[SIDE_CLIENT];
	double distance = client[DISTANCE_PS] ? (double)client[DISTANCE_PS] / 1000 : NAN;

	if (result->measured.passes < PASSES_LISTED)
		result->passes[result->measured.passes] =
			(struct pass_entry){ iterations, client[NS], distance };
	result->release_ns += client[RELEASE_NS];
	result->clock_cost_ns = max_u64(result->clock_cost_ns, client[CLOCK_COST_NS]);
	result->lost += client[LOST];
	result->nearest_ns = fmin(result->nearest_ns, distance);
	result->farthest_ns = fmax(result->farthest_ns, distance);
	for (int side = 0; side < SIDE_COUNT; side++) {
		result->usage[side].wall_ns += accounts[side][WALL_NS];
		result->usage[side].cpu_ns += accounts[side][CPU_NS];
		result->usage[side].queued_ns += accounts[side][QUEUED_NS];
	}
}

int meter_stop(struct meter *meter, struct session *s, const struct pass *pass,
	       struct timing timing, bool is_warmup)
{
	struct usage end = usage_now();
	struct result *result = pass->result;
	uint64_t accounts[SIDE_COUNT][ENTRIES], *ours = accounts[session_side(s)];
	uint64_t *client = accounts[SIDE_CLIENT];

	ours[NS] = timing.ns;
	ours[ELAPSED_NS] = timing.elapsed_ns;
	ours[CLOCK_COST_NS] = timing.clock_cost_ns;
	ours[RELEASE_NS] = timing.release_ns;
	ours[LOST] = timing.lost;
	ours[WALL_NS] = end.wall_ns - meter->start.wall_ns;
	ours[CPU_NS] = end.cpu_ns - meter->start.cpu_ns;
	ours[QUEUED_NS] = max_u64(end.queued_ns - meter->start.queued_ns, meter->worst_queued_ns);
	ours[CORE] = (uint64_t)placement_core();
	ours[DISTANCE_PS] = (uint64_t)(1000 * fmax(meter->core_distance_ns, 0));
	TRY(channel_trade_numbers(&s->channel, "outcome", ours, accounts[session_other_side(s)],
				  ENTRIES));

	bool shared = session_part_cores(s, client[CORE], accounts[SIDE_SERVER][CORE]);

	s->links[0].core_distance_ns = client[DISTANCE_PS] / 1000;
	client[NS] = max_u64(client[NS], 1);
	if (!is_warmup) {
		result->shared_core |= shared;
		enter(result, pass->iterations, accounts);
	}
	series_add(is_warmup ? &result->warmup : &result->measured, pass->iterations, client[NS],
		   max_u64(client[NS], client[ELAPSED_NS]));
	return 0;
}
