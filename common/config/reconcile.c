/* Values that contradict each other, where one of them comes from a lesser source. */
#include <string.h>

#include "base/text.h"
#include "config/options.h"

/* A value is party to a clash if the complaint changes without it. */
static bool is_party(struct option_row *row, struct config *cfg, bool complete,
		     const struct error *clash)
{
	enum source source = option_source(row);
	char *given = row->given[source];
	struct error without = { 0 };

	row->given[source] = NULL;
	option_restore(row, cfg, &without);
	config_check(cfg, complete, &without);
	row->given[source] = given;
	option_restore(row, cfg, &(struct error){ 0 });
	return strcmp(without.text, clash->text) != 0;
}

/* NULL if no party is lesser than another: one source that contradicts itself is a mistake. */
static struct option_row *least_party(struct config *cfg, bool complete, const struct error *clash)
{
	struct option_row *least = NULL;
	enum source greatest = SOURCE_DEFAULT;
	unsigned parties = 0;

	for (struct option_row *row = cfg->rows; row < cfg->refused; row++) {
		if (!option_given(row) || !is_party(row, cfg, complete, clash))
			continue;
		parties++;
		greatest = option_source(row) > greatest ? option_source(row) : greatest;
		if (!least || option_source(row) < option_source(least))
			least = row;
	}
	return least && (parties == 1 || option_source(least) < greatest) ? least : NULL;
}

int config_reconcile(struct config *cfg, enum source up_to, bool complete, struct error *err)
{
	for (;;) {
		struct error clash = { 0 };

		if (!config_check(cfg, complete, &clash))
			return 0;

		struct option_row *row = least_party(cfg, complete, &clash);

		if (!row || option_source(row) > up_to)
			return fail(err, clash.status, "%s", clash.text);
		/* A result shows which rules were in force. */
		if (option_source(row) != SOURCE_RULE)
			say("%s from the %s is left out: %s", row->name,
			    source_name(option_source(row)), clash.text);
		option_withdraw(row, option_source(row));
		TRY(option_restore(row, cfg, err));
	}
}
