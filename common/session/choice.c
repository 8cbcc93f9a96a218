#include "session/choice.h"

#include <string.h>

#include "base/text.h"
#include "fabric/rank.h"
#include "session/path.h"
#include "session/probe.h"
#include "session/sharing.h"

struct contest {
	struct channel *ch;
	struct peer *peer;
	json_t *ours, *theirs; /* the names of the providers present */
	json_t *tried;         /* resolved names */
	bool any_matched;
};

struct attempt {
	struct needs needs;
	struct fi_info *info;
	struct error why; /* it lost */
	bool is_unreachable;
};

static void enter(struct peer *peer, const char *name, json_t *rank, const struct attempt *a,
		  const char *why)
{
	json_array_append_new(peer->providers,
			      json_pack("{s:o,s:o,s:b,s:b,s:o}", "name", text_json(name), "rank",
					rank, "chosen", a && !a->why.status, "unreachable",
					a && a->is_unreachable, "why", text_json(why)));
}

static int refuse_interfaces(const struct config *cfg, const struct fi_info *info,
			     struct error *err)
{
	if (provider_uses_ip(info) || !cfg->interfaces[0])
		return 0;
	return fail(err, STATUS_FAILED, "--iface names IP interfaces, and %s uses none",
		    info->fabric_attr->prov_name);
}

/* As when verbs is offered loopback, or -d names an RDMA device: it then took its own address. */
static void retract_unused_path(struct peer *peer, const struct needs *needs)
{
	json_t *path;
	size_t i;

	json_array_foreach (peer->paths, i, path)
		if (!needs->source.any.sa_family && json_is_true(json_object_get(path, "chosen")))
			json_object_update_new(path, json_pack("{s:b,s:s}", "chosen", false, "why",
							       "the provider does not use it"));
}

static int take_named(struct channel *ch, struct needs *needs, struct peer *peer,
		      struct fi_info **info)
{
	TRY(provider_match(needs, info, ch->err));
	TRY(refuse_interfaces(needs->cfg, *info, ch->err));

	uint64_t ours[] = { provider_uses_ip(*info), provider_is_shm(*info) }, theirs[2] = { 0 };

	if (!peer->paths && !peer->is_absent)
		TRY(channel_trade_numbers(ch, "kind", ours, theirs, 2));
	if (ours[0] && theirs[0])
		TRY(path_choose(ch, needs->cfg, peer));
	if (ours[1] && theirs[1])
		TRY(sharing_check(ch, needs->cfg, peer, ch->err));
	TRY(ch->err->status);
	TRY(provider_bind(needs, &peer->home, info, ch->err));
	enter(peer, (*info)->fabric_attr->prov_name, json_null(), &(struct attempt){ 0 },
	      "-p names it");
	return 0;
}

/* Afterwards the attempt has failed on both sides or on neither, in the same words. */
static int compare_notes(struct contest *c, struct attempt *a)
{
	const char *name = a->info ? a->info->fabric_attr->prov_name : "", *their_name, *theirs;
	bool is_client = c->peer->is_client;
	struct error ours = a->why;
	json_t *reply;

	TRY(channel_exchange(
		c->ch, "attempt",
		json_pack("{s:o,s:o}", "name", text_json(name), "why", text_json(ours.text)),
		&reply));
	a->why = (struct error){ 0 };
	if (json_unpack(reply, "{s:s,s:s}", "name", &their_name, "why", &theirs))
		channel_malformed(c->ch, "attempt");
	else if (ours.status && !strcmp(ours.text, theirs))
		a->why = ours;
	else if (*(is_client ? theirs : ours.text))
		error_set(&a->why, STATUS_FAILED, "on the server: %.600s",
			  is_client ? theirs : ours.text);
	else if (*(is_client ? ours.text : theirs))
		error_set(&a->why, STATUS_FAILED, "on the client: %.600s",
			  is_client ? ours.text : theirs);
	else if (strcmp(name, their_name) != 0)
		error_set(&a->why, STATUS_FAILED,
			  "it is %.60s on the server and %.60s on the client",
			  is_client ? their_name : name, is_client ? name : their_name);
	json_decref(reply);
	return c->ch->err->status;
}

