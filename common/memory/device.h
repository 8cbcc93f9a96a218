/* Accelerators. Another kind is one file with these functions, and its row in device.c. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "config/config.h"

struct device;

struct device_driver {
	/* Loads what it needs, and fills in the description. */
	int (*open)(struct device *device, struct error *err);
	/* Makes it the calling thread's device, as providers expect. The calls below do so too. */
	int (*enter)(const struct device *device, struct error *err);

	int (*alloc)(const struct device *device, size_t size, void **memory, struct error *err);
	void (*release)(const struct device *device, void *memory);
	int (*export_dmabuf)(const struct device *device, void *memory, size_t size, int *fd,
			     struct error *err);

	/* Host memory must be pinned for the device to copy to or from it. */
	int (*pin)(const struct device *device, void *memory, size_t size, struct error *err);
	void (*unpin)(const struct device *device, void *memory);

	/* Copies run in the order of their queue, and may not have begun until it is awaited. */
	int (*open_queue)(const struct device *device, void **queue, struct error *err);
	void (*close_queue)(const struct device *device, void *queue);
	int (*copy)(const struct device *device, void *queue, void *to, const void *from,
		    size_t size, struct error *err);
	/* With no queue: all work on the device, and what a NIC has written to it. */
	int (*await)(const struct device *device, void *queue, struct error *err);
};

struct device {
	const struct device_driver *driver;
	enum device_kind kind;
	int index;
	void *state; /* the driver's, from malloc */
	char name[128], pci_address[32], driver_version[64], runtime_version[32];
};

/* The devices of one side, in the order of -i. None means host memory. */
struct device_set {
	uint64_t count;
	struct device items[INDEXES_MAX];
};

int devices_open(struct device_set *set, const struct config *cfg, struct error *err);
void devices_close(struct device_set *set);

/* Makes the first device the calling thread's. */
int devices_enter(const struct device_set *set, struct error *err);

/* Regions are dealt over the devices in turn. NULL for host memory. */
static inline const struct device *device_for(const struct device_set *set, uint64_t region)
{
	return set->count ? &set->items[region % set->count] : NULL;
}

extern const struct device_driver cuda_driver;
