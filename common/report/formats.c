#include "report/formats.h"

#include <math.h>
#include <string.h>

#include "base/arith.h"
#include "base/text.h"
#include "base/units.h"
#include "config/options.h"
#include "report/result.h"

#define DUMP_FLAGS (JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(12))

static double number(json_t *record, const char *key)
{
	json_t *value = json_object_get(record, key);

	return json_is_number(value) ? json_number_value(value) : NAN;
}

static uint64_t count(json_t *record, const char *key)
{
	return (uint64_t)json_integer_value(json_object_get(record, key));
}

static bool is_type(json_t *record, const char *type)
{
	return !strcmp(json_string_value(json_object_get(record, "type")), type);
}

static double total_bytes(json_t *result)
{
	return number(result, "size") * number(result, "iterations") *
	       number(result, "transfers_per_iteration");
}

struct flag_text {
	char text[160];
};

static struct flag_text flag_text(json_t *result)
{
	struct flag_text flags = { "" };
	json_t *flag;
	size_t i;

	json_array_foreach (json_object_get(result, "flags"), i, flag)
		text_join(flags.text, sizeof(flags.text), " ", json_string_value(flag));
	return flags;
}

/* As "window=8 op=read": all of a result's settings, or those that were varied. */
static void print_settings(FILE *out, json_t *result, bool all, const char *opening)
{
	json_t *varied = json_object_get(result, "varied"), *value, *item;
	const char *name;
	size_t i;

	json_object_foreach (json_object_get(result, "settings"), name, value) {
		bool is_shown = all;

		json_array_foreach (varied, i, item)
			is_shown |= !strcmp(json_string_value(item), name);
		if (!is_shown)
			continue;
		fprintf(out, "%s%s=", opening, name);
		value_print(out, value);
		opening = " ";
	}
}

struct column {
	const char *key, *heading;
};

/* The columns after the interval. A result shows those that it has. */
static bool extra_column(json_t *result, size_t *next, struct column *column)
{
	static const struct column others[] = { { "register_usec", "register" },
						{ "release_usec", "release" },
						{ "lost", "lost" } };

	while (*next < PERCENTILE_COUNT + LENGTH(others)) {
		size_t i = (*next)++;

		*column = i < PERCENTILE_COUNT
				  ? (struct column){ percentiles[i].key, percentiles[i].heading }
				  : others[i - PERCENTILE_COUNT];
		if (json_object_get(result, column->key))
			return true;
	}
	return false;
}

static void print_table_head(FILE *out, json_t *result)
{
	struct column column;

	fprintf(out, "%-8s%-8s%-8s%8s %10s%13s%13s%9s", "bytes", "iters", "total", "time", "MB/sec",
		"usec/xfer", "Mxfers/sec", "ci95");
	for (size_t next = 0; extra_column(result, &next, &column);)
		fprintf(out, " %8s", column.heading);
	fputs("  flags\n", out);
}

/* Of a multinode result, as "2>3 (11.80 MB/s)"; empty if it has no pairs. */
static struct flag_text slowest_text(json_t *result)
{
	json_t *pair = json_object_get(result, "slowest");
	struct flag_text slowest = { "" };

	if (json_is_object(pair))
		snprintf(slowest.text, sizeof(slowest.text), "%.0f>%.0f (%s MB/s)",
			 number(pair, "from"), number(pair, "to"),
			 label_figure(number(pair, "mb_per_s")).text);
	return slowest;
}

static void print_table_row(FILE *out, json_t *result)
{
	struct flag_text flags = flag_text(result);
	double interval = number(result, "ci95_pct");
	struct column column;

	fprintf(out, "%-7s %-7s %-7s %7.3fs %10s %12s %12s", label_size(count(result, "size")).text,
		label_count(count(result, "iterations")).text,
		label_total(total_bytes(result)).text, number(result, "seconds"),
		label_figure(number(result, "mb_per_s")).text,
		label_figure(number(result, "usec_per_xfer")).text,
		label_figure(number(result, "mxfers_per_s")).text);
	if (isnan(interval))
		fprintf(out, " %8s", "-");
	else
		fprintf(out, " %7.1f%%", interval);
	for (size_t next = 0; extra_column(result, &next, &column);) {
		json_t *value = json_object_get(result, column.key);

		if (json_is_null(value))
			fprintf(out, " %8s", "-");
		else
			fprintf(out, json_is_integer(value) ? " %8.0f" : " %8.3f",
				json_number_value(value));
	}
	print_settings(out, result, false, "  ");
	if (json_object_get(result, "pattern"))
		fprintf(out, "  pattern=%s", json_string_value(json_object_get(result, "pattern")));
	if (slowest_text(result).text[0])
		fprintf(out, " slowest=%s", slowest_text(result).text);
	fprintf(out, "%s%s\n", flags.text[0] ? "  " : "", flags.text);
}

