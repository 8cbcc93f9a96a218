/* The STRICT_* environment variables. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

enum demand {
	DEMAND_CONTEXT2 = 1 << 0,
	DEMAND_MSG_PREFIX = 1 << 1,
	DEMAND_RX_CQ_DATA = 1 << 2,
	DEMAND_MR_LOCAL = 1 << 3,
	DEMAND_MR_PROV_KEY = 1 << 4,
	DEMAND_MR_VIRT_ADDR = 1 << 5,
	DEMAND_MR_ENDPOINT = 1 << 6,
	DEMAND_MR_RAW = 1 << 7,
	DEMAND_CQ_DATA4 = 1 << 8,
};

enum withheld {
	WITHHOLD_ORDER = 1 << 0,
	WITHHOLD_SEND_ORDER = 1 << 1,
	WITHHOLD_DELIVERY = 1 << 2,
	WITHHOLD_CQ_DATA = 1 << 3,
};

enum offer {
	OFFER_FENCE = 1 << 0,
	OFFER_HMEM = 1 << 1,
	OFFER_DMABUF_ONLY = 1 << 2,
};

enum bug {
	BUG_none,
#define BUG(name) BUG_##name,
#include "bugs.def"
#undef BUG
	BUG_COUNT
};

struct settings {
	bool active; /* false when no variable is set */
	unsigned demands, withheld, offers;
	uint64_t delay_ms, min_size;
	const struct fault *fault;
	uint64_t fault_at, fault_arg;
	bool fault_repeats;
	enum bug bug;
	const char *log, *reach;
};

/* Constant once settings_load() has returned. */
extern struct settings settings;

void settings_load(void);

static inline bool demands(enum demand demand)
{
	return settings.demands & demand;
}

static inline bool withholds(enum withheld feature)
{
	return settings.withheld & feature;
}

static inline bool offers(enum offer feature)
{
	return settings.offers & feature;
}

#pragma GCC visibility pop
