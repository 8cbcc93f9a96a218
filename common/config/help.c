/* --help, in the layout that help2man turns into a manual page. */
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "config/options.h"

#define TEXT_COLUMN 28
#define PAGE_WIDTH 80

/* Starts at `column`, and keeps the text to the right of `indent`. */
static void print_wrapped(const char *text, int column, int indent)
{
	while (*text) {
		int length = (int)strcspn(text, " ");

		if (column > indent && column + 1 + length >= PAGE_WIDTH) {
			putchar('\n');
			column = 0;
		}
		column +=
			printf("%*s%.*s", column <= indent ? indent - column : 1, "", length, text);
		text += length + (text[length] == ' ');
	}
	putchar('\n');
}

static const char *argument_name(const struct option_row *row)
{
	static const char *const by_type[] = {
		[TYPE_COUNT] = "N",     [TYPE_SIZE] = "SIZE",   [TYPE_DURATION] = "SECONDS",
		[TYPE_WORD] = "WORD",   [TYPE_TEXT] = "NAME",   [TYPE_PROVIDER] = "NAME",
		[TYPE_SIZES] = "SIZES", [TYPE_CORES] = "CORES", [TYPE_INDEXES] = "N",
	};

	return row->argument ? row->argument : by_type[row->type];
}

static void print_option(const struct option_row *row)
{
	char text[640], part[320];
	int column = printf("%s", row->letters[0] ? "  " : "      ");

	for (const char *letter = row->letters; *letter; letter++)
		column += printf("-%c, ", *letter);
	column += printf("--%s", row->name);
	if (row->type != TYPE_FLAG)
		column += printf(row->bare ? "[=%s]" : "=%s", argument_name(row));
	if (column > TEXT_COLUMN - 2) {
		putchar('\n');
		column = 0;
	}

	snprintf(text, sizeof(text), "%s", row->help);
	if (row->words) {
		option_list_words(row, part, sizeof(part));
		text_join(text, sizeof(text), ": ", part);
	}
	if (option_default(row, part, sizeof(part))) {
		text_join(text, sizeof(text), " (default ", part);
		text_join(text, sizeof(text), "", ")");
	}
	print_wrapped(text, column, TEXT_COLUMN);
}

void config_print_help(const struct config *cfg)
{
	const struct program *program = cfg->program;
	const char *name = program->name, *section = NULL;
	bool has_peer = program->options & OPTS_PAIR;

	printf("Usage: %s [OPTION]...\n", name);
	if (has_peer || program->operand)
		printf("  or:  %s [OPTION]... %s\n", name, has_peer ? "HOST" : program->operand);
	printf("  or:  %s [OPTION]... --local\n%s.\n\n", name, program->summary);
	print_wrapped(program->description, 0, 0);
	if (has_peer)
		puts("\nWithout a HOST it serves; with one it connects. An option that shapes the "
		     "work\nholds for both sides when either gives it.");
	for (const struct option_row *row = cfg->rows; row < cfg->refused; row++) {
		if (row->section != section)
			printf("\n%s:\n", row->section);
		section = row->section;
		print_option(row);
	}
}
