#include "unit.h"

#include "base/layout.h"

#define REGIONS_MOST 40

static void expect_columns(enum layout_kind kind, uint64_t blocks, uint64_t regions,
			   const char *wanted)
{
	struct layout layout = { kind, blocks, regions };

	for (uint64_t block = 0; block < blocks; block++)
		assert_int_equal('0' + layout_place(&layout, block).region, wanted[block]);
}

TEST(known_layouts)
{
	expect_columns(LAYOUT_ROUND_ROBIN, 10, 4, "0123012301");
	expect_columns(LAYOUT_BLOCK, 10, 4, "0001112233");
	expect_columns(LAYOUT_BLOCK, 2, 4, "01");
	expect_columns(LAYOUT_BLOCK, 6, 3, "001122");
}

TEST(every_block_has_a_place_of_its_own_and_regions_fill_evenly)
{
	uint64_t seed = 1;

	for (int trial = 0; trial < 2000; trial++) {
		struct layout layout = { (enum layout_kind)(trial % 2), 1 + draw_below(&seed, 150),
					 1 + draw_below(&seed, REGIONS_MOST) };
		uint64_t held[REGIONS_MOST] = { 0 }, previous = 0;

		for (uint64_t block = 0; block < layout.blocks; block++) {
			struct place place = layout_place(&layout, block);
			uint64_t any = draw_below(&seed, layout.regions);

			assert_in_range(place.region, 0, layout.regions - 1);
			assert_int_equal(layout_before(&layout, any, block), held[any]);
			assert_int_equal(place.index, held[place.region]++);
			if (layout.kind == LAYOUT_BLOCK)
				assert_in_range(place.region, previous, previous + 1);
			else
				assert_int_equal(place.region, block % layout.regions);
			previous = place.region;
		}
		for (uint64_t region = 0; region < layout.regions; region++) {
			assert_int_equal(held[region],
					 layout.blocks / layout.regions +
						 (region < layout.blocks % layout.regions));
			assert_int_equal(layout_before(&layout, region, layout.blocks),
					 held[region]);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(known_layouts),
		cmocka_unit_test(every_block_has_a_place_of_its_own_and_regions_fill_evenly),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
