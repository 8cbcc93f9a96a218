/* All that is known about one size. Every output format is printed from its record. */
#pragma once

#include <jansson.h>

#include "base/stats.h"
#include "base/units.h"
#include "session/session.h"

/* A record lists this many passes; its totals cover them all. */
#define PASSES_LISTED 1000

/* What one side's measured passes cost it. */
struct usage {
	uint64_t wall_ns, cpu_ns;
	uint64_t queued_ns; /* ready to run, but waiting for a core */
};

struct pass_entry {
	uint64_t iterations, ns;
	double core_distance_ns;
};

#define PERCENTILE_COUNT 5

extern const struct percentile {
	const char *key, *heading;
	unsigned permille;
} percentiles[PERCENTILE_COUNT];

/* The distribution of a latency is kept at these thousandths, which include those above. */
#define QUANTILE_COUNT 15
extern const unsigned quantile_permilles[QUANTILE_COUNT];

struct result {
	uint64_t size, window, slots, transfers_per_iteration;
	uint64_t blocks_per_operation; /* 0 on a side that does not post */
	const char *call;              /* that this side posted with, or NULL */
	struct series measured, warmup;
	uint64_t quantile_ns[QUANTILE_COUNT]; /* of whole iterations */
	uint64_t clock_cost_ns, release_ns, lost;
	bool unsteady; /* sampling ran out of time */

	struct usage usage[SIDE_COUNT];
	bool shared_core;
	double nearest_ns, farthest_ns; /* core distances; NAN if unknown */
	struct pass_entry passes[PASSES_LISTED];
};

/* "uni", "bi", "alternate" or "pingpong". */
const char *direction_name(const struct session *s);

/* "host", or a device kind and its method: "cuda-direct", "cuda-dmabuf", "cuda-staged". */
struct label memory_name(const struct session *s, enum side side);

json_t *result_record(const struct result *result, const struct session *s);

/* The record that opens a run. */
json_t *run_record(const struct session *s, char **argv);
