/* How blocks are dealt out over regions. */
#pragma once

#include <stdint.h>

enum layout_kind {
	LAYOUT_ROUND_ROBIN, /* block i in region i mod regions */
	LAYOUT_BLOCK,       /* consecutive runs; the first (blocks mod regions) hold one more */
};

struct layout {
	enum layout_kind kind;
	uint64_t blocks, regions;
};

struct place {
	uint64_t region;
	uint64_t index; /* among that region's blocks, which keep their order */
};

struct place layout_place(const struct layout *layout, uint64_t block);

/* How many of the blocks before `block` lie in the region. */
uint64_t layout_before(const struct layout *layout, uint64_t region, uint64_t block);
