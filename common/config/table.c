/* One program's table of options. */
#include <stdlib.h>
#include <string.h>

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
