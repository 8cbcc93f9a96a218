/* Any number of times in fixed memory. The extremes are exact, and the rest within 0.4%. */
#pragma once

#include <stdint.h>

/* Each power of two is split into this many bins. */
#define HISTOGRAM_STEPS UINT64_C(128)

struct histogram {
	uint64_t min, max;
	uint64_t bins[58 * HISTOGRAM_STEPS];
};

void histogram_init(struct histogram *histogram);

static inline void histogram_add(struct histogram *histogram, uint64_t value)
{
	unsigned shift = 56 - (unsigned)__builtin_clzll(value | HISTOGRAM_STEPS);

	histogram->bins[shift * HISTOGRAM_STEPS + (value >> shift)]++;
	histogram->min = value < histogram->min ? value : histogram->min;
	histogram->max = value > histogram->max ? value : histogram->max;
}

/* The least value that at least this many thousandths of the values do not exceed. */
uint64_t histogram_permille(const struct histogram *histogram, unsigned permille);
