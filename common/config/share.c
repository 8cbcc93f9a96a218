#include "config/share.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "config/options.h"

/* -p auto leaves the choice open, to the peer too. */
static const char *wish_for(const struct option_row *row, const struct config *cfg)
{
	return row->offset == offsetof(struct config, provider) && !cfg->provider[0]
		       ? NULL
		       : option_given(row);
}

/* What a file or the environment says gives way to a later source on the other side too. */
static int weight_of(const struct option_row *row)
{
	return option_source(row) < SOURCE_COMMAND_LINE ? (int)option_source(row) : SOURCE_PEER;
}

json_t *config_offer(const struct config *cfg)
{
	json_t *offer = json_object();

	for (const struct option_row *row = cfg->rows; row < cfg->refused; row++)
		if (wish_for(row, cfg) && row->scope == SCOPE_BOTH)
			json_object_set_new(
				offer, row->name,
				json_pack("[o,i]", text_json(option_given(row)), weight_of(row)));
	return offer;
}

int config_accept(struct config *cfg, json_t *offer, bool is_client, struct error *err)
{
	return config_accept_between(cfg, offer, (const char *[]){ "the server", "the client" },
				     is_client, err);
}

int config_accept_between(struct config *cfg, json_t *offer, const char *const names[2], int side,
			  struct error *err)
{
	char differences[sizeof(err->text) - 32] = "";
	const char *name;
	json_t *value;

	json_object_foreach (offer, name, value) {
		struct option_row *row = option_named(cfg, name);
		const char *theirs;
		int weight;

		if (!row || row->scope != SCOPE_BOTH ||
		    json_unpack(value, "[s,i]", &theirs, &weight) ||
		    (weight != SOURCE_FILE && weight != SOURCE_ENVIRONMENT &&
		     weight != SOURCE_PEER))
			return fail(err, STATUS_FAILED, "the peer may not set '%.60s' here", name);

		const char *ours = wish_for(row, cfg);
		char difference[256];

		if (!ours || weight > weight_of(row)) {
			TRY(option_give(row, cfg, theirs,
					option_given(row) && !ours ? SOURCE_PEER
								   : (enum source)weight,
					err));
			continue;
		}
		TRY(option_try(row, cfg, theirs, err));
		if (weight < weight_of(row) || option_agrees(row, cfg, ours, theirs))
			continue;
		snprintf(difference, sizeof(difference), "%s is '%.60s' on %s and '%.60s' on %s",
			 option_title(row).text, side ? theirs : ours, names[0],
			 side ? ours : theirs, names[1]);
		text_join(differences, sizeof(differences), "; ", difference);
	}
	return differences[0] ? fail(err, STATUS_FAILED, "the peers disagree: %s", differences) : 0;
}

json_t *config_record(const struct config *cfg)
{
	json_t *record = json_object();

	for (const struct option_row *row = cfg->rows; row < cfg->refused; row++)
		json_object_set_new(record, row->name, option_json(row, cfg));
	return record;
}
