/*
 * Timing every iteration. Each span holds one reading of the clock besides the work, so what an
 * empty span reads is taken off it. Reading the clock while a transfer is under way would cost
 * nothing, but any delay there would shorten the next sample, and the minimum would be false.
 */
#pragma once

#include "base/clock.h"
#include "base/histogram.h"

struct stopwatch {
	struct histogram *histogram; /* NULL during warm-up */
	uint64_t total_ns, cost_ns;
};

void stopwatch_start(struct stopwatch *watch, struct histogram *histogram);

static inline uint64_t stopwatch_span(const struct stopwatch *watch, uint64_t start, uint64_t end)
{
	return end - start > watch->cost_ns ? end - start - watch->cost_ns : 0;
}

static inline void stopwatch_record(struct stopwatch *watch, uint64_t ns)
{
	watch->total_ns += ns;
	if (watch->histogram)
		histogram_add(watch->histogram, ns);
}
