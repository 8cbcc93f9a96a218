/* The table of options, which drives parsing, checking, help, agreement and the run record. */
#pragma once

#include <jansson.h>
#include <stddef.h>

#include "config/config.h"

enum option_type {
	TYPE_FLAG,
	TYPE_COUNT,
	TYPE_SIZE,
	TYPE_DURATION,
	TYPE_WORD,
	TYPE_TEXT,
	TYPE_PROVIDER,
	TYPE_SIZES,
	TYPE_CORES,
	TYPE_INDEXES,
};

enum option_scope {
	SCOPE_SIDE,
	SCOPE_BOTH, /* given on one side, it holds for both */
};

struct option_row {
	const char *name;
	const char *letters;
	enum option_type type;
	enum option_scope scope;
	size_t offset, size; /* of the field in struct config */
	const char *help;

	const char *section;      /* starts a part of the help */
	const char *argument;     /* its name in the help */
	const char *fallback;     /* the default */
	const char *bare;         /* makes the argument optional, and stands for it */
	const char *const *words; /* each "word|other spelling" */
	uint64_t min, max;
	unsigned group;      /* 0: every program takes it */
	const char *refusal; /* for programs outside the group */

	/* In a program's table only. */
	const char *word_limit; /* "a|b": the words that this program takes */
	char *given;            /* as typed here or by the peer */
};

#define WORDS(...)                                                                                 \
	.words = (const char *const[])                                                             \
	{                                                                                          \
		__VA_ARGS__, NULL                                                                  \
	}

/* A program's own options, whose letters override the shared ones. OWN(n) is `cfg->own[n]`. */
#define OWN_OPTIONS(...)                                                                           \
	.own = (const struct option_row[])                                                         \
	{                                                                                          \
		__VA_ARGS__,                                                                       \
		{                                                                                  \
			NULL                                                                       \
		}                                                                                  \
	}
#define OWN(n) offsetof(struct config, own[n]), sizeof(union own_value)

extern const struct option_row option_rows[];
extern const size_t option_count;

/* Makes the program's table, from its own options and the shared ones. */
void table_build(struct config *cfg);

/* NULL unless the program takes it. */
struct option_row *option_named(const struct config *cfg, const char *name);

/* The name that users know it by: "-W/--window". */
struct option_title {
	char text[48];
};
struct option_title option_title(const struct option_row *row);

/* The default, written to `text`; false if there is none. */
bool option_default(const struct option_row *row, char *text, size_t size);

/* The words that this program takes for a TYPE_WORD option, as a list for people. */
void option_list_words(const struct option_row *row, char *list, size_t size);

/* Parses `text` into the row's field. */
int option_set(const struct option_row *row, struct config *cfg, const char *text,
	       struct error *err);

/* The same, and remembers that it was asked for. */
int option_give(struct option_row *row, struct config *cfg, const char *text, struct error *err);

/* The value in force. */
json_t *option_json(const struct option_row *row, const struct config *cfg);
