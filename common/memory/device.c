#include "memory/device.h"

#include <stdlib.h>

static const struct device_driver *const drivers[DEVICE_KIND_COUNT] = {
	[DEVICE_CUDA] = &cuda_driver,
};

int devices_open(struct device_set *set, const struct config *cfg, struct error *err)
{
	if (cfg->device == UNSET)
		return 0;
	if (!drivers[cfg->device])
		return fail(
			err, STATUS_UNSUPPORTED,
			"-D %s: this kind of memory is not supported; use -D cuda or host memory",
			config_word(cfg, &cfg->device));
	while (set->count < cfg->device_indexes.count) {
		struct device *device = &set->items[set->count];

		*device = (struct device){ .driver = drivers[cfg->device],
					   .kind = (enum device_kind)cfg->device,
					   .index = (int)cfg->device_indexes.items[set->count] };
		set->count++;
		TRY(device->driver->open(device, err));
	}
	return devices_enter(set, err);
}

void devices_close(struct device_set *set)
{
	while (set->count)
		free(set->items[--set->count].state);
}

int devices_enter(const struct device_set *set, struct error *err)
{
	return set->count ? set->items[0].driver->enter(&set->items[0], err) : 0;
}
