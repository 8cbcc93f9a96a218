#include "config/live.h"

#include "base/text.h"

int live_find(const struct config *cfg, const char *name, struct option_row **row,
	      struct error *err)
{
	*row = option_spelt(cfg, name);
	if (!*row)
		return option_unknown(cfg, name, err);
	if (*row >= cfg->refused)
		return option_refuse(*row, cfg, err);
	if (!(*row)->is_live)
		return fail(err, STATUS_FAILED, "%s is fixed at start", (*row)->name);
	return 0;
}

void live_withdraw(struct config *cfg, enum source source)
{
	for (struct option_row *row = cfg->rows; row < cfg->refused; row++)
		option_withdraw(row, source);
}

int live_refresh(struct config *cfg, struct error *err)
{
	/* The default direction follows the operation. */
	for (struct option_row *row = cfg->rows; row < cfg->rows_end; row++)
		if (row->is_live || row->offset == offsetof(struct config, direction))
			TRY(option_restore(row, cfg, err));
	return config_complete(cfg, err);
}

json_t *live_offer(const struct config *cfg, enum source source)
{
	json_t *offer = json_object();

	for (const struct option_row *row = cfg->rows; row < cfg->refused; row++)
		if (row->given[source] && row->scope == SCOPE_BOTH)
			json_object_set_new(offer, row->name, text_json(row->given[source]));
	return offer;
}

int live_accept(struct config *cfg, json_t *offer, enum source source, struct error *err)
{
	const char *name;
	json_t *value;

	for (struct option_row *row = cfg->rows; row < cfg->refused; row++)
		if (row->scope == SCOPE_BOTH)
			option_withdraw(row, source);
	json_object_foreach (offer, name, value) {
		struct option_row *row = option_named(cfg, name);

		if (!row || !row->is_live || row->scope != SCOPE_BOTH || !json_is_string(value) ||
		    (source == SOURCE_RULE && row->is_rule_key))
			return fail(err, STATUS_FAILED, "the peer may not set '%.60s' here", name);
		TRY(option_give(row, cfg, json_string_value(value), source, err));
	}
	return 0;
}

/* A result names its own size. */
static bool is_setting(const struct option_row *row)
{
	return row->is_live && row->scope == SCOPE_BOTH && row->type != TYPE_SIZES;
}

json_t *live_settings(const struct config *cfg)
{
	json_t *settings = json_object();

	for (const struct option_row *row = cfg->rows; row < cfg->refused; row++)
		if (is_setting(row))
			json_object_set_new(settings, row->name, option_json(row, cfg));
	return settings;
}

json_t *live_varied(const struct config *cfg)
{
	json_t *names = json_array();

	for (const struct option_row *row = cfg->rows; row < cfg->refused; row++)
		if (is_setting(row) &&
		    (option_source(row) == SOURCE_RULE || option_source(row) == SOURCE_RUN_TIME))
			json_array_append_new(names, json_string(row->name));
	return names;
}
