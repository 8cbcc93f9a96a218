/* Who sends to whom in each pattern of fi_multinode. Arithmetic only. */
#pragma once

enum shape_kind {
	SHAPE_FULL_MESH,
	SHAPE_RING,
	SHAPE_GATHER,
	SHAPE_BROADCAST,
	SHAPE_PAIRS,
	SHAPE_COUNT
};

/* The place of `from` among those that send to `to`, from 0; or -1 if it does not. */
static inline int shape_place(enum shape_kind shape, unsigned size, unsigned from, unsigned to)
{
	unsigned ahead = (to + size - from) % size, half = size / 2;

	if (from == to)
		return -1;
	switch (shape) {
	case SHAPE_FULL_MESH:
		return (int)ahead - 1;
	case SHAPE_RING:
		return ahead == 1 ? 0 : -1;
	case SHAPE_GATHER:
		return to ? -1 : (int)from - 1;
	case SHAPE_BROADCAST:
		return from ? -1 : 0;
	default:
		return (from < half && to == from + half) || (to < half && from == to + half) ? 0
											      : -1;
	}
}

static inline unsigned shape_pairs(enum shape_kind shape, unsigned size)
{
	const unsigned pairs[SHAPE_COUNT] = { size * (size - 1), size, size - 1, size - 1,
					      size / 2 * 2 };

	return pairs[shape];
}
