/* Each pattern at each size: its passes under rank 0's clock, and its record. */
#include <inttypes.h>
#include <math.h>

#include "base/clock.h"
#include "base/text.h"
#include "cluster/job.h"
#include "harness/meter.h"
#include "harness/schedule.h"
#include "report/report.h"
#include "session/describe.h"

static json_t *describe_rank(const struct job *job)
{
	const struct config *cfg = job->cfg;
	json_t *host = describe_side(&job->session, 0);
	uint64_t bytes =
		(job->source.buffer.mapped + job->sink.buffer.mapped) * (cfg->stage ? 2 : 1);
	enum method method = cfg->device == UNSET                            ? METHOD_HOST
			     : cfg->stage                                    ? METHOD_STAGED
			     : cfg->dmabuf || job->ep.registrar.needs_dmabuf ? METHOD_DMABUF
									     : METHOD_DIRECT;

	json_object_update_new(host, json_pack("{s:I,s:I}", "buffer_bytes", (json_int_t)bytes,
					       "huge_page_bytes",
					       (json_int_t)min_u64(huge_bytes_in_use(), bytes)));
	return json_pack("[o,i,i]", host, method, method == METHOD_HOST ? 0 : (int)cfg->device);
}

static int list_hosts(struct job *job, json_t *all, json_t *hosts)
{
	struct session *s = &job->session;
	json_t *entry, *host;
	int method, kind;
	size_t rank;

	json_array_foreach (all, rank, entry) {
		if (json_unpack(entry, "[o,i,i]", &host, &method, &kind) || method < 0 ||
		    method >= METHOD_COUNT || kind < 0 || kind >= DEVICE_KIND_COUNT)
			return channel_malformed(&job->team.channels[rank - 1], "host");
		json_array_append(hosts, host);
		if (rank < SIDE_COUNT) {
			s->hosts[rank] = host;
			s->memory[rank] = (struct side_memory){ (uint64_t)method, (uint64_t)kind };
		}
	}
	return 0;
}

static int publish_run(struct job *job, struct report *report, json_t *hosts, char **argv)
{
	const struct session *s = &job->session;

	say("provider %s, domain %s, libfabric %u.%u, %u ranks, delivery proof %s",
	    s->info->fabric_attr->prov_name, s->info->domain_attr->name, FI_MAJOR(fi_version()),
	    FI_MINOR(fi_version()), job->team.size, proof_name(s->proof));
	if (s->sizes.count < job->cfg->sizes.count)
		say("%" PRIu64 " sizes are left out, as they cannot be carried",
		    job->cfg->sizes.count - s->sizes.count);
	TRY(report_start_file(report, job->err));

	json_t *record = run_record(s, argv);

	json_object_set(record, "ranks", hosts);
	return report_record(report, record, job->err);
}

static int announce_run(struct job *job, struct report *report, char **argv)
{
	json_t *all, *hosts = json_array();

	if (!team_gather(&job->team, "host", describe_rank(job), &all) && all &&
	    !list_hosts(job, all, hosts))
		publish_run(job, report, hosts, argv);
	job->session.hosts[SIDE_CLIENT] = job->session.hosts[SIDE_SERVER] = NULL;
	json_decref(all);
	json_decref(hosts);
	return job->err->status;
}

static int report_in(struct team *team, const char *type)
{
	json_t *all;
	int status = team_gather(team, type, json_true(), &all);

	json_decref(all);
	return status;
}

/*
 * The ranks share no clock, and start at different moments. Rank 0's runs from before it lets the
 * first one go until it has heard from the last, so the aggregate can only be understated.
 */
static int run_pass(struct job *job, const struct pass *pass, bool is_warmup)
{
	struct result *result = pass->result;
	struct usage *usage = &result->usage[SIDE_CLIENT];
	json_t *go = json_true();

	job->passes++;
	TRY(job->work->prepare(job, pass));

	struct usage before = usage_now();

	TRY(report_in(&job->team, "ready"));

	uint64_t start = now_ns();
	int status = team_broadcast(&job->team, "go", &go);

	json_decref(go);
	TRY(status);
	TRY(job->work->run_pass(job, pass, is_warmup));
	TRY(report_in(&job->team, "landed"));

	uint64_t ns = now_ns() - start;
	struct usage after = usage_now();

	if (!is_warmup) {
		if (result->measured.passes < PASSES_LISTED)
			result->passes[result->measured.passes] =
				(struct pass_entry){ pass->iterations, ns, NAN };
		usage->wall_ns += after.wall_ns - before.wall_ns;
		usage->cpu_ns += after.cpu_ns - before.cpu_ns;
		usage->queued_ns += after.queued_ns - before.queued_ns;
	}
	series_add(is_warmup ? &result->warmup : &result->measured, pass->iterations, ns, ns);
	return 0;
}

