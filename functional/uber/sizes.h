/* The sizes that the words of that axis stand for. */
#pragma once

#include "axes.h"
#include "base/arith.h"
#include "config/config.h"

/* A provider's limit above this is fi_limits' to try. */
#define SIZE_LIMIT_MAX (8 * MIB)

/* Those of the band from 1 to `limit`; `inject` is the largest that can be injected. */
size_t band_sizes(enum band band, const struct config *cfg, uint64_t inject, uint64_t limit,
		  size_t sizes[SIZES_MAX]);
