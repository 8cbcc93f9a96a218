/* The slots at one end of a run's transfers, laid out over one or more regions. */
#pragma once

#include "base/layout.h"
#include "fabric/endpoint.h"

/* The shape of the slots, which is the same at both ends. */
struct slots {
	uint64_t count;
	size_t size, stride;
	size_t headroom; /* before each payload: for FI_MSG_PREFIX, or a guard */
	bool guarded;    /* all that is not payload must stay as it is */
};

/* An atomic's local region has three runs of slots. */
enum plane {
	PLANE_OPERAND,
	PLANE_RESULT,
	PLANE_COMPARE,
	PLANE_COUNT
};

struct bank {
	struct layout layout; /* of the slots; it describes the peer's bank if this side has none */
	struct region *regions;
	struct remote_region *remotes; /* the peer's, if this side reaches into them */
};

/* Where a transfer's payload is. */
struct spot {
	uint64_t region;
	size_t at;
};

static inline struct spot bank_spot(const struct bank *bank, const struct slots *slots,
				    uint64_t transfer)
{
	struct place place = layout_place(&bank->layout, transfer % slots->count);

	return (struct spot){ place.region, place.index * slots->stride + slots->headroom };
}

static inline const struct buffer *bank_buffer(const struct bank *bank, uint64_t region)
{
	return &bank->regions[region].buffer;
}

static inline bool bank_is_staged(const struct bank *bank)
{
	return bank->regions && buffer_is_staged(bank_buffer(bank, 0));
}

/* Transfers `first` to `first + count`, which may wrap around the slots once. */
struct span {
	uint64_t first, count;
	enum plane plane;
};

/* These do to the span what their namesakes do to a buffer, with one copy per run of slots. */
int bank_start(const struct bank *bank, const struct slots *slots, enum move move, struct span span,
	       struct error *err);
int bank_await(const struct bank *bank, struct error *err);
int bank_move(const struct bank *bank, const struct slots *slots, enum move move, struct span span,
	      struct error *err);
int bank_settle(const struct bank *bank, struct error *err);
