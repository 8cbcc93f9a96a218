/* What surrounds every pass: the conditions that it ran under, and its entry in the result. */
#pragma once

#include "harness/bench.h"

struct meter {
	struct usage start;
	double core_distance_ns;
};

void meter_start(struct meter *meter, struct session *s, bool is_warmup);

/*
 * Enters a pass that took `ns` by the client's clock. The sides trade their figures here, after
 * draining, so it is also the barrier before the next pass.
 */
int meter_stop(struct meter *meter, struct session *s, const struct pass *pass, uint64_t ns,
	       bool is_warmup);
