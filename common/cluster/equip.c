/* From a mustered team to endpoints and buffers that are ready for the first pattern. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "cluster/job.h"
#include "fabric/rank.h"
#include "memory/budget.h"
#include "session/placement.h"

#define ROUND_TRIPS 3

/* Finds out what holds for the whole job. */
static int survey(struct job *job, struct needs *needs)
{
	struct team *team = &job->team;
	const struct config *cfg = job->cfg;
	enum {
		HOST,
		CROWDED,
		STAGED,
		DIRECT,
		FACTS
	};
	uint64_t ours[FACTS] = { job->muster.own.host, job->muster.own.is_crowded, cfg->stage,
				 cfg->device != UNSET && !cfg->stage },
		 shares = true;
	struct range all[FACTS], sharing;

	TRY(team_ranges(team, "survey", ours, all, FACTS));
	job->session.peer.same_host = !all[HOST].most;
	job->any_crowding = all[CROWDED].most;
	job->any_staging = all[STAGED].most;
	for (size_t i = 0; !all[HOST].most && i < team->channel_count; i++) {
		struct neighbour neighbour = { 0 };
		int status = neighbour_open(&neighbour, &team->channels[i], !team_leads(team));

		shares &= neighbour.line != NULL;
		neighbour_close(&neighbour);
		TRY(status);
	}
	TRY(team_ranges(team, "survey", &shares, &sharing, 1));
	*needs = (struct needs){ .cfg = cfg,
				 .provider = cfg->provider[0] ? cfg->provider : NULL,
				 .names_alternatives = true,
				 .largest = sizes_largest(&cfg->sizes),
				 .direct = all[DIRECT].most,
				 .remote_peer = all[HOST].most || !sharing.least };
	return 0;
}

static int fit_sizes(struct job *job, uint64_t own_limit)
{
	const struct size_list *asked = &job->cfg->sizes;
	struct size_list *sizes = &job->session.sizes;
	struct range limit;

	TRY(team_ranges(&job->team, "limits", &own_limit, &limit, 1));
	sizes->count = 0;
	for (const uint64_t *size = asked->bytes; size < asked->bytes + asked->count; size++) {
		if (*size % job->work->element && !asked->is_preset)
			return fail(job->err, STATUS_FAILED,
				    "-S %" PRIu64 ": not a whole number of elements, of %" PRIu64
				    " bytes each",
				    *size, job->work->element);
		if (*size > limit.least && (!asked->is_preset || !sizes->count))
			return fail(job->err, STATUS_UNSUPPORTED,
				    "-S %" PRIu64 ": provider %s carries at most %" PRIu64
				    " bytes at once",
				    *size, job->session.info->fabric_attr->prov_name, limit.least);
		if (*size <= limit.least && *size % job->work->element == 0)
			sizes->bytes[sizes->count++] = *size;
	}
	return 0;
}

/* The ranks of a host take the cores in turn, as the threads of one process would. */
static int pin(struct job *job)
{
	struct config *cfg = job->cfg;
	cpu_set_t none;

	CPU_ZERO(&none);
	cfg->threads = job->muster.own.neighbours;

	int status = cfg->pin.is_auto
			     ? placement_auto(cfg, job->session.info,
					      device_for(&job->session.devices, 0), &none, job->err)
			     : 0;

	placement_pin_thread(cfg, job->muster.own.index, false);
	cfg->threads = 1;
	return status;
}

static struct buffer_plan buffer_plan(const struct job *job)
{
	return (struct buffer_plan){ device_for(&job->session.devices, 0), job->cfg->stage,
				     job->cfg->huge_pages == SWITCH_ON };
}

static int check_memory(struct job *job, const struct outfit *outfit)
{
	struct buffer_plan plan = buffer_plan(job);
	uint64_t ours = add_u64(buffer_host_bytes(&plan, outfit->source_bytes),
				buffer_host_bytes(&plan, outfit->sink_bytes));
	uint64_t *needed = must(calloc(job->team.size, sizeof(*needed)));
	json_t *all, *entry;
	size_t rank;

	team_gather(&job->team, "memory",
		    json_pack("[I,I]", (json_int_t)min_u64(ours, INT64_MAX),
			      (json_int_t)min_u64(memory_available(), INT64_MAX)),
		    &all);
	json_array_foreach (all, rank, entry) {
		uint64_t *sum = &needed[job->muster.seats[rank].host];

		*sum = add_u64(*sum, (uint64_t)json_integer_value(json_array_get(entry, 0)));
	}
	json_array_foreach (all, rank, entry) {
		uint64_t available = (uint64_t)json_integer_value(json_array_get(entry, 1));

		if (needed[rank] > available)
			error_set(job->err, ENOMEM,
				  "the ranks on the host of rank %zu need %" PRIu64
				  " bytes of memory, but %" PRIu64 " are available; lower -S%s",
				  rank, needed[rank], available,
				  outfit->is_collective ? "" : " or -W");
	}
	team_allow_for(&job->team, needed[0] / 64);
	free(needed);
	json_decref(all);
	TRY(job->err->status);
	return team_barrier(&job->team, "memory");
}

