#include "harness/stopwatch.h"

#include "base/arith.h"

#define BLOCKS 8
#define READINGS_PER_BLOCK 32

void stopwatch_start(struct stopwatch *watch, struct histogram *histogram)
{
	*watch = (struct stopwatch){ .histogram = histogram, .cost_ns = UINT64_MAX };
	/* The quickest block was not interrupted, so no more is taken off than was added. */
	for (int block = 0; block < BLOCKS; block++) {
		uint64_t start = now_ns(), end = start;

		for (int i = 0; i < READINGS_PER_BLOCK; i++)
			end = now_ns();
		watch->cost_ns = min_u64(watch->cost_ns, (end - start) / READINGS_PER_BLOCK);
	}
}
