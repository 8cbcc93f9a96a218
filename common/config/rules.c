#include "config/rules.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/arith.h"
#include "base/lines.h"
#include "base/text.h"
#include "base/units.h"
#include "config/live.h"

#define FORM "a rule is PROVIDER OPERATION SIZES NAME=VALUE..."

/* Closes up "window = 8", "0 - 4k" and "tcp; ofi_rxm", so that white space parts the fields. */
static void close_up(char *line)
{
	char *out = line, *field = line;

	for (const char *in = line; *in; in++) {
		const char *next = in + strspn(in, " \t");
		bool in_range = (field < out && isdigit((unsigned char)*field) && *next == '-') ||
				(out > line && out[-1] == '-' && isdigit((unsigned char)*next));

		if (next > in && (in_range || (out > line && strchr("=;|", out[-1])) ||
				  (*next && strchr("=;|", *next)))) {
			in = next - 1;
			continue;
		}
		*out++ = *in;
		field = next > in ? out : field;
	}
	*out = '\0';
}

static int read_sizes(struct rule *rule, char *text, struct error *err)
{
	char *upper = text, *lower = strsep(&upper, "-");
	const char *problem = NULL;

	rule->largest = UINT64_MAX;
	if (!upper && text_among(lower, "*|all"))
		return 0;
	if (*lower)
		problem = parse_size(lower, &rule->smallest);
	if (!upper)
		rule->largest = rule->smallest;
	else if (*upper && !problem)
		problem = parse_size(upper, &rule->largest);
	if (!problem && rule->largest < rule->smallest)
		problem = "the range ends before it starts";
	if (!problem)
		return 0;
	return fail(err, STATUS_FAILED, "sizes '%.40s%s%.40s': %s", lower, upper ? "-" : "",
		    upper ? upper : "", problem);
}

/* An operation of another program is no mistake, as one file serves them all. */
static int check_op(const struct config *cfg, const char *patterns, struct error *err)
{
	char copy[TEXT_MAX], *rest = copy, known[200] = "";

	snprintf(copy, sizeof(copy), "%s", patterns);
	while (rest) {
		const char *pattern = strsep(&rest, "|");
		bool exists = false;

		known[0] = '\0';
		for (const char *const *word = config_words(cfg, &cfg->op); *word; word++) {
			exists |= text_matches(*word, pattern, '|');
			text_join(known, sizeof(known), ", ", *word);
		}
		if (!exists)
			return fail(err, STATUS_FAILED, "no operation '%.60s'; there are %s",
				    pattern, known);
	}
	return 0;
}

static int read_setting(struct rule *rule, struct config *blank, char *value, struct error *err)
{
	const char *name = strsep(&value, "=");
	struct option_row *row = option_spelt(blank, name);

	if (!value)
		return fail(err, STATUS_FAILED, "'%.60s' has no value; " FORM, name);
	if (!row)
		return option_unknown(blank, name, err);
	if (!row->is_live || row->is_rule_key)
		return fail(err, STATUS_FAILED, "a rule cannot set %s%s", row->name,
			    row->is_live ? "" : ", which is fixed at start");
	TRY(option_give(row, blank, value, SOURCE_RULE, err));
	if (row < blank->refused)
		json_object_set_new(rule->settings, row->name, json_string(value));
	return 0;
}

/* `blank` has nothing given, and takes the settings so that they are checked together. */
static int read_rule(struct rule *rule, struct config *blank, char *line, struct error *err)
{
	char *rest, *field[4];

	close_up(line);
	for (size_t i = 0; i < LENGTH(field); i++)
		field[i] = strtok_r(i ? NULL : line, i < 3 ? " \t" : " \t,", &rest);
	if (!field[3] || strchr(field[0], '=') || strchr(field[1], '=') || strchr(field[2], '='))
		return fail(err, STATUS_FAILED, FORM);
	rule->provider = must(strdup(field[0]));
	rule->op = must(strdup(field[1]));
	TRY(check_op(blank, rule->op, err));
	TRY(read_sizes(rule, field[2], err));
	for (char *setting = field[3]; setting; setting = strtok_r(NULL, " \t,", &rest))
		TRY(read_setting(rule, blank, setting, err));
	return config_check(blank, false, err);
}

