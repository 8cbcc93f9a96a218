#include "harness/sweep.h"

#include <math.h>
#include <string.h>

#include "harness/schedule.h"

static int agree_on_step(struct session *s, const struct result *result, struct step *step)
{
	json_int_t iterations;
	int phase;

	if (s->is_client)
		return channel_send(&s->channel, "pass",
				    json_pack("{s:i,s:I}", "phase", step->phase, "iterations",
					      (json_int_t)step->iterations));
	TRY(channel_unpack(&s->channel, "pass", "{s:i,s:I}", "phase", &phase, "iterations",
			   &iterations));
	*step = (struct step){ (enum phase)phase, (uint64_t)iterations };
	if (!schedule_allows(s->cfg, *step, &result->warmup, &result->measured))
		return channel_malformed(&s->channel, "pass");
	return 0;
}

static void announce(struct report *report, const struct session *s, uint64_t index,
		     struct step step)
{
	static const char *const phases[PHASE_COUNT] = { "warming up", "measuring", "checking" };
	const struct config *cfg = s->cfg;
	bool one_pass =
		cfg->iterations != UNSET && cfg->samples == UNSET && cfg->duration_ns == UNSET;

	report_activity(report,
			&(struct activity){
				.phase = phases[step.phase],
				.size = s->sizes.bytes[index],
				.size_number = index + 1,
				.size_count = s->sizes.count,
				.transfer = &s->links[0].transfer,
				.first = s->links[0].transfer,
				.iterations = step.iterations,
				.is_whole_phase = step.phase == PHASE_WARMUP ? cfg->warmup != UNSET
									     : one_pass,
			});
}

static void start_size(struct session *s, struct result *result, uint64_t size)
{
	for (unsigned i = 0; i < s->link_count; i++)
		link_set_size(&s->links[i], size);
	channel_allow_for(&s->channel, size);
	*result = (struct result){
		.size = size,
		.transfers_per_iteration = s->style == STYLE_PINGPONG ? 2 : s->link_count,
		.call = s->style == STYLE_REGISTRATION ? "fi_mr_regattr" : s->links[0].out.call,
		.nearest_ns = NAN,
		.farthest_ns = NAN
	};
}

/* Only the client has timed each iteration. */
static int share_percentiles(struct session *s, struct result *result,
			     const struct histogram *histogram)
{
	uint64_t theirs[PERCENTILE_COUNT];

	for (size_t i = 0; s->is_client && i < PERCENTILE_COUNT; i++)
		result->percentile_ns[i] = histogram_permille(histogram, percentiles[i].permille);
	TRY(channel_trade_numbers(&s->channel, "percentiles", result->percentile_ns, theirs,
				  PERCENTILE_COUNT));
	if (!s->is_client)
		memcpy(result->percentile_ns, theirs, sizeof(theirs));
	return 0;
}

static int measure_size(const struct bench *bench, struct session *s, struct report *report,
			uint64_t index)
{
	struct result result, discarded;
	struct histogram histogram;
	struct schedule schedule;
	struct step step = schedule_start(&schedule, s->cfg, s->links[0].round_trip_ns);

	start_size(s, &result, s->sizes.bytes[index]);
	histogram_init(&histogram);
	for (;;) {
		TRY(agree_on_step(s, &result, &step));
		announce(report, s, index, step);
		if (step.phase == PHASE_CHECK)
			break;
		TRY(bench->run_pass(
			s, &(struct pass){ step.iterations, s->cfg->verify, &result, &histogram },
			step.phase == PHASE_WARMUP));
		if (s->is_client)
			step = schedule_next(&schedule, &result.warmup, &result.measured);
	}
	/* No figure is printed until this size's data is seen to arrive intact. */
	discarded = result;
	TRY(bench->run_pass(s, &(struct pass){ step.iterations, true, &discarded }, true));
	if (s->style != STYLE_STREAM)
		TRY(share_percentiles(s, &result, &histogram));
	result.unsteady = schedule_fell_short(s->cfg, &result.measured);
	return report_result(report, s, &result);
}

int sweep(const struct bench *bench, struct session *s, struct report *report)
{
	for (uint64_t i = 0; i < s->sizes.count; i++)
		TRY(measure_size(bench, s, report, i));
	return 0;
}
