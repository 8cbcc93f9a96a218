/* One option's value: from text into its field, and from there into JSON. */
#include "config/options.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "config/lists.h"

struct option_title option_title(const struct option_row *row)
{
	struct option_title title;

	if (row->letters[0])
		snprintf(title.text, sizeof(title.text), "-%c/--%s", row->letters[0], row->name);
	else
		snprintf(title.text, sizeof(title.text), "--%s", row->name);
	return title;
}

static const char *first_alternative(const char *alternatives, char *text, size_t size)
{
	snprintf(text, size, "%.*s", (int)strcspn(alternatives, "|"), alternatives);
	return text;
}

bool option_default(const struct option_row *row, char *text, size_t size)
{
	if (row->fallback)
		first_alternative(row->fallback, text, size);
	return row->fallback;
}

static bool takes_word(const struct option_row *row, size_t index)
{
	char word[32];

	return !row->word_limit ||
	       text_among(first_alternative(row->words[index], word, sizeof(word)),
			  row->word_limit);
}

void option_list_words(const struct option_row *row, char *list, size_t size)
{
	char word[32];

	list[0] = '\0';
	for (size_t i = 0; row->words[i]; i++)
		if (takes_word(row, i))
			text_join(list, size, ", ",
				  first_alternative(row->words[i], word, sizeof(word)));
}

/* The parsers below write what is wrong to `why` if it has to be composed. */
struct why {
	char text[400];
};

static const char *set_word(const struct option_row *row, const struct program *program,
			    const char *text, uint64_t *field, struct why *why)
{
	char list[320];

	for (size_t i = 0; row->words[i]; i++) {
		if (text_among(text, row->words[i]) && takes_word(row, i)) {
			*field = i;
			return NULL;
		}
	}
	option_list_words(row, list, sizeof(list));
	snprintf(why->text, sizeof(why->text), "%s takes %s", program->name, list);
	return why->text;
}

static const char *set_number(const struct option_row *row, const char *text, uint64_t *field,
			      struct why *why)
{
	const char *problem = row->type == TYPE_SIZE    ? parse_size(text, field)
			      : row->type == TYPE_COUNT ? parse_count(text, field)
							: parse_duration(text, field);

	if (problem || (*field >= row->min && *field <= row->max))
		return problem;

	const char *side = *field < row->min ? "least" : "most";
	uint64_t bound = *field < row->min ? row->min : row->max;

	if (row->type == TYPE_DURATION)
		snprintf(why->text, sizeof(why->text), "must be at %s %g s", side,
			 seconds_of(bound));
	else
		snprintf(why->text, sizeof(why->text), "must be at %s %" PRIu64, side, bound);
	return why->text;
}

static const char *set_text(const struct option_row *row, const char *text, char *field,
			    struct why *why)
{
	if (!*text)
		return "must not be empty";
	if (strlen(text) >= row->size) {
		snprintf(why->text, sizeof(why->text), "longer than %zu bytes", row->size - 1);
		return why->text;
	}
	strncpy(field, text, row->size);
	return NULL;
}

static const char *set_field(const struct option_row *row, struct config *cfg, char *text,
			     struct why *why)
{
	void *field = (char *)cfg + row->offset;

	switch (row->type) {
	case TYPE_FLAG:
		*(bool *)field = text_among(text, "on|yes|true|1");
		return *(bool *)field || text_among(text, "off|no|false|0") ? NULL
									    : "it is on or off";
	case TYPE_WORD:
		return set_word(row, cfg->program, text, field, why);
	case TYPE_TEXT:
		return set_text(row, text, field, why);
	case TYPE_PROVIDER:
		if (strcmp(text_fold(text), "auto") != 0)
			return set_text(row, text, field, why);
		*(char *)field = '\0';
		return NULL;
	case TYPE_SIZES:
		return parse_size_list(text, field);
	case TYPE_CORES:
		return parse_core_list(text, field);
	case TYPE_INDEXES:
		return parse_index_list(text, field);
	default:
		return set_number(row, text, field, why);
	}
}

int option_set(const struct option_row *row, struct config *cfg, const char *text,
	       struct error *err)
{
	char *copy = must(strdup(text));
	struct why why;
	const char *problem = set_field(row, cfg, text_trim(copy), &why);