static int add_rule(struct rules *rules, struct config *blank, char *line, unsigned number,
		    struct error *err)
{
	rules->items = must(reallocarray(rules->items, rules->count + 1, sizeof(*rules->items)));

	struct rule *rule = &rules->items[rules->count++];

	*rule = (struct rule){ .settings = json_object(), .line = number };
	for (struct option_row *row = blank->rows; row < blank->rows_end; row++) {
		if (row->given[SOURCE_RULE]) {
			option_withdraw(row, SOURCE_RULE);
			TRY(option_restore(row, blank, err));
		}
	}
	TRY(read_rule(rule, blank, line_without_comment(line), err));
	if (json_object_get(rule->settings, "window"))
		rules->widest = max_u64(rules->widest, blank->window);
	return 0;
}

static int read_file(struct rules *rules, const struct config *cfg, struct error *err)
{
	struct config *blank = must(malloc(sizeof(*blank)));
	struct error problem = { 0 };
	struct lines lines;
	int status = lines_open(&lines, "--rules", cfg->rules, err);
	char *line;

	config_init(blank, cfg->program);
	/* What goes with the operation is seen when a rule applies. */
	blank->op = UNSET;
	rules->is_regular = lines.is_regular;
	while (!status && (line = lines_next(&lines)))
		if (add_rule(rules, blank, line, lines.number, &problem))
			status = lines_fail(&lines, problem.text, err);
	lines_close(&lines);
	config_free(blank);
	free(blank);
	return status;
}

int rules_load(struct rules *rules, const struct config *cfg, struct error *err)
{
	struct rules fresh = { 0 };

	if (!strcmp(rules->path, cfg->rules) && !rules->is_regular)
		return 0;
	memcpy(fresh.path, cfg->rules, sizeof(fresh.path));
	if (fresh.path[0] && read_file(&fresh, cfg, err)) {
		rules_free(&fresh);
		return error_status(err);
	}
	rules_free(rules);
	*rules = fresh;
	return 0;
}

void rules_free(struct rules *rules)
{
	for (size_t i = 0; i < rules->count; i++) {
		free(rules->items[i].provider);
		free(rules->items[i].op);
		json_decref(rules->items[i].settings);
	}
	free(rules->items);
	*rules = (struct rules){ 0 };
}

bool rule_names_provider(const struct rule *rule, const struct occasion *occasion)
{
	return text_matches(occasion->provider, rule->provider, '|') ||
	       text_matches(occasion->asked_provider, rule->provider, '|');
}

bool rule_applies(const struct rule *rule, const struct config *cfg,
		  const struct occasion *occasion)
{
	return cfg->use_rules == SWITCH_ON && occasion->size >= rule->smallest &&
	       occasion->size <= rule->largest && rule_names_provider(rule, occasion) &&
	       text_matches(config_word(cfg, &cfg->op), rule->op, '|');
}

json_t *rules_match(const struct rules *rules, const struct config *cfg,
		    const struct occasion *occasion)
{
	json_t *settings = json_object();

	for (size_t i = 0; i < rules->count; i++)
		if (rule_applies(&rules->items[i], cfg, occasion))
			json_object_update(settings, rules->items[i].settings);
	return settings;
}

int rules_apply(struct config *cfg, json_t *settings, struct error *err)
{
	TRY(live_accept(cfg, settings, SOURCE_RULE, err));
	/* It may fail for what is about to be dropped. */
	if (live_refresh(cfg, &(struct error){ 0 }))
		TRY(config_reconcile(cfg, SOURCE_RULE, true, err));
	return live_refresh(cfg, err);
}
