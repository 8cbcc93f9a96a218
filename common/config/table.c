/* One program's table of options. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "config/options.h"

static const struct setting *setting_for(const struct program *program, const char *name)
{
	for (const struct setting *s = program->settings; s && s->option; s++)
		if (!strcmp(s->option, name))
			return s;
	return NULL;
}

/* A letter belongs to the first row that has it. */
static void append(struct config *cfg, struct option_row row)
{
	for (const struct option_row *earlier = cfg->rows; earlier < cfg->rows_end; earlier++)
		if (strpbrk(earlier->letters, row.letters))
			row.letters = "";
	*cfg->rows_end++ = row;
}

static bool is_in_table(const struct config *cfg, const struct option_row *shared)
{
	const struct option_row *row = option_named(cfg, shared->name);

	return row && row->offset == shared->offset;
}

static void append_taken(struct config *cfg)
{
	const char *section = NULL;

	for (size_t i = 0; i < option_count; i++) {
		struct option_row row = option_rows[i];
		const struct setting *setting = setting_for(cfg->program, row.name);

		row.section = section = row.section ? row.section : section;
		if (option_named(cfg, row.name) ||
		    !(setting || !row.group || (row.group & cfg->program->options)))
			continue;
		row.is_live &= (cfg->program->options & OPTS_BENCH) != 0;
		if ((cfg->program->options & OPTS_CASES) && !strcmp(row.name, "format"))
			row.word_limit = "table|yaml|json";
		if (setting && setting->value)
			row.fallback = row.word_limit = setting->value;
		if (setting && setting->help)
			row.help = setting->help;
		append(cfg, row);
		cfg->refused = cfg->rows_end;
	}
}

void table_build(struct config *cfg)
{
	cfg->rows = cfg->rows_end = must(calloc(OPTIONS_MAX, sizeof(*cfg->rows)));
	for (const struct option_row *own = cfg->program->own; own && own->name; own++) {
		append(cfg, *own);
		cfg->rows_end[-1].section = "This program";
	}
	cfg->refused = cfg->rows_end;
	append_taken(cfg);
	for (size_t i = 0; i < option_count; i++)
		if (!is_in_table(cfg, &option_rows[i]))
			append(cfg, option_rows[i]);
}

struct option_row *option_named(const struct config *cfg, const char *name)
{
	for (struct option_row *row = cfg->rows; row < cfg->refused; row++)
		if (!strcmp(row->name, name))
			return row;
	return NULL;
}

struct spelling {
	char text[64];
};

static struct spelling with_hyphens(const char *name)
{
	struct spelling spelling;

	snprintf(spelling.text, sizeof(spelling.text), "%s", name + strspn(name, "-"));
	for (char *at = spelling.text; (at = strchr(at, '_'));)
		*at = '-';
	return spelling;
}

struct option_row *option_spelt(const struct config *cfg, const char *name)
{
	struct spelling spelling = with_hyphens(name);

	for (struct option_row *row = cfg->rows; row < cfg->rows_end; row++)
		if (!strcasecmp(row->name, spelling.text))
			return row;
	return NULL;
}

const char *option_nearest(const struct config *cfg, const char *name)
{
	struct spelling spelling = with_hyphens(name);
	/* Two changes would turn any short word into another. */
	unsigned distance = strlen(spelling.text) > 4 ? 3 : 2;
	const char *nearest = NULL;

	for (const struct option_row *row = cfg->rows; row < cfg->refused; row++) {
		if (text_distance(spelling.text, row->name) < distance) {
			distance = text_distance(spelling.text, row->name);
			nearest = row->name;
		}
	}
	return nearest;
}

int option_unknown(const struct config *cfg, const char *name, struct error *err)
{
	const char *nearest = option_nearest(cfg, name);

	if (nearest)
		return fail(err, STATUS_FAILED, "no variable '%.60s'; did you mean %s?", name,
			    nearest);
	return fail(err, STATUS_FAILED, "no variable '%.60s'; --show-config lists them", name);
}

int option_refuse(const struct option_row *row, const struct config *cfg, struct error *err)
{
	return fail(err, STATUS_FAILED, "%s does not apply to %s%s%s", option_title(row).text,
		    cfg->program->name, row->refusal ? ": " : "", row->refusal ? row->refusal : "");
}
