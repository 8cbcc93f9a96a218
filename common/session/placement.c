#include "session/placement.h"

#include <errno.h>
#include <stdio.h>

#include "base/arith.h"
#include "base/sysfile.h"
#include "config/lists.h"

static cpu_set_t allowed_cpus(void)
{
	cpu_set_t allowed;

	CPU_ZERO(&allowed);
	sched_getaffinity(0, sizeof(allowed), &allowed);
	return allowed;
}

/* The lowest but `skip` in the set, or -1. */
static int nth_cpu(const cpu_set_t *set, unsigned skip)
{
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, set) && !skip--)
			return cpu;
	return -1;
}

static cpu_set_t without(const cpu_set_t *set, const cpu_set_t *removed)
{
	cpu_set_t rest;

	CPU_XOR(&rest, set, removed);
	CPU_AND(&rest, &rest, set);
	return rest;
}

int placement_pin(const struct config *cfg, struct error *err)
{
	cpu_set_t granted;

	if (!CPU_COUNT(&cfg->pin.cores))
		return 0;
	CPU_ZERO(&granted);
	if (!sched_setaffinity(0, sizeof(granted), &cfg->pin.cores))
		granted = allowed_cpus();

	/* The kernel silently drops cores that are missing or forbidden. */
	cpu_set_t dropped = without(&cfg->pin.cores, &granted);

	if (CPU_COUNT(&dropped))
		return fail(err, STATUS_FAILED,
			    "--pin-core: core %d does not exist or is not open to this process",
			    nth_cpu(&dropped, 0));
	return 0;
}

static int first_cpu_in(hwloc_const_cpuset_t core, const cpu_set_t *set)
{
	for (int cpu = hwloc_bitmap_first(core); cpu >= 0 && cpu < CPU_SETSIZE;
	     cpu = hwloc_bitmap_next(core, cpu))
		if (CPU_ISSET(cpu, set))
			return cpu;
	return -1;
}

cpu_set_t placement_choose(hwloc_topology_t topology, hwloc_const_cpuset_t near,
			   const cpu_set_t *allowed, const cpu_set_t *taken, uint64_t count)
{
	enum {
		FAR = 1,
		TAKEN = 2
	};
	int depth = hwloc_get_type_or_below_depth(topology, HWLOC_OBJ_CORE);
	cpu_set_t chosen;

	CPU_ZERO(&chosen);
	for (int drawbacks = 0; drawbacks <= (FAR | TAKEN); drawbacks++) {
		/* From the top down, since the lowest cores tend to serve the system. */
		for (unsigned i = hwloc_get_nbobjs_by_depth(topology, depth); i-- > 0 && count;) {
			hwloc_const_cpuset_t core =
				hwloc_get_obj_by_depth(topology, depth, i)->cpuset;
			int cpu = first_cpu_in(core, allowed);
			int its_drawbacks =
				(near && !hwloc_bitmap_intersects(core, near) ? FAR : 0) |
				(first_cpu_in(core, taken) >= 0 ? TAKEN : 0);

			if (cpu >= 0 && its_drawbacks == drawbacks) {
				CPU_SET(cpu, &chosen);
				count--;
			}
		}
	}
	return chosen;
}

/* Providers give a PCI address, or name the domain after the kernel's device. */
static hwloc_obj_t find_nic(hwloc_topology_t topology, const struct fi_info *info)
{
	const struct fi_bus_attr *bus = info->nic ? info->nic->bus_attr : NULL;

	if (bus && bus->bus_type == FI_BUS_PCI)
		return hwloc_get_pcidev_by_busid(topology, bus->attr.pci.domain_id,
						 bus->attr.pci.bus_id, bus->attr.pci.device_id,
						 bus->attr.pci.function_id);

	const char *name = info->nic && info->nic->device_attr && info->nic->device_attr->name
				   ? info->nic->device_attr->name
				   : info->domain_attr->name;
	hwloc_obj_t device = NULL;

	while ((device = hwloc_get_next_osdev(topology, device)) && strcmp(device->name, name) != 0)
		continue;
	return device;
}

