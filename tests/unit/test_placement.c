/* --pin-core auto on a described machine: two packages of four cores, each with two CPUs. */
#include "unit.h"

#include "config/lists.h"
#include "session/placement.h"

static cpu_set_t cpus(const char *list)
{
	struct core_list parsed = { 0 };
	char text[32];

	snprintf(text, sizeof(text), "%s", list);
	assert_true(!*text || !parse_core_list(text, &parsed));
	return parsed.cores;
}

static void expect(const char *near, const char *allowed, const char *taken, uint64_t count,
		   const char *wanted)
{
	cpu_set_t may = cpus(allowed), used = cpus(taken), right = cpus(wanted);
	hwloc_bitmap_t nearby = hwloc_bitmap_alloc();
	hwloc_topology_t topology;

	assert_int_equal(hwloc_topology_init(&topology), 0);
	assert_int_equal(hwloc_topology_set_synthetic(topology, "pack:2 core:4 pu:2"), 0);
	assert_int_equal(hwloc_topology_load(topology), 0);
	hwloc_bitmap_list_sscanf(nearby, near);

	cpu_set_t chosen = placement_choose(topology, *near ? nearby : NULL, &may, &used, count);

	assert_true(CPU_EQUAL(&chosen, &right));
	hwloc_bitmap_free(nearby);
	hwloc_topology_destroy(topology);
}

TEST(a_core_near_the_device_comes_first)
{
	expect("", "0-15", "", 1, "14");
	expect("0-7", "0-15", "", 1, "6");
}

TEST(the_peers_core_is_avoided_with_its_sibling)
{
	expect("0-7", "0-15", "7", 1, "4");
	expect("0-7", "6-9", "6", 1, "8");
}

TEST(the_inherited_affinity_is_kept)
{
	expect("0-7", "9,11", "", 1, "11");
	expect("0-7", "3", "3", 2, "3");
}

TEST(threads_get_distinct_cores_and_spill_over)
{
	expect("0-7", "0-15", "6", 4, "0,2,4,14");
}

/* clang-format off */
#define SETS(cpus) "cpuset=\"" cpus "\" complete_cpuset=\"" cpus "\" nodeset=\"0x1\" complete_nodeset=\"0x1\""
#define PACKAGE(number, cpus, bus, inside) \
	"<object type=\"Package\" os_index=\"" number "\" " SETS(cpus) ">" \
	"<object type=\"PU\" os_index=\"" number "\" " SETS(cpus) "/>" \
	"<object type=\"PCIDev\" pci_busid=\"0000:" bus ":00.0\" " \
	"pci_type=\"0302 [10de:0000] [0000:0000] 00\">" inside "</object></object>"

/* CPU 0 has a NIC beside it, and CPU 1 a GPU. */
static const char two_sockets[] =
	"<topology version=\"2.0\"><object type=\"Machine\" os_index=\"0\" " SETS("0x3")
	" allowed_cpuset=\"0x3\" allowed_nodeset=\"0x1\">"
	"<object type=\"NUMANode\" os_index=\"0\" " SETS("0x3") "/>"
	PACKAGE("0", "0x1", "17", "<object type=\"OSDev\" name=\"ib0\" osdev_type=\"2\"/>")
	PACKAGE("1", "0x2", "b1", "") "</object></topology>";
/* clang-format on */

static int cpu_near(char *domain, const struct device *device)
{
	struct fi_info info = { .domain_attr = &(struct fi_domain_attr){ .name = domain } };
	hwloc_topology_t topology;

	assert_int_equal(hwloc_topology_init(&topology), 0);
	hwloc_topology_set_io_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
	assert_int_equal(hwloc_topology_set_xmlbuffer(topology, two_sockets, sizeof(two_sockets)),
			 0);
	assert_int_equal(hwloc_topology_load(topology), 0);

	hwloc_const_cpuset_t near = placement_near(topology, &info, device);
	int cpu = near ? hwloc_bitmap_last(near) : -1;

	hwloc_topology_destroy(topology);
	return cpu;
}

TEST(the_nic_decides_and_without_one_the_gpu)
{
	const struct device gpu = { .pci_address = "0000:B1:00.0" };

	assert_int_equal(cpu_near("ib0", NULL), 0);
	assert_int_equal(cpu_near("ib0", &gpu), 0);
	assert_int_equal(cpu_near("shm", &gpu), 1);
	assert_int_equal(cpu_near("shm", NULL), -1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_core_near_the_device_comes_first),
		cmocka_unit_test(the_peers_core_is_avoided_with_its_sibling),
		cmocka_unit_test(the_inherited_affinity_is_kept),
		cmocka_unit_test(threads_get_distinct_cores_and_spill_over),
		cmocka_unit_test(the_nic_decides_and_without_one_the_gpu),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
