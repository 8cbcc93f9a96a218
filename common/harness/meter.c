#include "harness/meter.h"

#include <math.h>
#include <stdlib.h>

#include "base/arith.h"
#include "base/clock.h"
#include "base/sysfile.h"

/* One side's account of a pass. */
struct account {
	json_int_t ns, wall_ns, cpu_ns, queued_ns;
	int core;
	double core_distance_ns; /* 0 if unknown */
};

#define ACCOUNT_FORMAT "{s:I,s:I,s:I,s:I,s:i,s:f}"

/* The second field of schedstat. */
static uint64_t queued_ns(void)
{
	char text[96], *rest;

	if (!sysfile_text("/proc/thread-self/schedstat", "", text, sizeof(text)))
		return 0;
	strtoull(text, &rest, 10);
	return strtoull(rest, NULL, 10);
}

static struct usage usage_now(void)
{
	return (struct usage){ .queued_ns = queued_ns(),
			       .wall_ns = now_ns(),
			       .cpu_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID) };
}

void meter_start(struct meter *meter, struct session *s, bool is_warmup)
{
	meter->core_distance_ns =
		is_warmup ? NAN : neighbour_distance_ns(&s->neighbour, &s->channel, s->is_client);
	meter->start = usage_now();
}

static int trade_accounts(struct channel *ch, const struct account *a, struct account *b)
{
	TRY(channel_send(ch, "outcome",
			 json_pack(ACCOUNT_FORMAT, "ns", a->ns, "wall", a->wall_ns, "cpu",
				   a->cpu_ns, "queued", a->queued_ns, "core", a->core, "distance",
				   a->core_distance_ns)));
	TRY(channel_unpack(ch, "outcome", ACCOUNT_FORMAT, "ns", &b->ns, "wall", &b->wall_ns, "cpu",
			   &b->cpu_ns, "queued", &b->queued_ns, "core", &b->core, "distance",
			   &b->core_distance_ns));
	if (b->ns < 1 || b->wall_ns < 0 || b->cpu_ns < 0 || b->queued_ns < 0)
		return channel_malformed(ch, "outcome");
	return 0;
}

static void enter(struct result *result, uint64_t iterations, const struct account *accounts)
{
	const struct account *client = &accounts[SIDE_CLIENT];
	double distance = client->core_distance_ns > 0 ? client->core_distance_ns : NAN;

	if (result->measured.passes < PASSES_LISTED)
		result->passes[result->measured.passes] =
			(struct pass_entry){ iterations, (uint64_t)client->ns, distance };
	series_add(&result->measured, iterations, (uint64_t)client->ns);
	result->nearest_ns = fmin(result->nearest_ns, distance);
	result->farthest_ns = fmax(result->farthest_ns, distance);
	for (int side = 0; side < SIDE_COUNT; side++) {
		result->usage[side].wall_ns += (uint64_t)accounts[side].wall_ns;
		result->usage[side].cpu_ns += (uint64_t)accounts[side].cpu_ns;
		result->usage[side].queued_ns += (uint64_t)accounts[side].queued_ns;
	}
}

int meter_stop(struct meter *meter, struct session *s, const struct pass *pass, uint64_t ns,
	       bool is_warmup)
{
	struct usage end = usage_now();
	struct account accounts[SIDE_COUNT];

	accounts[session_side(s)] = (struct account){
		.ns = (json_int_t)max_u64(ns, 1),
		.wall_ns = (json_int_t)(end.wall_ns - meter->start.wall_ns),
		.cpu_ns = (json_int_t)(end.cpu_ns - meter->start.cpu_ns),
		.queued_ns = (json_int_t)(end.queued_ns - meter->start.queued_ns),
		.core = sched_getcpu(),
		.core_distance_ns = fmax(meter->core_distance_ns, 0),
	};
	TRY(trade_accounts(&s->channel, &accounts[session_side(s)],
			   &accounts[session_other_side(s)]));

	bool shared = session_part_cores(s, accounts[SIDE_CLIENT].core, accounts[SIDE_SERVER].core);

	if (is_warmup) {
		series_add(&pass->result->warmup, pass->iterations,
			   (uint64_t)accounts[SIDE_CLIENT].ns);
		return 0;
	}
	pass->result->shared_core |= shared;
	enter(pass->result, pass->iterations, accounts);
	return 0;
}
