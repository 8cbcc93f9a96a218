#include "unit.h"

#include <math.h>
#include <stdlib.h>

#include "base/arith.h"
#include "base/histogram.h"

#define MOST 3000

static int ascending(const void *a, const void *b)
{
	return (*(const uint64_t *)a > *(const uint64_t *)b) -
	       (*(const uint64_t *)a < *(const uint64_t *)b);
}

TEST(percentiles_agree_with_sorting)
{
	static const unsigned permilles[] = { 0, 500, 990, 999, 1000 };
	struct histogram histogram;
	uint64_t seed = 1, values[MOST];

	for (int trial = 0; trial < 300; trial++) {
		size_t count = 1 + draw_below(&seed, trial % 2 ? MOST : 5);
		uint64_t scale = draw_below(&seed, 60);

		histogram_init(&histogram);
		for (size_t i = 0; i < count; i++) {
			values[i] = draw(&seed) >> (scale + draw_below(&seed, 4));
			histogram_add(&histogram, values[i]);
		}
		qsort(values, count, sizeof(*values), ascending);
		for (size_t i = 0; i < LENGTH(permilles); i++) {
			double exact =
				(double)values[max_u64(div_up(count * permilles[i], 1000), 1) - 1];

			assert_true(fabs((double)histogram_permille(&histogram, permilles[i]) -
					 exact) <= exact * 0.004);
		}
		assert_int_equal(histogram_permille(&histogram, 0), values[0]);
		assert_int_equal(histogram_permille(&histogram, 1000), values[count - 1]);
	}
}

TEST(one_slow_value_in_a_thousand_shows_only_at_the_top)
{
	struct histogram histogram;

	histogram_init(&histogram);
	for (int i = 0; i < 1000000; i++)
		histogram_add(&histogram, i % 1000 ? 200 : 5000000);
	assert_int_equal(histogram_permille(&histogram, 999), 200);
	histogram_add(&histogram, 5000000);
	assert_in_range(histogram_permille(&histogram, 999), 4980000, 5000000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(percentiles_agree_with_sorting),
		cmocka_unit_test(one_slow_value_in_a_thousand_shows_only_at_the_top),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