	free(copy);
	if (problem)
		return fail(err, STATUS_FAILED, "%s '%.100s': %s", option_title(row).text, text,
			    problem);
	return 0;
}

enum source option_source(const struct option_row *row)
{
	int source = SOURCE_COUNT - 1;

	while (source && !row->given[source])
		source--;
	return (enum source)source;
}

int option_restore(const struct option_row *row, struct config *cfg, struct error *err)
{
	void *field = (char *)cfg + row->offset;
	char text[TEXT_MAX];

	if (option_given(row))
		return option_set(row, cfg, option_given(row), err);
	memset(field, 0, row->size);
	if (option_default(row, text, sizeof(text)))
		TRY(option_set(row, cfg, text, err));
	else if (row->type >= TYPE_COUNT && row->type <= TYPE_WORD)
		*(uint64_t *)field = UNSET;
	if (row->type == TYPE_SIZES)
		((struct size_list *)field)->is_preset = true;
	return 0;
}

int option_try(const struct option_row *row, struct config *cfg, const char *text,
	       struct error *err)
{
	void *field = (char *)cfg + row->offset;
	void *before = memcpy(must(malloc(row->size)), field, row->size);
	int status = option_set(row, cfg, text, err);

	memcpy(field, before, row->size);
	free(before);
	return status;
}

int option_give(struct option_row *row, struct config *cfg, const char *text, enum source source,
		struct error *err)
{
	const char *earlier = row->joiner ? row->given[source] : NULL;
	char *whole = NULL;

	if (asprintf(&whole, "%s%s%s", earlier ? earlier : "", earlier ? row->joiner : "", text) <
	    0)
		must(NULL);
	int status = option_try(row, cfg, whole, err);

	if (status) {
		free(whole);
		return status;
	}
	free(row->given[source]);
	row->given[source] = whole;
	return option_restore(row, cfg, err);
}

void option_withdraw(struct option_row *row, enum source source)
{
	free(row->given[source]);
	row->given[source] = NULL;
}

static json_t *list_json(const uint64_t *items, uint64_t count)
{
	json_t *list = json_array();

	for (uint64_t i = 0; i < count; i++)
		json_array_append_new(list, json_integer((json_int_t)items[i]));
	return list;
}

json_t *option_json(const struct option_row *row, const struct config *cfg)
{
	const void *field = (const char *)cfg + row->offset;
	const uint64_t *number = field;
	const struct size_list *sizes = field;
	const struct index_list *indexes = field;
	char word[32];

	switch (row->type) {
	case TYPE_FLAG:
		return json_boolean(*(const bool *)field);
	case TYPE_TEXT:
	case TYPE_PROVIDER:
		return text_json(*(const char *)field ? field : NULL);
	case TYPE_CORES:
		return text_json(option_given(row));
	case TYPE_SIZES:
		return list_json(sizes->bytes, sizes->count);
	case TYPE_INDEXES:
		return list_json(indexes->items, indexes->count);
	default:
		break;
	}
	if (*number == UNSET)
		return json_null();
	if (row->type == TYPE_WORD)
		return json_string(first_alternative(row->words[*number], word, sizeof(word)));
	return row->type == TYPE_DURATION ? json_real(seconds_of(*number))
					  : json_integer((json_int_t)*number);
}

bool option_agrees(const struct option_row *row, struct config *cfg, const char *one,
		   const char *other)
{
	void *field = (char *)cfg + row->offset;
	void *before = memcpy(must(malloc(row->size)), field, row->size);
	struct error err = { 0 };
	json_t *first = option_set(row, cfg, one, &err) ? NULL : option_json(row, cfg);
	json_t *second = option_set(row, cfg, other, &err) ? NULL : option_json(row, cfg);
	bool agrees = json_equal(first, second);

	memcpy(field, before, row->size);
	free(before);
	json_decref(first);
	json_decref(second);
	return agrees;
}

static const struct option_row *row_of(const struct config *cfg, const void *field)
{
	const struct option_row *row = cfg->rows;

	while ((const char *)cfg + row->offset != field)
		row++;
	return row;
}

bool config_given(const struct config *cfg, const void *field)
{
	return option_given(row_of(cfg, field));
}

const char *const *config_words(const struct config *cfg, const uint64_t *field)
{
	return row_of(cfg, field)->words;
}

const char *config_word(const struct config *cfg, const uint64_t *field)
{
	return config_words(cfg, field)[*field];
}
