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

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_core_near_the_device_comes_first),
		cmocka_unit_test(the_peers_core_is_avoided_with_its_sibling),
		cmocka_unit_test(the_inherited_affinity_is_kept),
		cmocka_unit_test(threads_get_distinct_cores_and_spill_over),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