static int keep_going(void *context)
{
	return endpoint_poll(context);
}

/* In the order of the ranks, which collectives rely on. */
static int insert_all(struct job *job, json_t *names, bool with_own)
{
	struct name name;

	job->addresses = must(calloc(job->team.size, sizeof(*job->addresses)));
	for (unsigned rank = 0; rank < job->team.size; rank++) {
		if (!name_read(&name, json_array_get(names, rank)))
			return channel_malformed(job->team.channels, "names");
		if (with_own || rank != job->team.rank)
			TRY(endpoint_insert(&job->ep, &name, &job->addresses[rank]));
		channel_note_progress(job->ep.channel);
	}
	return 0;
}

static int open_endpoint(struct job *job, const struct outfit *outfit)
{
	struct team *team = &job->team;
	struct name name;
	json_t *names;

	TRY(endpoint_open_unjoined(
		&job->ep,
		&(struct endpoint_plan){ job->cfg, job->session.info, team->channels, job->err,
					 .sends = outfit->operations,
					 .receives = outfit->operations, .addresses = team->size,
					 .has_events = outfit->is_collective },
		&name));
	if (job->muster.own.is_crowded)
		job->ep.wait = WAIT_YIELD;

	int status = team_share(team, "names", name_json(&name), &names);

	status = status ? status : insert_all(job, names, outfit->is_collective);
	json_decref(names);
	team_idle(team, keep_going, &job->ep, job->muster.own.is_crowded);
	return status;
}

static int open_region(struct job *job, struct region *region, uint64_t bytes, uint64_t access)
{
	struct buffer_plan plan = buffer_plan(job);

	TRY(buffer_alloc(&region->buffer, &plan, max_u64(bytes, 1), job->err));
	channel_note_progress(job->ep.channel);
	return region_register(region, &job->ep.registrar, access);
}

static int time_round_trip(struct job *job)
{
	job->round_trip_ns = UINT64_MAX;
	TRY(team_barrier(&job->team, "trip"));
	for (int trip = 0; trip < ROUND_TRIPS; trip++) {
		uint64_t start = now_ns();

		TRY(team_barrier(&job->team, "trip"));
		job->round_trip_ns = min_u64(job->round_trip_ns, now_ns() - start);
	}
	return 0;
}

int job_equip(struct job *job)
{
	struct session *s = &job->session;
	struct outfit outfit = { 0 };
	struct needs needs;

	job->cfg->own[OWN_RANKS].number = job->team.size;
	team_idle(&job->team, NULL, NULL, job->muster.own.is_crowded);
	TRY(config_complete(job->cfg, job->err));
	TRY(providers_check_names(job->cfg, job->err));
	TRY(devices_open(&s->devices, job->cfg, job->err));
	TRY(survey(job, &needs));
	job->work->ask(job, &needs);
	TRY(job_choose_provider(job, &needs));
	TRY(pin(job));
	TRY(fit_sizes(job, s->info->ep_attr->max_msg_size));
	TRY(job->work->plan(job, &needs, &outfit));
	TRY(check_memory(job, &outfit));
	TRY(open_endpoint(job, &outfit));
	TRY(fit_sizes(job, job->ep.size_limit));
	TRY(open_region(job, &job->source, outfit.source_bytes, outfit.source_access));
	TRY(open_region(job, &job->sink, outfit.sink_bytes, outfit.sink_access));
	TRY(devices_enter(&s->devices, job->err));
	TRY(job->work->open(job));
	TRY(time_round_trip(job));
	endpoint_unlink(&job->ep);
	return 0;
}

void job_close(struct job *job)
{
	struct session *s = &job->session;

	team_part(&job->team);
	if (job->state)
		job->work->close(job);
	if (!regions_close_first(&job->ep.registrar))
		endpoint_stop(&job->ep);
	region_unregister(&job->source);
	region_unregister(&job->sink);
	endpoint_close(&job->ep);
	region_free(&job->source);
	region_free(&job->sink);
	devices_close(&s->devices);
	team_close(&job->team);
	peer_free(&s->peer);
	fi_freeinfo(s->info);
	free(job->state);
	free(job->addresses);
	free(job->muster.seats);
}

int job_put_out(struct job *job, const struct region *region, size_t at, size_t size,
		bool is_filled)
{
	if (is_filled)
		TRY(buffer_move(&region->buffer, MOVE_PUSH, at, size, job->err));
	return buffer_move(&region->buffer, MOVE_STAGE_OUT, at, size, job->err);
}

int job_take_in(struct job *job, const struct region *region, size_t at, size_t size, bool to_check)
{
	TRY(buffer_settle(&region->buffer, job->err));
	TRY(buffer_move(&region->buffer, MOVE_STAGE_IN, at, size, job->err));
	return to_check ? buffer_move(&region->buffer, MOVE_PULL, at, size, job->err) : 0;
}
