#include "fabric/bank.h"

#include "base/arith.h"

static bool is_on_device(const struct bank *bank)
{
	return bank->regions && bank_buffer(bank, 0)->device;
}

/* In either layout, the slots of a stretch that lie in one region are neighbours there. */
static int start_stretch(const struct bank *bank, const struct slots *slots, enum move move,
			 struct span stretch, struct error *err)
{
	size_t plane = stretch.plane * slots->count * slots->stride;
	size_t before = slots->guarded ? 0 : slots->headroom;
	size_t after = slots->guarded ? 0 : slots->stride - slots->headroom - slots->size;

	for (uint64_t region = 0; region < bank->layout.regions; region++) {
		uint64_t from = layout_before(&bank->layout, region, stretch.first);
		uint64_t to = layout_before(&bank->layout, region, stretch.first + stretch.count);

		if (from < to)
			TRY(buffer_start(bank_buffer(bank, region), move,
					 plane + from * slots->stride + before,
					 (to - from) * slots->stride - before - after, err));
	}
	return 0;
}

int bank_start(const struct bank *bank, const struct slots *slots, enum move move, struct span span,
	       struct error *err)
{
	if (!is_on_device(bank))
		return 0;

	uint64_t first = span.first % slots->count,
		 head = min_u64(span.count, slots->count - first);

	TRY(start_stretch(bank, slots, move, (struct span){ first, head, span.plane }, err));
	return start_stretch(bank, slots, move, (struct span){ 0, span.count - head, span.plane },
			     err);
}

int bank_await(const struct bank *bank, struct error *err)
{
	for (uint64_t region = 0; is_on_device(bank) && region < bank->layout.regions; region++)
		TRY(buffer_await(bank_buffer(bank, region), err));
	return 0;
}

int bank_move(const struct bank *bank, const struct slots *slots, enum move move, struct span span,
	      struct error *err)
{
	TRY(bank_start(bank, slots, move, span, err));
	return bank_await(bank, err);
}

int bank_settle(const struct bank *bank, struct error *err)
{
	for (uint64_t region = 0; is_on_device(bank) && region < bank->layout.regions; region++)
		TRY(buffer_settle(bank_buffer(bank, region), err));
	return 0;
}
