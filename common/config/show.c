/* Variables as --show-config and the commands of --interactive print them. */
#include <stdlib.h>

#include "base/text.h"
#include "config/options.h"

const char *source_name(enum source source)
{
	static const char *const names[SOURCE_COUNT] = {
		"default", "rule", "config file", "environment", "command line", "peer", "run time"
	};

	return names[source];
}

json_t *variable_record(const struct option_row *row, const struct config *cfg)
{
	return json_pack("{s:s,s:s,s:o,s:s,s:b,s:b,s:s}", "type", "variable", "name", row->name,
			 "value", option_json(row, cfg), "source", source_name(option_source(row)),
			 "settable", row->is_live, "both_sides", row->scope == SCOPE_BOTH,
			 "meaning", row->help);
}

void value_print(FILE *out, json_t *value)
{
	json_t *item;
	size_t i;

	if (json_is_string(value))
		fputs(json_string_value(value), out);
	else if (json_is_boolean(value))
		fputs(json_is_true(value) ? "on" : "off", out);
	else if (json_is_number(value))
		fprintf(out, "%.15g", json_number_value(value));
	else if (json_is_null(value))
		fputs("-", out);
	json_array_foreach (value, i, item)
		fprintf(out, "%s%.15g", i ? "," : "", json_number_value(item));
}

static const char *field(json_t *record, const char *key)
{
	return json_string_value(json_object_get(record, key));
}

void variable_print(FILE *out, json_t *record)
{
	char *value = NULL;
	size_t size;
	FILE *text = must(open_memstream(&value, &size));

	value_print(text, json_object_get(record, "value"));
	fclose(text);
	text_defuse(value);
	fprintf(out, "%-17s %-11s %-13s %-9s %-9s %s\n", field(record, "name"), value,
		field(record, "source"),
		json_is_true(json_object_get(record, "settable")) ? "settable" : "fixed",
		json_is_true(json_object_get(record, "both_sides")) ? "both" : "per-side",
		field(record, "meaning"));
	free(value);
}

void config_show(const struct config *cfg)
{
	if (cfg->format != FORMAT_JSON)
		printf("%-17s %-11s %-13s %-19s %s\n", "name", "value", "source", "scope",
		       "meaning");
	for (const struct option_row *row = cfg->rows; row < cfg->refused; row++) {
		json_t *record = variable_record(row, cfg);

		if (!row->is_command && cfg->format != FORMAT_JSON)
			variable_print(stdout, record);
		else if (!row->is_command && !json_dumpf(record, stdout, JSON_COMPACT))
			putchar('\n');
		json_decref(record);
	}
}
