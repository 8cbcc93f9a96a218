#include "base/histogram.h"

#include <string.h>

#include "base/arith.h"

void histogram_init(struct histogram *histogram)
{
	memset(histogram, 0, sizeof(*histogram));
	histogram->min = UINT64_MAX;
}

static uint64_t middle_of(uint64_t bin)
{
	uint64_t shift = max_u64(bin / HISTOGRAM_STEPS, 1) - 1;

	return ((bin - shift * HISTOGRAM_STEPS) << shift) + (UINT64_C(1) << shift) / 2;
}

uint64_t histogram_permille(const struct histogram *histogram, unsigned permille)
{
	uint64_t count = 0, seen = 0;

	for (uint64_t bin = 0; bin < LENGTH(histogram->bins); bin++)
		count += histogram->bins[bin];

	uint64_t rank = div_up(mul_u64(count, permille), 1000);

	if (rank <= 1 || rank == count)
		return rank == count ? histogram->max : histogram->min;
	for (uint64_t bin = 0;; bin++) {
		seen += histogram->bins[bin];
		if (seen >= rank)
			return min_u64(max_u64(middle_of(bin), histogram->min), histogram->max);
	}
}