/* The command is the key of the list. It is quoted only if YAML would misread it bare. */
static void print_yaml_head(FILE *out, json_t *run)
{
	static const char harmless[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
				       "0123456789_-./=:;,+ ";
	char *line = NULL;
	size_t size = 0, i;
	FILE *words = must(open_memstream(&line, &size));
	json_t *word;

	json_array_foreach (json_object_get(run, "command"), i, word)
		fprintf(words, "%s ", json_string_value(word));
	fclose(words);

	bool bare = strspn(line, harmless) == size && !strstr(line, ": ");
	json_t *quoted = json_stringn(line, size ? size - 1 : 0);
	char *key = must(bare ? strdup(line) : json_dumps(quoted, DUMP_FLAGS | JSON_ENSURE_ASCII));

	/* A key of over 1024 characters has to be marked as one. */
	fprintf(out, strlen(key) < 1000 ? "---\n%s:\n" : "---\n? %s\n:\n", key);
	json_decref(quoted);
	free(key);
	free(line);
}

static void print_yaml_row(FILE *out, json_t *result)
{
	static const char *const of_ranks[] = { "pattern", "ranks", "slowest" };
	struct column column;

	fprintf(out,
		"- { xfer_size: %.0f, iterations: %.0f, total: %.0f, time: %.9f, MB/sec: %f, "
		"usec/xfer: %f, Mxfers/sec: %.9f",
		number(result, "size"), number(result, "iterations"), total_bytes(result),
		number(result, "seconds"), number(result, "mb_per_s"),
		number(result, "usec_per_xfer"), number(result, "mxfers_per_s"));
	if (!isnan(number(result, "ci95_pct")))
		fprintf(out, ", ci95_pct: %f", number(result, "ci95_pct"));
	for (size_t next = 0; extra_column(result, &next, &column);)
		if (!isnan(number(result, column.key)))
			fprintf(out,
				json_is_integer(json_object_get(result, column.key)) ? ", %s: %.0f"
										     : ", %s: %f",
				column.key, number(result, column.key));
	if (json_array_size(json_object_get(result, "varied"))) {
		fputs(", settings: ", out);
		json_dumpf(json_object_get(result, "settings"), out, JSON_REAL_PRECISION(12));
	}
	for (size_t i = 0; json_object_get(result, "pattern") && i < LENGTH(of_ranks); i++) {
		fprintf(out, ", %s: ", of_ranks[i]);
		json_dumpf(json_object_get(result, of_ranks[i]), out,
			   JSON_ENCODE_ANY | JSON_REAL_PRECISION(12));
	}
	fputs(", flags: ", out);
	json_dumpf(json_object_get(result, "flags"), out, 0);
	fputs(" }\n", out);
}

static void print_csv_text(FILE *out, const char *text)
{
	/* Some spreadsheets split at semicolons too, as in "tcp;ofi_rxm". */
	bool quote = strpbrk(text, ",;\"\r\n");

	fputs(quote ? "\"" : "", out);
	for (; *text; text++)
		fprintf(out, *text == '"' ? "\"%c" : "%c", *text);
	fputs(quote ? "\"" : "", out);
}

static void print_csv_line(FILE *out, json_t *result, bool keys)
{
	const char *key, *separator = "";
	json_t *value;

	json_object_foreach (result, key, value) {
		if (text_among(key, "type|passes|varied|distribution|pairs"))
			continue;
		fputs(separator, out);
		separator = ",";
		if (keys)
			fputs(key, out);
		else if (!strcmp(key, "slowest"))
			fputs(slowest_text(result).text, out);
		else if (json_is_object(value))
			print_settings(out, result, true, "");
		else if (json_is_array(value))
			fputs(flag_text(result).text, out);
		else if (json_is_string(value))
			print_csv_text(out, json_string_value(value));
		else if (!json_is_null(value))
			json_dumpf(value, out, DUMP_FLAGS);
	}
	fputc('\n', out);
}

/* The answers of --interactive. In CSV and YAML they are comments. */
static void print_answer(FILE *out, enum format format, json_t *record)
{
	const char *error = json_string_value(json_object_get(record, "error"));
	char text[sizeof(((struct error *)0)->text)];

	fputs(format == FORMAT_TABLE ? "" : "# ", out);
	if (is_type(record, "variable")) {
		variable_print(out, record);
		return;
	}
	snprintf(text, sizeof(text), "%s", error ? error : "");
	text_defuse(text);
	fprintf(out, "%s%s\n", error ? "error: " : "ok", text);
}

void print_record(FILE *out, enum format format, json_t *record, uint64_t results_before)
{
	bool is_result = is_type(record, "result");

	if (format == FORMAT_JSON) {
		json_dumpf(record, out, DUMP_FLAGS);
		fputc('\n', out);
	} else if (is_type(record, "variable") || is_type(record, "reply")) {
		print_answer(out, format, record);
	} else if (format == FORMAT_YAML && is_type(record, "run")) {
		print_yaml_head(out, record);
	} else if (format == FORMAT_YAML && is_result) {
		print_yaml_row(out, record);
	} else if (format == FORMAT_CSV && is_result) {
		if (!results_before)
			print_csv_line(out, record, true);
		print_csv_line(out, record, false);
	} else if (is_result) {
		if (!results_before)
			print_table_head(out, record);
		print_table_row(out, record);
	}
}
