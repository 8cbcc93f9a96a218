#include "unit.h"

#include <math.h>

#include "base/stats.h"

static double draw_normal(uint64_t *seed)
{
	double radius = sqrt(-2 * log(draw_unit(seed)));

	return radius * cos(2 * M_PI * draw_unit(seed));
}

static void add(struct series *series, uint64_t iterations, uint64_t ns)
{
	series_add(series, iterations, ns, ns);
}

TEST(equal_passes_give_the_textbook_interval)
{
	struct series series = { 0 };

	add(&series, 10, 900);
	assert_true(isnan(series_ci95_pct(&series)));
	add(&series, 10, 1000);
	add(&series, 10, 1100);
	/* A mean of 1000 and a deviation of 100, at two degrees of freedom. */
	assert_float_equal(series_ci95_pct(&series), 4.303 * 10 / sqrt(3), 1e-4);
}

TEST(the_interval_covers_the_truth_19_times_in_20)
{
	uint64_t seed = 1;

	for (int passes = 3; passes <= 48; passes *= 2) {
		int covered = 0;

		for (int trial = 0; trial < 4000; trial++) {
			struct series s = { 0 };

			for (int i = 0; i < passes; i++) {
				uint64_t n = 900 + draw_below(&seed, 200);

				add(&s, n,
				    (uint64_t)((double)n * (1000 + 50 * draw_normal(&seed))));
			}

			double pace = (double)s.ns / (double)s.iterations;

			covered += fabs(pace - 1000) <= pace * series_ci95_pct(&s) / 100;
		}
		assert_in_range(covered, 3740, 3860);
	}
}

TEST(huge_steady_passes_have_no_spread)
{
	struct series series = { 0 };

	for (int i = 0; i < 1000; i++)
		add(&series, 3000000000, 3000000000 * 37);
	assert_int_equal(series.iterations, 3000000000000);
	assert_true(series_ci95_pct(&series) < 1e-9);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(equal_passes_give_the_textbook_interval),
		cmocka_unit_test(the_interval_covers_the_truth_19_times_in_20),
		cmocka_unit_test(huge_steady_passes_have_no_spread),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