static hwloc_const_cpuset_t cpus_near(hwloc_topology_t topology, hwloc_obj_t device)
{
	return device ? hwloc_get_non_io_ancestor_obj(topology, device)->cpuset : NULL;
}

hwloc_const_cpuset_t placement_near(hwloc_topology_t topology, const struct fi_info *info,
				    const struct device *device)
{
	hwloc_const_cpuset_t nic = cpus_near(topology, find_nic(topology, info));
	hwloc_const_cpuset_t gpu = cpus_near(
		topology,
		device ? hwloc_get_pcidev_by_busidstring(topology, device->pci_address) : NULL);

	/* Both are nodes of one tree, so one holds the other or they are apart. */
	return !nic || (gpu && hwloc_bitmap_isincluded(gpu, nic)) ? gpu : nic;
}

int placement_auto(struct config *cfg, const struct fi_info *info, const struct device *device,
		   const cpu_set_t *taken, struct error *err)
{
	/* sysfs has every PCI device. These would leak, connect to X displays, and start OpenCL. */
	static const char *const needless[] = { "pci", "gl", "opencl" };
	cpu_set_t allowed = allowed_cpus();
	hwloc_topology_t topology;

	if (hwloc_topology_init(&topology))
		return fail_errno(err, errno, "--pin-core auto cannot start hwloc");
	hwloc_topology_set_io_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
	for (size_t i = 0; i < LENGTH(needless); i++)
		hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST,
					      needless[i]);
	if (hwloc_topology_load(topology)) {
		error_set_errno(err, errno, "--pin-core auto cannot read the topology");
	} else {
		cfg->pin.cores = placement_choose(topology, placement_near(topology, info, device),
						  &allowed, taken, cfg->threads);
	}
	hwloc_topology_destroy(topology);
	return err->status ? err->status : placement_pin(cfg, err);
}

void placement_pin_thread(const struct config *cfg, unsigned index, bool is_client)
{
	unsigned count = (unsigned)CPU_COUNT(&cfg->pin.cores);
	cpu_set_t own;

	if (count < cfg->threads)
		return;
	CPU_ZERO(&own);
	/* From opposite ends, as both sides may have been given the same list. */
	CPU_SET(nth_cpu(&cfg->pin.cores, is_client ? count - 1 - index : index), &own);
	sched_setaffinity(0, sizeof(own), &own);
}

/* The calling thread's CPU and its hardware siblings. */
static cpu_set_t current_core(void)
{
	struct core_list siblings;
	char path[96], text[256];
	int cpu = sched_getcpu();

	snprintf(path, sizeof(path), "/sys/devices/system/cpu/cpu%d/topology/thread_siblings_list",
		 cpu);
	if (!sysfile_text(path, "", text, sizeof(text)) || parse_core_list(text, &siblings))
		CPU_ZERO(&siblings.cores);
	CPU_SET(cpu, &siblings.cores);
	return siblings.cores;
}

int placement_core(void)
{
	cpu_set_t core = current_core();

	return nth_cpu(&core, 0);
}

void placement_step_aside(void)
{
	cpu_set_t allowed = allowed_cpus(), core = current_core(),
		  others = without(&allowed, &core);

	if (!sched_setaffinity(0, sizeof(others), &others))
		sched_setaffinity(0, sizeof(allowed), &allowed);
}

static json_t *list_of(cpu_set_t set)
{
	json_t *list = json_array();

	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, &set))
			json_array_append_new(list, json_integer(cpu));
	return list;
}

json_t *placement_cores(void)
{
	return list_of(allowed_cpus());
}

json_t *placement_pinned(const struct config *cfg)
{
	return list_of(cfg->pin.cores);
}

void placement_read_cores(json_t *list, cpu_set_t *cores)
{
	json_t *cpu;
	size_t i;

	CPU_ZERO(cores);
	/* CPU_SET passes over numbers that are out of range. */
	json_array_foreach (list, i, cpu)
		CPU_SET((size_t)json_integer_value(cpu), cores);
}
