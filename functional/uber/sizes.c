#include "sizes.h"

struct gathering {
	size_t *sizes, count;
	uint64_t limit;
};

static void gather(struct gathering *g, uint64_t size)
{
	if (size && size <= g->limit && (!g->count || size != g->sizes[g->count - 1]))
		g->sizes[g->count++] = size;
}

/* Providers change protocol at sizes that they do not advertise, nearly always powers of two. */
static void gather_around(struct gathering *g, uint64_t first, uint64_t last)
{
	for (uint64_t middle = first; middle && middle <= last; middle *= 2)
		for (uint64_t size = middle - 1; size <= middle + 1; size++)
			gather(g, size);
}

size_t band_sizes(enum band band, const struct config *cfg, uint64_t inject, uint64_t limit,
		  size_t sizes[SIZES_MAX])
{
	struct gathering g = { .limit = limit };

	g.sizes = sizes;
	switch (band) {
	case BAND_FULL:
		for (uint64_t size = 1; size <= 8 * MIB; size *= 2) {
			gather(&g, size);
			gather(&g, size < 8 * MIB ? size + size / 2 : 0);
		}
		break;
	case BAND_QUICK:
		gather(&g, min_u64(16, limit));
		for (uint64_t size = 192; size <= 3 * MIB; size *= 4)
			gather(&g, size);
		break;
	case BAND_GIVEN:
		for (uint64_t i = 0; i < cfg->sizes.count; i++)
			gather(&g, cfg->sizes.bytes[i]);
		break;
	case BAND_SMALL:
		gather_around(&g, 2, 256);
		break;
	case BAND_INJECT:
		gather_around(&g, inject, min_u64(inject, SIZE_LIMIT_MAX));
		break;
	case BAND_MEDIUM:
		gather_around(&g, 512, 32 * KIB);
		break;
	case BAND_LARGE:
		gather_around(&g, 64 * KIB, 256 * KIB);
		gather(&g, MIB + 1);
		break;
	case BAND_MAX:
		gather_around(&g, limit, min_u64(limit, SIZE_LIMIT_MAX));
		break;
	}
	return g.count;
}
