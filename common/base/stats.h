/* The rate of a series of passes, and how well it is known. */
#pragma once

#include <stdint.h>

struct series {
	uint64_t passes, iterations, ns;
	uint64_t elapsed_ns; /* more than `ns` if only parts of a pass are timed */
	/* Sums about the first pass's time per iteration, which keeps their precision. */
	double origin, sum_nn, sum_nr, sum_rr;
};

void series_add(struct series *series, uint64_t iterations, uint64_t ns, uint64_t elapsed_ns);

/*
 * Half the width of the 95% interval of total time over total iterations, as a percentage of
 * it. Passes may differ in length. NAN below two passes.
 */
double series_ci95_pct(const struct series *series);
