/* The ranking of interfaces, on described hosts. */
#include "unit.h"

#include <net/if_arp.h>
#include <stdio.h>

#include "base/arith.h"
#include "session/path.h"

struct described {
	const char *name;
	const char *driver;
	unsigned link_type;
	uint32_t mbit_per_s;
};

/* Best first. The names mislead on purpose. */
static const struct described host[] = {
	{ "eth7", "ib_ipoib", ARPHRD_INFINIBAND, 200000 },
	{ "ib1", "ib_ipoib", ARPHRD_INFINIBAND, 56000 },
	{ "hsn0", "cxi_eth", ARPHRD_ETHER, 200000 },
	{ "roce0", "mlx5_core", ARPHRD_ETHER, 400000 },
	{ "ens2", "ice", ARPHRD_ETHER, 25000 },
	{ "ens10", "ice", ARPHRD_ETHER, 25000 },
	{ "ib0", "igb", ARPHRD_ETHER, 1000 },
	{ "virt0", "virtio_net", ARPHRD_ETHER, 0 },
	{ "tap0", "tun", ARPHRD_ETHER, 0 },
	{ "wg0", "wireguard", ARPHRD_NONE, 0 },
};

static struct end end_of(const struct described *d)
{
	struct end end = { { .grade = { medium_of(d->link_type, d->driver), d->mbit_per_s } } };

	snprintf(end.interface.name, sizeof(end.interface.name), "%s", d->name);
	return end;
}

TEST(order_is_that_of_the_kernels_facts)
{
	struct end ends[LENGTH(host)];
	struct path paths[LENGTH(host)];
	uint64_t seed = 6;

	for (size_t i = 0; i < LENGTH(host); i++) {
		ends[i] = end_of(&host[i]);
		paths[i] = (struct path){ &ends[i], &ends[i], ends[i].interface.grade };
	}
	for (int round = 0; round < 200; round++) {
		for (size_t i = 1; i < LENGTH(host); i++) {
			size_t other = draw_below(&seed, i + 1);
			struct path kept = paths[i];

			paths[i] = paths[other];
			paths[other] = kept;
		}
		paths_sort(paths, LENGTH(paths));
		for (size_t i = 0; i < LENGTH(host); i++)
			assert_string_equal(paths[i].server->interface.name, host[i].name);
	}
}

TEST(the_control_path_wins_only_among_equals)
{
	struct end fast = end_of(&host[3]), first = end_of(&host[4]), typed = end_of(&host[5]);
	struct path paths[] = { { &first, &first, first.interface.grade },
				{ &typed, &typed, typed.interface.grade, .carries_control = true },
				{ &fast, &fast, fast.interface.grade } };

	paths_sort(paths, LENGTH(paths));
	assert_ptr_equal(paths[0].server, &fast);
	assert_ptr_equal(paths[1].server, &typed);
}

TEST(a_path_is_no_better_than_either_end)
{
	for (size_t i = 0; i < LENGTH(host) * LENGTH(host); i++) {
		struct grade one = end_of(&host[i / LENGTH(host)]).interface.grade;
		struct grade other = end_of(&host[i % LENGTH(host)]).interface.grade;

		assert_true(grade_compare(grade_of_path(one, other), one) <= 0);
		assert_true(grade_compare(grade_of_path(one, other), other) <= 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(order_is_that_of_the_kernels_facts),
		cmocka_unit_test(the_control_path_wins_only_among_equals),
		cmocka_unit_test(a_path_is_no_better_than_either_end),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
