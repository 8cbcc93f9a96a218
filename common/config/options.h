/* The table of options, which drives parsing, checking, help, agreement and the run record. */
#pragma once

#include <jansson.h>
#include <stddef.h>
#include <stdio.h>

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

/* Of two values, the one from the later source is in force. */
enum source {
	SOURCE_DEFAULT,
	SOURCE_RULE,
	SOURCE_FILE,
	SOURCE_ENVIRONMENT,
	SOURCE_COMMAND_LINE,
	SOURCE_PEER,
	SOURCE_RUN_TIME,
	SOURCE_COUNT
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
	const char *refusal; /* for programs outside the group */

	const char *joiner; /* it can be repeated, and its values are joined by this */
	unsigned group;     /* 0: every program takes it */
	bool is_live;       /* a benchmark can change it between measurements */
	bool is_rule_key;   /* but a rule cannot */
	bool is_command;    /* it is no variable, and comes from the command line only */

	/* In a program's table only. */
	const char *word_limit;    /* "a|b": the words that this program takes */
	char *given[SOURCE_COUNT]; /* as typed */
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

/* In any letter case and with _ for -, even if the program refuses it. Else NULL. */
struct option_row *option_spelt(const struct config *cfg, const char *name);

/* The name that a misspelt one most likely means, or NULL. */
const char *option_nearest(const struct config *cfg, const char *name);

/* These fail, saying that there is no such variable, or that it is not for this program. */
int option_unknown(const struct config *cfg, const char *name, struct error *err);
int option_refuse(const struct option_row *row, const struct config *cfg, struct error *err);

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

/* Checks `text`, and leaves the field as it is. */
int option_try(const struct option_row *row, struct config *cfg, const char *text,
	       struct error *err);

/* Makes `text` this source's value. It is in force unless a later source has one. */
int option_give(struct option_row *row, struct config *cfg, const char *text, enum source source,
		struct error *err);

/* Drops this source's value. The field follows at the next option_restore. */
void option_withdraw(struct option_row *row, enum source source);

/* Sets the field to the value of the latest source. */
int option_restore(const struct option_row *row, struct config *cfg, struct error *err);

enum source option_source(const struct option_row *row);
const char *source_name(enum source source);

/* Whether two valid texts give one value, as 4k and 4096 do. */
bool option_agrees(const struct option_row *row, struct config *cfg, const char *one,
		   const char *other);

/* As config_check, but first drops values of sources `up_to` this one that others contradict. */
int config_reconcile(struct config *cfg, enum source up_to, bool complete, struct error *err);

/* The value in force as it was typed; NULL for the default. */
static inline const char *option_given(const struct option_row *row)
{
	return row->given[option_source(row)];
}

/* The value in force. */
json_t *option_json(const struct option_row *row, const struct config *cfg);

/* The same with its source, scope and meaning; and that as one line. */
json_t *variable_record(const struct option_row *row, const struct config *cfg);
void variable_print(FILE *out, json_t *record);
void value_print(FILE *out, json_t *value);
