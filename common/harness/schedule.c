#include "harness/schedule.h"

#include <math.h>

#include "base/arith.h"
#include "base/clock.h"

/* Short enough for many samples, but long enough to dwarf the round trip that ends a pass. */
#define PASS_NS (4 * NS_PER_MS)
#define OVERHEADS_PER_PASS 100
#define PASSES_PER_DURATION 50

#define WARMUP_LIMIT_NS (60 * NS_PER_MS)

/* A pass that is not this much faster than the one before shows that the rate has settled. */
#define SETTLED_GAIN 1.03

#define STEADY_PCT 2.0
#define STEADY_PASSES 10
#define SAMPLING_LIMIT_NS (200 * NS_PER_MS)
#define FEWEST_PASSES 3

static uint64_t pass_ns_for(const struct config *cfg, uint64_t overhead_ns)
{
	uint64_t shortest = max_u64(PASS_NS, mul_u64(OVERHEADS_PER_PASS, overhead_ns));

	if (cfg->duration_ns == UNSET)
		return min_u64(shortest, NS_PER_S);
	return min_u64(
		cfg->duration_ns / FEWEST_PASSES,
		max_u64(shortest, min_u64(cfg->duration_ns / PASSES_PER_DURATION, NS_PER_S)));
}

/* Whole laps that take about `ns`. A pace from a short pass is trusted only so far. */
static uint64_t iterations_for(uint64_t lap, uint64_t ns, double pace, uint64_t sample)
{
	double wanted = fmin(fmin((double)ns / pace, 32.0 * (double)sample), ITERATIONS_MAX / 2.0);

	return round_up(max_u64((uint64_t)wanted, 1), lap);
}

static bool is_steady(const struct series *measured)
{
	return series_ci95_pct(measured) <= STEADY_PCT;
}

static bool samples_until_steady(const struct config *cfg)
{
	return cfg->iterations == UNSET && cfg->samples == UNSET && cfg->duration_ns == UNSET;
}

static bool measured_enough(const struct config *cfg, const struct series *measured)
{
	if (cfg->duration_ns != UNSET)
		return measured->elapsed_ns >= cfg->duration_ns;
	if (!samples_until_steady(cfg))
		return measured->passes >= (cfg->samples == UNSET ? 1 : cfg->samples);
	if (measured->elapsed_ns >= SAMPLING_LIMIT_NS)
		return measured->passes >= FEWEST_PASSES;
	return measured->passes >= STEADY_PASSES && is_steady(measured);
}

static struct step take(struct schedule *schedule, enum phase phase, uint64_t iterations,
			const struct series *totals)
{
	if (phase == PHASE_MEASURE && schedule->cfg->iterations != UNSET)
		iterations = schedule->cfg->iterations;
	schedule->before = *totals;
	return schedule->step = (struct step){ phase, iterations };
}

struct step schedule_start(struct schedule *schedule, const struct config *cfg,
			   struct course course)
{
	*schedule = (struct schedule){ .cfg = cfg,
				       .course = course,
				       .pass_ns = pass_ns_for(cfg, course.overhead_ns),
				       .last_pace = INFINITY };
	return take(schedule, cfg->warmup ? PHASE_WARMUP : PHASE_MEASURE,
		    cfg->warmup && cfg->warmup != UNSET ? cfg->warmup : course.lap,
		    &(struct series){ 0 });
}

struct step schedule_next(struct schedule *schedule, const struct series *warmup,
			  const struct series *measured)
{
	const struct config *cfg = schedule->cfg;
	bool warming = schedule->step.phase == PHASE_WARMUP;
	uint64_t count = schedule->step.iterations;
	uint64_t ns = (warming ? warmup : measured)->elapsed_ns - schedule->before.elapsed_ns;
	double pace = (double)ns / (double)count;
	uint64_t fitting = iterations_for(schedule->course.lap, schedule->pass_ns, pace, count);
	bool is_short = ns < schedule->pass_ns / 2;

	if (!warming && measured_enough(cfg, measured))
		return take(schedule, PHASE_CHECK, schedule->course.check, measured);
	/* Passes keep their length, unless the warm-up was too brief to find it. */
	if (!warming)
		return take(schedule, PHASE_MEASURE, is_short ? fitting : count, measured);

	bool settled = !is_short && pace * SETTLED_GAIN >= schedule->last_pace;

	schedule->last_pace = pace;
	if (cfg->warmup != UNSET || settled || warmup->elapsed_ns >= WARMUP_LIMIT_NS)
		return take(schedule, PHASE_MEASURE, fitting, measured);
	return take(schedule, PHASE_WARMUP, fitting, warmup);
}

bool schedule_allows(const struct schedule *schedule, struct step step, const struct series *warmup,
		     const struct series *measured)
{
	const struct config *cfg = schedule->cfg;
	bool warmed = cfg->warmup == UNSET ? warmup->passes > 0 : warmup->iterations == cfg->warmup;

	if (!step.iterations || step.iterations > ITERATIONS_MAX)
		return false;
	switch (step.phase) {
	case PHASE_WARMUP:
		return !measured->passes &&
		       (cfg->warmup == UNSET ? warmup->elapsed_ns < WARMUP_LIMIT_NS
					     : !warmed && step.iterations == cfg->warmup);
	case PHASE_MEASURE:
		return warmed && (cfg->iterations == UNSET || step.iterations == cfg->iterations) &&
		       (samples_until_steady(cfg) || !measured_enough(cfg, measured));
	case PHASE_CHECK:
		/* Two hosts may round an interval differently, so steadiness is the client's call.
		 */
		return step.iterations == schedule->course.check &&
		       (samples_until_steady(cfg) ? measured->passes >= FEWEST_PASSES
						  : measured_enough(cfg, measured));
	default:
		return false;
	}
}

bool schedule_fell_short(const struct config *cfg, const struct series *measured)
{
	return samples_until_steady(cfg) && !is_steady(measured);
}
