#include "config/share.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "config/options.h"

/* -p auto leaves the choice open, to the peer too. */
static const char *wish_for(const struct option_row *row, const struct config *cfg)
{
	return row->type == TYPE_PROVIDER && !cfg->provider[0] ? NULL : option_given(row);
}

json_t *config_offer(const struct config *cfg)
{
	json_t *offer = json_object();

	for (const struct option_row *row = cfg->rows; row < cfg->refused; row++)
		if (wish_for(row, cfg) && row->scope == SCOPE_BOTH)
			json_object_set_new(offer, row->name, text_json(option_given(row)));
	return offer;
}

/* Compares values, not spellings: 4k and 4096 agree. */
static int means_the_same(const struct option_row *row, struct config *cfg, const char *text,
			  bool *same, struct error *err)
{
	json_t *ours = option_json(row, cfg);
	int status = option_set(row, cfg, text, err);
	json_t *theirs = status ? NULL : option_json(row, cfg);

	*same = json_equal(ours, theirs);
	json_decref(ours);
	json_decref(theirs);
	return status;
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
		const char *theirs = json_string_value(value);

		if (!row || row->scope != SCOPE_BOTH || !theirs)
			return fail(err, STATUS_FAILED, "the peer may not set '%.60s' here", name);

		const char *ours = wish_for(row, cfg);
		char difference[256];
		bool same;

		if (!ours) {
			TRY(option_give(row, cfg, theirs, SOURCE_PEER, err));
			continue;
		}
		TRY(means_the_same(row, cfg, theirs, &same, err));
		if (same)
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
