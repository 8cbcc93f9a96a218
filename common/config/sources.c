#include "config/sources.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/lines.h"
#include "base/text.h"

#define PREFIX "FABMARK_"

/* As op = write is for a program that only sends. */
static bool is_anothers_word(const struct option_row *row, struct config *cfg, const char *value)
{
	if (row->type != TYPE_WORD || !option_try(row, cfg, value, &(struct error){ 0 }))
		return false;
	for (const struct option_row *shared = option_rows; shared < option_rows + option_count;
	     shared++)
		if (!strcmp(shared->name, row->name) &&
		    !option_try(shared, cfg, value, &(struct error){ 0 }))
			return true;
	return false;
}

/* One file or environment serves many programs, so what is not for this one is only noted. */
static int take(struct config *cfg, struct option_row *row, const char *value, enum source source,
		const char *place, struct error *err)
{
	if (row >= cfg->refused)
		say("%s: %s does not apply to this program, and is left out", place, row->name);
	else if (is_anothers_word(row, cfg, value))
		say("%s: %s = %s does not apply to this program, and is left out", place, row->name,
		    value);
	else
		return option_give(row, cfg, value, source, err);
	return 0;
}

static char *unquoted(char *value)
{
	size_t length = strlen(value);

	if (length < 2 || !strchr("\"'", value[0]) || value[length - 1] != value[0])
		return value;
	value[length - 1] = '\0';
	return value + 1;
}

static int read_line(struct config *cfg, char *line, const char *place, struct error *err)
{
	char *value = line_without_comment(line), *name = text_trim(strsep(&value, "="));
	struct option_row *row = option_spelt(cfg, name);

	if (!value && !(row && row->type == TYPE_FLAG))
		return fail(err, STATUS_FAILED, "'%.100s' is not of the form NAME = VALUE", name);
	if (!row)
		return option_unknown(cfg, name, err);
	if (row->is_command || row->offset == offsetof(struct config, config_file))
		return fail(err, STATUS_FAILED, "%s cannot be set in a file", row->name);
	return take(cfg, row, value ? unquoted(text_trim(value)) : "on", SOURCE_FILE, place, err);
}

int sources_read_file(struct config *cfg, struct error *err)
{
	struct error problem = { 0 };
	struct lines lines;
	char *line;

	if (!cfg->config_file[0])
		return 0;

	int status = lines_open(&lines, "--config", cfg->config_file, err);

	while (!status && (line = lines_next(&lines)))
		if (read_line(cfg, line, lines.name, &problem))
			status = lines_fail(&lines, problem.text, err);
	lines_close(&lines);
	return status;
}

static int read_variable(struct config *cfg, const char *variable, const char *value,
			 struct error *err)
{
	const char *name = variable + strlen(PREFIX);
	struct option_row *row = option_spelt(cfg, name);
	struct error problem = { 0 };

	/* Scripts have variables of their own, such as FABMARK_DIR or FABMARK_VERSION. */
	if (row && (row->is_command || !*value))
		return 0;
	if (!row && !option_nearest(cfg, name)) {
		say("%s is not a variable of this program, and is left out", variable);
		return 0;
	}
	if (row ? take(cfg, row, value, SOURCE_ENVIRONMENT, variable, &problem)
		: option_unknown(cfg, name, &problem))
		return fail(err, problem.status, "%s: %s", variable, problem.text);
	return 0;
}

int sources_read_environment(struct config *cfg, struct error *err)
{
	for (char **entry = environ; *entry; entry++) {
		const char *value = strchr(*entry, '=');
		char variable[128];

		if (strncmp(*entry, PREFIX, strlen(PREFIX)) != 0 || !value)
			continue;
		snprintf(variable, sizeof(variable), "%.*s", (int)(value - *entry), *entry);
		TRY(read_variable(cfg, variable, value + 1, err));
	}
	return 0;
}