static int agree_on_step(struct job *job, struct step *step)
{
	json_t *message = team_leads(&job->team)
				  ? json_pack("[i,I]", step->phase, (json_int_t)step->iterations)
				  : NULL;
	int status = team_broadcast(&job->team, "pass", &message), phase = 0;
	json_int_t iterations = 0;

	json_unpack(message, "[i,I]", &phase, &iterations);
	json_decref(message);
	TRY(status);
	*step = (struct step){ (enum phase)phase, (uint64_t)iterations };
	if (phase < 0 || phase >= PHASE_COUNT || !iterations || step->iterations > ITERATIONS_MAX)
		return channel_malformed(job->team.channels, "pass");
	return 0;
}

/* The record has two sides: ranks 0 and 1. The second stands for all that waited for a core. */
static json_t *read_outcomes(json_t *all, struct result *result)
{
	struct usage *others = &result->usage[SIDE_SERVER];
	json_t *times = json_array(), *outcome;
	size_t rank;

	json_array_foreach (all, rank, outcome) {
		json_int_t wall = 0, cpu = 0, queued = 0;
		json_t *own = json_null();

		json_unpack(outcome, "[I,I,I,o]", &wall, &cpu, &queued, &own);
		json_array_append(times, own);
		if (rank == SIDE_SERVER)
			*others = (struct usage){ (uint64_t)wall, (uint64_t)cpu };
		if (rank)
			others->queued_ns = max_u64(others->queued_ns, (uint64_t)queued);
	}
	return times;
}

static int publish_result(struct job *job, struct report *report, unsigned pattern,
			  struct result *result)
{
	const struct usage *usage = &result->usage[SIDE_CLIENT];
	json_t *all;

	TRY(team_gather(&job->team, "outcome",
			json_pack("[I,I,I,o]", (json_int_t)usage->wall_ns,
				  (json_int_t)usage->cpu_ns, (json_int_t)usage->queued_ns,
				  job->work->times(job)),
			&all));
	if (!all)
		return 0;
	result->unsteady = schedule_fell_short(job->cfg, &result->measured);

	json_t *times = read_outcomes(all, result), *record = result_record(result, &job->session);

	json_object_update_new(record, json_pack("{s:s,s:i,s:[],s:n}", "pattern",
						 pattern_name(job->cfg, pattern).text, "ranks",
						 job->team.size, "pairs", "slowest"));
	job->work->annotate(job, times, record);
	json_decref(times);
	json_decref(all);
	return report_record(report, record, job->err);
}

static void show_progress(const struct job *job, struct report *report, uint64_t index,
			  struct step step)
{
	static const _Atomic uint64_t uncounted;

	report_activity(report,
			&(struct activity){ phase_name(step.phase), job->session.sizes.bytes[index],
					    index + 1, job->session.sizes.count, &uncounted });
}

static int sweep_size(struct job *job, struct report *report, unsigned pattern, uint64_t index)
{
	struct result result = { .size = job->session.sizes.bytes[index],
				 .shared_core = job->any_crowding,
				 .nearest_ns = NAN,
				 .farthest_ns = NAN },
		      discarded;
	struct schedule schedule;
	struct step step;

	TRY(job->work->start(job, pattern, &result));
	if (!result.transfers_per_iteration)
		return 0;
	team_allow_for(&job->team, mul_u64(result.size, result.window));
	step = schedule_start(&schedule, job->cfg,
			      (struct course){ result.window, result.window, job->round_trip_ns });
	for (;;) {
		TRY(agree_on_step(job, &step));
		if (team_leads(&job->team))
			show_progress(job, report, index, step);
		if (step.phase == PHASE_CHECK)
			break;
		TRY(run_pass(job, &(struct pass){ step.iterations, job->cfg->verify, &result },
			     step.phase == PHASE_WARMUP));
		step = schedule_next(&schedule, &result.warmup, &result.measured);
	}
	/* No figure is printed until this size's data is seen to arrive intact. */
	discarded = result;
	TRY(run_pass(job, &(struct pass){ step.iterations, true, &discarded }, true));
	return publish_result(job, report, pattern, &result);
}

int job_sweep(struct job *job, struct report *report, char **argv)
{
	TRY(announce_run(job, report, argv));
	for (unsigned pattern = 0; pattern < job->work->patterns; pattern++)
		for (uint64_t i = 0;
		     pattern_is_chosen(job->cfg, pattern) && i < job->session.sizes.count; i++)
			TRY(sweep_size(job, report, pattern, i));
	return 0;
}
