#include "base/layout.h"

#include "base/arith.h"

struct place layout_place(const struct layout *layout, uint64_t block)
{
	if (layout->kind == LAYOUT_ROUND_ROBIN)
		return (struct place){ block % layout->regions, block / layout->regions };

	uint64_t run = layout->blocks / layout->regions, longer = layout->blocks % layout->regions;
	uint64_t in_longer = longer * (run + 1);

	if (block < in_longer)
		return (struct place){ block / (run + 1), block % (run + 1) };
	return (struct place){ longer + (block - in_longer) / run, (block - in_longer) % run };
}

static uint64_t run_start(const struct layout *layout, uint64_t region)
{
	return region * (layout->blocks / layout->regions) +
	       min_u64(region, layout->blocks % layout->regions);
}

uint64_t layout_before(const struct layout *layout, uint64_t region, uint64_t block)
{
	if (layout->kind == LAYOUT_ROUND_ROBIN)
		return block / layout->regions + (region < block % layout->regions);

	uint64_t start = run_start(layout, region);

	return min_u64(max_u64(block, start), run_start(layout, region + 1)) - start;
}
