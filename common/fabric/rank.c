#include "fabric/rank.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/arith.h"
#include "base/text.h"
#include "base/units.h"
#include "fabric/hints.h"

#define RANK_MAX 1000000

/* All that libfabric 1.17 to 2.6 can be built with. No two ranks are equal. */
/* clang-format off */
static const struct rank built_in[] = {
	/* Shared memory. */
	{ "shm", 100 }, { "sm2", 95 },
	/* RDMA. Those that can also run over plain sockets come last. */
	{ "cxi", 90 }, { "efa", 88 }, { "opx", 86 }, { "psm2", 84 }, { "gni", 82 }, { "verbs", 80 },
	{ "verbs;ofi_rxm", 79 }, { "lpp", 76 }, { "usnic", 74 }, { "psm", 72 }, { "bgq", 70 },
	{ "netdir", 68 }, { "verbs;ofi_rxd", 66 }, { "psm3", 64 }, { "ucx", 62 },
	{ "tcp", 50 }, { "tcp;ofi_rxm", 49 }, { "net", 46 }, { "net;ofi_rxm", 45 },
	/* The rest. */
	{ "udp", 30 }, { "udp;ofi_rxd", 29 }, { "sockets", 20 }, { "lnx", 10 }, { "rstream", 5 },
};
/* clang-format on */

static int by_rank(const void *a, const void *b)
{
	const struct rank *one = a, *other = b;

	if (one->value != other->value)
		return one->value > other->value ? -1 : 1;
	return strcmp(one->name, other->name);
}

/* NULL if there is no room for another. */
static struct rank *place_of(struct ranking *ranking, const char *name)
{
	for (size_t i = 0; i < ranking->count; i++)
		if (!strcmp(ranking->items[i].name, name))
			return &ranking->items[i];
	if (ranking->count == RANKS_MAX || strlen(name) >= sizeof(ranking->items->name))
		return NULL;

	struct rank *rank = &ranking->items[ranking->count++];

	*rank = (struct rank){ "" };
	memcpy(rank->name, name, strlen(name) + 1);
	return rank;
}

static int override(struct ranking *ranking, char *number, struct error *err)
{
	const char *name = strsep(&number, "=");
	struct rank *rank = number && *name ? place_of(ranking, name) : NULL;

	if (!rank || parse_count(number, &rank->value) || !rank->value || rank->value > RANK_MAX)
		return fail(err, STATUS_FAILED,
			    "--rank '%.80s%s%.20s': write NAME=N, with N from 1 to %d", name,
			    number ? "=" : "", number ? number : "", RANK_MAX);
	return 0;
}

int ranking_read(struct ranking *ranking, const char *overrides, struct error *err)
{
	char copy[TEXT_MAX];

	ranking->count = LENGTH(built_in);
	memcpy(ranking->items, built_in, sizeof(built_in));
	snprintf(copy, sizeof(copy), "%s", overrides);
	for (char *rest = *overrides ? text_fold(copy) : NULL; rest;)
		TRY(override(ranking, strsep(&rest, ","), err));
	qsort(ranking->items, ranking->count, sizeof(*ranking->items), by_rank);
	for (const struct rank *r = ranking->items + 1; r < ranking->items + ranking->count; r++)
		if (r[-1].value == r->value)
			return fail(err, STATUS_FAILED, "--rank: %s and %s would both have rank %u",
				    r[-1].name, r->name, (unsigned)r->value);
	return 0;
}

void ranking_extend(struct ranking *ranking, json_t *names)
{
	json_t *name;
	size_t i;

	json_array_foreach (names, i, name)
		if (json_is_string(name) &&
		    !text_matches(json_string_value(name), "ofi_*|off_*", '|'))
			place_of(ranking, json_string_value(name));
	qsort(ranking->items, ranking->count, sizeof(*ranking->items), by_rank);
}

json_t *providers_present(void)
{
	struct fi_info *list = NULL;
	json_t *names = json_array();

	fi_getinfo(api_version(), NULL, NULL, FI_PROV_ATTR_ONLY, NULL, &list);
	for (const struct fi_info *info = list; info; info = info->next)
		if (!strstr(info->fabric_attr->prov_name, "ofi_hook"))
			json_array_append_new(names, text_json(info->fabric_attr->prov_name));
	fi_freeinfo(list);
	return names;
}

static bool is_listed(json_t *names, const char *layer)
{
	json_t *name;
	size_t i;

	json_array_foreach (names, i, name)
		if (json_is_string(name) && !strcasecmp(json_string_value(name), layer))
			return true;
	return false;
}

bool providers_include(json_t *names, const char *provider)
{
	char copy[TEXT_MAX], *rest = copy;

	snprintf(copy, sizeof(copy), "%s", provider);
	while (rest)
		if (!is_listed(names, strsep(&rest, ";")))
			return false;
	return true;
}

static int check_layer(const char *option, const char *layer, json_t *present, struct error *err)
{
	char names[400] = "";
	json_t *name;
	size_t i;

	if (is_listed(present, layer) ||
	    text_matches(layer, "ofi_rx[md]|ofi_mrail|ofi_hook_*", '|'))
		return 0;
	for (i = 0; i < LENGTH(built_in); i++)
		if (!strcmp(layer, built_in[i].name))
			return 0;
	json_array_foreach (present, i, name)
		text_join(names, sizeof(names), ", ", json_string_value(name));
	return fail(err, STATUS_FAILED, "%s '%s': no such provider; this libfabric has %s", option,
		    layer, names);
}

static int check_name(const char *option, const char *provider, json_t *present, struct error *err)
{
	char copy[TEXT_MAX];

	snprintf(copy, sizeof(copy), "%s", provider);
	for (char *rest = *provider ? copy : NULL; rest;) {
		const char *layer = strsep(&rest, ";");

		TRY(check_layer(option, layer + (*layer == '^'), present, err));
	}
	return 0;
}

int providers_check_names(const struct config *cfg, struct error *err)
{
	json_t *present = providers_present();
	struct ranking ranking;
	int status = check_name("-p/--provider", cfg->provider, present, err);

	if (!status)
		status = ranking_read(&ranking, cfg->ranks, err);
	for (size_t i = 0; !status && i < ranking.count; i++)
		status = check_name("--rank", ranking.items[i].name, present, err);
	json_decref(present);
	return status;
}
