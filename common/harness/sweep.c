#include "harness/sweep.h"

#include <math.h>
#include <string.h>

#include "harness/schedule.h"
#include "harness/stream.h"

#define STAGED_LAPS_PER_PASS 8

static int agree_on_step(struct session *s, const struct schedule *schedule,
			 const struct result *result, struct step *step)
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
	if (!schedule_allows(schedule, *step, &result->warmup, &result->measured))
		return channel_malformed(&s->channel, "pass");
	return 0;
}

static void announce(struct report *report, const struct session *s, uint64_t index,
		     struct step step)
{
	const struct config *cfg = s->cfg;
	bool one_pass =
		cfg->iterations != UNSET && cfg->samples == UNSET && cfg->duration_ns == UNSET;

	report_activity(
		report,
		&(struct activity){
			.phase = phase_name(step.phase),
			.size = s->sizes.bytes[index],
			.size_number = index + 1,
			.size_count = s->sizes.count,
			.transfer = &s->links[0].transfer,
			.first = s->links[0].transfer,
			.iterations = step.iterations * (s->style == STYLE_BATCH ? cfg->blocks : 1),
			.is_whole_phase =
				step.phase == PHASE_WARMUP ? cfg->warmup != UNSET : one_pass,
		});
}

static uint64_t transfers_per_iteration(const struct session *s)
{
	if (s->style == STYLE_BATCH)
		return s->cfg->blocks;
	if (s->cfg->alternate)
		return div_up(s->link_count, 2);
	return s->style == STYLE_PINGPONG ? 2 : s->link_count;
}

static int start_size(struct session *s, struct result *result, uint64_t size)
{
	struct link *link = &s->links[0];

	for (unsigned i = 0; i < s->link_count; i++)
		TRY(link_set_size(&s->links[i], size));
	channel_allow_for(&s->channel, size);
	*result = (struct result){ .size = size,
				   .window = stream_window(link),
				   .slots = link->slots.count,
				   .transfers_per_iteration = transfers_per_iteration(s),
				   .blocks_per_operation = link->out.per_operation,
				   .call = s->style == STYLE_REGISTRATION ? "fi_mr_regattr"
									  : link->out.call,
				   .nearest_ns = NAN,
				   .farthest_ns = NAN };
	return 0;
}

static struct course course_of(const struct session *s)
{
	const struct link *link = &s->links[0];
	uint64_t lap = max_u64(s->cfg->window, link->slots.count);

	if (s->style == STYLE_BATCH)
		return (struct course){ 1, 1, 0 };
	/* Of each pass's copies, the first and the last overlap with nothing. */
	if (link->overlaps_staging)
		return (struct course){ lap * STAGED_LAPS_PER_PASS, s->cfg->window,
					link->round_trip_ns };
	return (struct course){ lap, s->cfg->window, link->round_trip_ns };
}

/* Only the client has timed each iteration. */
static int share_percentiles(struct session *s, struct result *result,
			     const struct histogram *histogram)
{
	uint64_t theirs[QUANTILE_COUNT];

	for (size_t i = 0; s->is_client && i < QUANTILE_COUNT; i++)
		result->quantile_ns[i] = histogram_permille(histogram, quantile_permilles[i]);
	TRY(channel_trade_numbers(&s->channel, "percentiles", result->quantile_ns, theirs,
				  QUANTILE_COUNT));
	if (!s->is_client)
		memcpy(result->quantile_ns, theirs, sizeof(theirs));
	return 0;
}

int sweep_size(const struct bench *bench, struct session *s, struct report *report, uint64_t index)
{
	struct result result, discarded;
	struct histogram histogram;
	struct schedule schedule;
	struct step step;

	TRY(start_size(s, &result, s->sizes.bytes[index]));
	step = schedule_start(&schedule, s->cfg, course_of(s));
	histogram_init(&histogram);
	for (;;) {
		TRY(agree_on_step(s, &schedule, &result, &step));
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
