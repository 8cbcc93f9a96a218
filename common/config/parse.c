/* The command line, and after it the other sources. */
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "config/sources.h"

/* getopt_long returns this plus the row's index for a long option. */
#define FIRST_LONG 256

struct getopt_spec {
	char letters[4 * OPTIONS_MAX];
	struct option longs[OPTIONS_MAX + 1];
};

static void build_spec(struct getopt_spec *spec, const struct config *cfg)
{
	/* '-' hands over operands in place, whatever POSIXLY_CORRECT says; ':' keeps it quiet. */
	*spec = (struct getopt_spec){ .letters = "-:" };
	for (const struct option_row *row = cfg->rows; row < cfg->rows_end; row++) {
		int i = (int)(row - cfg->rows);
		int argument = row->type == TYPE_FLAG ? no_argument
			       : row->bare            ? optional_argument
						      : required_argument;

		/* --verify=off undoes what a file or the environment said. */
		spec->longs[i] =
			(struct option){ row->name, argument ? argument : optional_argument, NULL,
					 FIRST_LONG + i };
		for (const char *letter = row->letters; *letter; letter++) {
			char entry[4];

			snprintf(entry, sizeof(entry), "%c%.*s", *letter, argument, "::");
			text_join(spec->letters, sizeof(spec->letters), "", entry);
		}
	}
}

static struct option_row *row_for(const struct config *cfg, int code)
{
	if (code >= FIRST_LONG)
		return &cfg->rows[code - FIRST_LONG];
	for (struct option_row *row = cfg->rows; code && row < cfg->rows_end; row++)
		if (strchr(row->letters, code))
			return row;
	return NULL;
}

void config_init(struct config *cfg, const struct program *program)
{
	memset(cfg, 0, sizeof(*cfg));
	cfg->program = program;
	table_build(cfg);
	/* Backwards, so that of two rows with one field, the one that is taken has the last word.
	 */
	for (const struct option_row *row = cfg->rows_end; row > cfg->rows;)
		option_restore(--row, cfg, &(struct error){ 0 });
}

static void refuse_unknown(const struct config *cfg, const char *word, struct error *err)
{
	char name[64];

	word += strspn(word, "-");
	snprintf(name, sizeof(name), "%.*s", (int)strcspn(word, "="), word);

	const char *nearest = option_nearest(cfg, name);

	if (nearest)
		error_set(err, STATUS_FAILED, "unknown option --%s; did you mean --%s?", name,
			  nearest);
	else
		error_set(err, STATUS_FAILED, "unknown or ambiguous option --%s; -h lists them",
			  name);
}

static void take_host(struct config *cfg, const char *operand, struct error *err)
{
	char *copy = must(strdup(operand)), *host = text_trim(copy);
	size_t length = strlen(host);

	if (length > 2 && host[0] == '[' && host[length - 1] == ']') {
		host[length - 1] = '\0';
		host++;
	}
	if (!(cfg->program->options & OPTS_PAIR) && !cfg->program->operand)
		error_set(err, STATUS_FAILED, "'%.100s': %s has no peer, so it takes no host", host,
			  cfg->program->name);
	else if (cfg->host[0])
		error_set(err, STATUS_FAILED, "two hosts, '%s' and '%s'; a client takes one",
			  cfg->host, host);
	else if (!length || length >= sizeof(cfg->host))
		error_set(err, STATUS_FAILED, "a host name has 1 to %d bytes", TEXT_MAX - 1);
	else if (strspn(host, "0123456789") == length)
		error_set(err, STATUS_FAILED, "'%s' is not a host; for a port write -P %s or -E=%s",
			  host, host, host);
	else
		snprintf(cfg->host, sizeof(cfg->host), "%s", host);
	free(copy);
}

static void take_option(struct config *cfg, struct option_row *row, const char *argument,
			struct error *err)
{
	if (row->bare && argument)
		argument += *argument == '=';
	if (row >= cfg->refused)
		option_refuse(row, cfg, err);
	else
		option_give(row, cfg,
			    argument    ? argument
			    : row->bare ? row->bare
					: "on",
			    SOURCE_COMMAND_LINE, err);
}

/* -m and --format say the same thing, so the one from the later source stands. */
static void settle_format(struct config *cfg)
{
	enum source of_format = option_source(option_named(cfg, "format"));
	enum source of_flag = option_source(option_named(cfg, "machine-readable"));

	if (of_flag < of_format)
		cfg->machine_readable = false;
	else if (cfg->machine_readable && of_flag > of_format)
		cfg->format = FORMAT_YAML;
}

int config_parse(struct config *cfg, const struct program *program, int argc, char **argv,
		 struct error *err)
{
	struct getopt_spec spec;
	int code;

	config_init(cfg, program);
	build_spec(&spec, cfg);
	optind = 0;
	while ((code = getopt_long(argc, argv, spec.letters, spec.longs, NULL)) != -1) {
		bool mistake = code == '?' || code == ':';
		struct option_row *row = row_for(cfg, mistake ? optopt : code);

		if (code == 1)
			take_host(cfg, optarg, err);
		else if (row && !mistake)
			take_option(cfg, row, optarg, err);
		else if (row)
			error_set(err, STATUS_FAILED, "%s needs a value", option_title(row).text);
		else if (optopt)
			error_set(err, STATUS_FAILED, "unknown option -%c; -h lists them", optopt);
		else
			refuse_unknown(cfg, argv[optind - 1], err);
	}
	while (optind < argc)
		take_host(cfg, argv[optind++], err);
	if (!sources_read_environment(cfg, err))
		sources_read_file(cfg, err);
	settle_format(cfg);
	return err->status ? err->status : config_reconcile(cfg, SOURCE_ENVIRONMENT, false, err);
}

void config_free(struct config *cfg)
{
	for (struct option_row *row = cfg->rows; row < cfg->rows_end; row++)
		for (int source = 0; source < SOURCE_COUNT; source++)
			free(row->given[source]);
	free(cfg->rows);
}