static int attempt(struct contest *c, struct attempt *a)
{
	const struct config *cfg = a->needs.cfg;

	if (!provider_match(&a->needs, &a->info, &a->why)) {
		c->any_matched = true;
		refuse_interfaces(cfg, a->info, &a->why);
	}
	TRY(compare_notes(c, a));
	if (a->why.status)
		return 0;

	const char *resolved = a->info->fabric_attr->prov_name;

	if (json_object_get(c->tried, resolved)) {
		error_set(&a->why, STATUS_FAILED, "it was tried under another name");
		return 0;
	}
	json_object_set_new(c->tried, resolved, json_true());
	if (provider_uses_ip(a->info) && !c->peer->is_absent)
		TRY(path_choose(c->ch, cfg, c->peer));
	if (provider_is_shm(a->info) && !c->peer->is_absent)
		TRY(sharing_check(c->ch, cfg, c->peer, &a->why));
	a->is_unreachable = a->why.status;
	provider_bind(&a->needs, &c->peer->home, &a->info, &a->why);
	TRY(compare_notes(c, a));
	if (a->why.status || c->peer->is_absent)
		return 0;
	TRY(probe_provider(c->ch, &a->needs, a->info, c->peer->is_client, &a->why));
	TRY(compare_notes(c, a));
	a->is_unreachable = a->why.status;
	return 0;
}

/* NULL if both have it, and "" if neither does. */
static const char *absence(const struct contest *c, const char *name)
{
	bool here = providers_include(c->ours, name), there = providers_include(c->theirs, name);

	if (here == there)
		return here ? NULL : "";
	return here == c->peer->is_client ? "the server's libfabric lacks it"
					  : "the client's libfabric lacks it";
}

static int no_winner(const struct contest *c, struct needs *needs)
{
	char reasons[640] = "";
	json_t *entry;
	size_t i;

	/* The need that nothing here meets is a shorter story. */
	if (!c->any_matched) {
		struct fi_info *any = NULL;

		TRY(provider_match(needs, &any, c->ch->err));
		fi_freeinfo(any);
	}
	json_array_foreach (c->peer->providers, i, entry) {
		text_join(reasons, sizeof(reasons), "; ",
			  json_string_value(json_object_get(entry, "name")));
		text_join(reasons, sizeof(reasons), ": ",
			  json_string_value(json_object_get(entry, "why")));
	}
	return fail(c->ch->err, STATUS_UNSUPPORTED, "no provider works on both sides (%s)",
		    reasons);
}

static int hold(struct contest *c, struct needs *needs, struct fi_info **info)
{
	struct ranking ranking;

	TRY(ranking_read(&ranking, needs->cfg->ranks, c->ch->err));
	/* In one order on both sides, in case there is no room for all. */
	ranking_extend(&ranking, c->peer->is_client ? c->ours : c->theirs);
	ranking_extend(&ranking, c->peer->is_client ? c->theirs : c->ours);
	for (const struct rank *rank = ranking.items; rank < ranking.items + ranking.count;
	     rank++) {
		const char *why = absence(c, rank->name);
		json_int_t value = (json_int_t)rank->value;
		struct attempt a = { *needs };

		if (why || *info) {
			if (!why || *why)
				enter(c->peer, rank->name, json_integer(value), NULL,
				      why ? why : "a higher rank won");
			continue;
		}
		a.needs.provider = rank->name;
		a.needs.names_alternatives = false;

		int status = attempt(c, &a);

		enter(c->peer, rank->name, json_integer(value), &a,
		      a.why.status ? a.why.text : "the highest rank that works on both sides");
		if (status || a.why.status) {
			fi_freeinfo(a.info);
			TRY(status);
			continue;
		}
		*info = a.info;
		*needs = a.needs;
		needs->provider = memcpy(c->peer->provider, rank->name, sizeof(rank->name));
	}
	return *info ? 0 : no_winner(c, needs);
}

int choose_provider(struct channel *ch, struct needs *needs, struct peer *peer,
		    struct fi_info **info)
{
	struct contest c = { ch, peer };
	json_t *reply;

	peer->providers = json_array();
	if (needs->provider) {
		TRY(take_named(ch, needs, peer, info));
		retract_unused_path(peer, needs);
		return 0;
	}
	c.ours = providers_present();
	c.tried = json_object();

	int status = channel_exchange(ch, "providers", json_pack("{s:O}", "names", c.ours), &reply);

	c.theirs = json_object_get(reply, "names");
	if (!status)
		status = hold(&c, needs, info);
	if (!status)
		retract_unused_path(peer, needs);
	json_decref(reply);
	json_decref(c.ours);
	json_decref(c.tried);
	return status;
}
