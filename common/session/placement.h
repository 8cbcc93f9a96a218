/* Which cores a side runs on. Memory is first touched after pinning, so it is local to them. */
#pragma once

#include <hwloc.h>
#include <jansson.h>

#include "config/config.h"
#include "fabric/api.h"
#include "memory/device.h"

/* Applies the cores of --pin-core, if it has any yet. */
int placement_pin(const struct config *cfg, struct error *err);

/* Finds the cores that `--pin-core auto` stands for, and applies them. */
int placement_auto(struct config *cfg, const struct fi_info *info, const struct device *device,
		   const cpu_set_t *taken, struct error *err);

/* The CPUs near both the NIC and the device, or if none are, near the NIC. NULL if unknown. */
hwloc_const_cpuset_t placement_near(hwloc_topology_t topology, const struct fi_info *info,
				    const struct device *device);

/*
 * One CPU on each of up to `count` physical cores out of `allowed`. Cores that are not `taken`
 * come first, and among them those `near` the device.
 */
cpu_set_t placement_choose(hwloc_topology_t topology, hwloc_const_cpuset_t near,
			   const cpu_set_t *allowed, const cpu_set_t *taken, uint64_t count);

/* Gives the calling thread a pinned core to itself, if there is one for each thread. */
void placement_pin_thread(const struct config *cfg, unsigned index, bool is_client);

/* The physical core that the calling thread is on, named by its lowest CPU. */
int placement_core(void);

/* Moves the calling thread to another core that it may use, if any, and leaves it unpinned. */
void placement_step_aside(void);

/* The CPUs that the calling thread may use, and those that it was pinned to. */
json_t *placement_cores(void);
json_t *placement_pinned(const struct config *cfg);
void placement_read_cores(json_t *list, cpu_set_t *cores);
