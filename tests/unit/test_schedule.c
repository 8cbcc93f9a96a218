/* The schedule against simulated fabrics. */
#include "unit.h"

#include <math.h>

#include "base/clock.h"
#include "harness/schedule.h"

struct fabric {
	double round_trip_ns, transfer_ns, noise;
};

struct totals {
	struct series warmup, measured;
};

static void default_options(struct config *cfg)
{
	*cfg = (struct config){ .window = 64,
				.slots = 64,
				.iterations = UNSET,
				.warmup = UNSET,
				.samples = UNSET,
				.duration_ns = UNSET };
}

/* Also holds every step of the client to the server's check. */
static struct totals simulate(const struct config *cfg, struct fabric fabric, uint64_t *seed)
{
	struct totals t = { 0 };
	struct schedule schedule;

	for (struct step step = schedule_start(
		     &schedule, cfg,
		     (struct course){ cfg->slots, cfg->window, (uint64_t)fabric.round_trip_ns });
	     ; step = schedule_next(&schedule, &t.warmup, &t.measured)) {
		double ns = (fabric.round_trip_ns + (double)step.iterations * fabric.transfer_ns) *
			    (1 + fabric.noise * draw_unit(seed));

		assert_true(schedule_allows(&schedule, step, &t.warmup, &t.measured));
		assert_true(t.warmup.passes + t.measured.passes < 5000);
		if (step.phase == PHASE_CHECK)
			return t;
		series_add(step.phase == PHASE_WARMUP ? &t.warmup : &t.measured, step.iterations,
			   (uint64_t)ns, (uint64_t)ns);
	}
}

TEST(counts_that_were_asked_for_are_exact)
{
	struct config cfg;
	uint64_t seed = 1;

	for (int i = 0; i < 3000; i++) {
		struct fabric fabric = { pow(10, 2 + 5 * draw_unit(&seed)),
					 pow(10, 1 + 8 * draw_unit(&seed)), draw_unit(&seed) };

		default_options(&cfg);
		cfg.window = 1 + draw_below(&seed, 200);
		cfg.slots = 1 + draw_below(&seed, 200);
		cfg.warmup = i % 2 ? draw_below(&seed, 3) * 50 : UNSET;
		cfg.iterations = i % 3 ? UNSET : 1 + draw_below(&seed, 4000000000);
		cfg.samples = i % 5 ? UNSET : 1 + draw_below(&seed, 20);
		cfg.duration_ns = i % 5 == 1 ? NS_PER_S : UNSET;

		struct totals t = simulate(&cfg, fabric, &seed);

		if (cfg.warmup != UNSET)
			assert_int_equal(t.warmup.iterations, cfg.warmup);
		else
			assert_true(t.warmup.iterations >= cfg.slots);
		if (cfg.samples != UNSET)
			assert_int_equal(t.measured.passes, cfg.samples);
		if (cfg.iterations != UNSET)
			assert_int_equal(t.measured.iterations, t.measured.passes * cfg.iterations);
		if (cfg.duration_ns != UNSET)
			assert_true(t.measured.ns >= cfg.duration_ns);
	}
}

TEST(a_quiet_fabric_is_measured_quickly_and_a_noisy_one_gives_up)
{
	struct config cfg;
	uint64_t seed = 2;

	default_options(&cfg);

	struct totals quiet = simulate(&cfg, (struct fabric){ 1000, 50, 0.01 }, &seed);
	struct totals noisy = simulate(&cfg, (struct fabric){ 1000, 50, 3 }, &seed);

	assert_true(quiet.warmup.ns + quiet.measured.ns < 80 * NS_PER_MS);
	assert_false(schedule_fell_short(&cfg, &quiet.measured));
	assert_true(noisy.measured.ns < 300 * NS_PER_MS);
	assert_true(schedule_fell_short(&cfg, &noisy.measured));
}

TEST(the_round_trip_of_a_pass_does_not_weigh_on_the_rate)
{
	struct config cfg;
	uint64_t seed = 3;

	default_options(&cfg);
	for (uint64_t round_trip = 1000; round_trip <= 500000; round_trip *= 2) {
		struct totals t =
			simulate(&cfg, (struct fabric){ (double)round_trip, 500, 0 }, &seed);

		assert_true((double)t.measured.ns / (double)t.measured.iterations < 500 * 1.03);
	}
}

TEST(a_server_turns_down_steps_that_the_options_rule_out)
{
	struct series none = { 0 }, one = { 0 };
	struct schedule schedule;
	struct config cfg;

	default_options(&cfg);
	cfg.iterations = cfg.warmup = 10;
	schedule_start(&schedule, &cfg, (struct course){ 64, 64, 0 });
	series_add(&one, 10, 1000, 1000);
	assert_false(schedule_allows(&schedule, (struct step){ PHASE_WARMUP, 11 }, &none, &none));
	assert_false(schedule_allows(&schedule, (struct step){ PHASE_WARMUP, 10 }, &one, &none));
	assert_false(schedule_allows(&schedule, (struct step){ PHASE_MEASURE, 10 }, &none, &none));
	assert_false(schedule_allows(&schedule, (struct step){ PHASE_MEASURE, 0 }, &one, &none));
	assert_false(schedule_allows(&schedule, (struct step){ PHASE_MEASURE, 10 }, &one, &one));
	assert_false(schedule_allows(&schedule, (struct step){ PHASE_CHECK, 64 }, &one, &none));
	assert_false(schedule_allows(&schedule, (struct step){ PHASE_COUNT, 64 }, &one, &one));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(counts_that_were_asked_for_are_exact),
		cmocka_unit_test(a_quiet_fabric_is_measured_quickly_and_a_noisy_one_gives_up),
		cmocka_unit_test(the_round_trip_of_a_pass_does_not_weigh_on_the_rate),
		cmocka_unit_test(a_server_turns_down_steps_that_the_options_rule_out),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
