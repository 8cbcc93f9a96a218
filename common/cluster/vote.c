/* All the ranks settling on a provider, and each on an interface under it. */
#include <string.h>

#include "base/text.h"
#include "cluster/job.h"
#include "fabric/rank.h"
#include "session/choice.h"
#include "session/ends.h"
#include "session/probe.h"

/* The address of the control connections is known to reach rank 0. It stands unless excluded. */
static int find_home(struct job *job)
{
	struct home *home = &job->session.peer.home;
	const struct end *best = NULL;
	struct ends ends;

	for (size_t i = 0; i < job->team.channel_count; i++)
		if (!i || address_is_loopback(&home->address))
			home->address =
				address_with_port(address_of_socket(job->team.channels[i].fd), 0);
	TRY(ends_gather(&ends, job->cfg, home, job->err));
	home->required = job->cfg->local || ends.is_filtered;
	if (!end_at(&ends, &home->address)->is_excluded)
		return 0;
	for (const struct end *end = ends.items; end < ends.items + ends.count; end++) {
		const struct interface *at = &end->interface;

		if (!end->is_excluded && at->address.any.sa_family == home->address.any.sa_family &&
		    (!best || best->interface.grade.medium == MEDIUM_LOOPBACK ||
		     (at->grade.medium != MEDIUM_LOOPBACK &&
		      grade_compare(at->grade, best->interface.grade) > 0)))
			best = end;
	}
	if (!best ||
	    (best->interface.grade.medium == MEDIUM_LOOPBACK && !job->session.peer.same_host))
		return fail(job->err, STATUS_FAILED,
			    "the options allow no interface that could reach the other ranks");
	home->address = best->interface.address;
	return 0;
}

static json_t *first_objection(json_t *notes)
{
	const char *first = "", *name, *why;
	json_t *note;
	size_t rank;

	json_array_foreach (notes, rank, note) {
		if (json_unpack(note, "[s,s]", &name, &why))
			return json_sprintf("rank %zu did not say", rank);
		first = rank ? first : name;
		if (*why)
			return json_sprintf("on rank %zu: %s", rank, why);
		if (strcmp(name, first) != 0)
			return json_sprintf("it is %s on rank 0 and %s on rank %zu", first, name,
					    rank);
	}
	return json_string("");
}

/* Afterwards `why` is set on every rank or on none, in the same words. */
static int compare_notes(struct job *job, struct error *why)
{
	const struct fi_info *info = job->session.info;
	json_t *notes, *objection;

	TRY(team_gather(&job->team, "attempt",
			json_pack("[o,o]", text_json(info ? info->fabric_attr->prov_name : ""),
				  text_json(why->text)),
			&notes));
	objection = notes ? first_objection(notes) : NULL;
	json_decref(notes);

	int status = team_broadcast(&job->team, "attempt", &objection);

	*why = (struct error){ 0 };
	if (json_string_length(objection))
		error_set(why, STATUS_FAILED, "%s", json_string_value(objection));
	json_decref(objection);
	return status;
}

static int match(struct job *job, struct needs *needs, struct error *why)
{
	struct session *s = &job->session;

	TRY(provider_match(needs, &s->info, why));
	if (!provider_uses_ip(s->info) && job->cfg->interfaces[0])
		return fail(why, STATUS_FAILED, "--iface names IP interfaces, and %s uses none",
			    s->info->fabric_attr->prov_name);
	return provider_bind(needs, &s->peer.home, &s->info, why);
}

/* Rank 0 trades a message with one rank of each host. */
static int probe(struct job *job, const struct needs *needs, struct error *why)
{
	struct team *team = &job->team;

	for (size_t i = 0; i < team->channel_count; i++) {
		struct error failure = { 0 };

		if (!(team_leads(team) ? job->muster.seats[i + 1] : job->muster.own).is_scout)
			continue;
		TRY(probe_provider(&team->channels[i], needs, job->session.info, !team_leads(team),
				   &failure));
		if (failure.status)
			error_set(why, failure.status, "with %s: %.600s", team->channels[i].peer,
				  failure.text);
	}
	return compare_notes(job, why);
}

static void enter(struct job *job, const char *name, json_t *rank, bool chosen, bool unreachable,
		  const char *why)
{
	json_array_append_new(job->session.peer.providers,
			      json_pack("{s:o,s:o,s:b,s:b,s:o}", "name", text_json(name), "rank",
					rank, "chosen", chosen, "unreachable", unreachable, "why",
					text_json(why)));
}

/* Leaves the session without a provider unless this one wins. */
static int attempt(struct job *job, struct needs *needs, const struct rank *rank)
{
	struct session *s = &job->session;
	struct needs tried = *needs;
	struct error why = { 0 };

	tried.provider = memcpy(s->peer.provider, rank->name, sizeof(rank->name));
	tried.names_alternatives = false;
	match(job, &tried, &why);
	TRY(compare_notes(job, &why));

	bool matches = !why.status;

	if (matches)
		TRY(probe(job, &tried, &why));
	enter(job, rank->name, json_integer((json_int_t)rank->value), !why.status,
	      matches && why.status,
	      why.status ? why.text : "the highest rank that works everywhere");
	if (why.status) {
		fi_freeinfo(s->info);
		s->info = NULL;
	} else {
		*needs = tried;
	}
	return 0;
}

static int hold(struct job *job, struct needs *needs, json_t *present)
{
	struct ranking ranking;

	TRY(ranking_read(&ranking, job->cfg->ranks, job->err));
	ranking_extend(&ranking, present);
	for (const struct rank *rank = ranking.items; rank < ranking.items + ranking.count;
	     rank++) {
		if (!providers_include(present, rank->name))
			continue;
		if (job->session.info)
			enter(job, rank->name, json_integer((json_int_t)rank->value), false, false,
			      "a higher rank won");
		else
			TRY(attempt(job, needs, rank));
	}
	if (job->session.info)
		return 0;
	/* The need that nothing here meets is a shorter story. */
	TRY(provider_match(needs, &job->session.info, job->err));
	return fail(job->err, STATUS_UNSUPPORTED,
		    "no provider works on every rank; --explain says why each lost");
}

static int take_named(struct job *job, struct needs *needs)
{
	struct error why = { 0 };

	TRY(match(job, needs, job->err));
	TRY(compare_notes(job, &why));
	if (why.status)
		return fail(job->err, STATUS_FAILED,
			    "the ranks disagree on -p: %.600s; name a provider in full", why.text);
	enter(job, job->session.info->fabric_attr->prov_name, json_null(), true, false,
	      "-p names it");
	return 0;
}

static int choose(struct job *job, struct needs *needs)
{
	TRY(find_home(job));
	if (needs->provider)
		return take_named(job, needs);

	json_t *present = team_leads(&job->team) ? providers_present() : NULL;
	int status = team_broadcast(&job->team, "providers", &present);

	status = status ? status : hold(job, needs, present);
	json_decref(present);
	return status;
}

int job_choose_provider(struct job *job, struct needs *needs)
{
	job->session.peer.providers = json_array();

	int status = choose(job, needs);

	if (team_leads(&job->team))
		explain_providers(&job->session.peer, job->cfg);
	return status;
}
