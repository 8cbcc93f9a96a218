#include "testfile.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/arith.h"
#include "base/text.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define MARKS "{}[]:"
/* Files in use leave out commas and add spare ones, so they count as white space. */
#define BLANKS " \t\r\n\v\f,|\"'"

#define PROVIDER_KEY "prov_name"

struct reader {
	const char *name, *rest;
	struct error *err;
	unsigned line;
	char mark; /* the token in hand: one of MARKS, 'w' for a word, or 0 at the end */
	char word[PROVIDER_NAME_MAX + 1]; /* cut short if longer, and then no word fits it */
};

__attribute__((format(printf, 2, 3))) static int refuse(struct reader *r, const char *format, ...)
{
	char problem[512];
	va_list args;

	va_start(args, format);
	vsnprintf(problem, sizeof(problem), format, args);
	va_end(args);
	text_defuse(problem);
	return fail(r->err, STATUS_FAILED, "%.200s, line %u: %s", r->name, r->line, problem);
}

static void advance(struct reader *r)
{
	for (; *r->rest && strchr(BLANKS "#", *r->rest); r->rest++) {
		if (*r->rest == '#')
			r->rest += strcspn(r->rest, "\r\n") - 1;
		else if (*r->rest == '\n' || (*r->rest == '\r' && r->rest[1] != '\n'))
			r->line += r->rest[1] != '\0';
	}

	size_t length = strcspn(r->rest, BLANKS MARKS "#");

	r->mark = (char)(length ? 'w' : *r->rest);
	length += r->mark && !length;
	snprintf(r->word, sizeof(r->word), "%.*s", (int)length, r->rest);
	r->rest += length;
}

static int unexpected(struct reader *r, const char *expected)
{
	if (!r->mark)
		return refuse(r, "expected %s, found the end of the file", expected);
	return refuse(r, "expected %s, found '%s'", expected, r->word);
}

static int take_provider(struct reader *r, struct product *block)
{
	if (block->provider[0])
		return refuse(r, "a block has one " PROVIDER_KEY ", and '%s' is a second", r->word);
	for (const char *at = r->word; *at; at++)
		if (at - r->word == PROVIDER_NAME_MAX - 1 ||
		    !(isalnum((unsigned char)*at) || strchr("_;+-^", *at)))
			return refuse(r, "'%s' is not the name of a provider", r->word);
	memcpy(block->provider, text_fold(r->word), sizeof(block->provider));
	return 0;
}

static int take_value(struct reader *r, struct product *block, enum axis axis)
{
	if (axis == AXIS_COUNT)
		return take_provider(r, block);

	const struct axis_row *row = &axis_rows[axis];
	const char *nearest = NULL;

	for (size_t i = 0; i < row->count; i++) {
		const char *word = row->words[i].in_file;

		if (word && !strcasecmp(word, r->word)) {
			if (row->is_flags)
				block->axes[axis].values[0] |= 1U << i;
			else
				product_add(block, axis, i);
			return 0;
		}
		if (word &&
		    (!nearest || text_distance(r->word, word) < text_distance(r->word, nearest)))
			nearest = word;
	}
	return refuse(r, "unknown value '%s' for %s; the nearest is %s", r->word, row->key,
		      nearest);
}

/* AXIS_COUNT stands for the provider. */
static int find_key(struct reader *r, enum axis *axis)
{
	const char *nearest = PROVIDER_KEY;

	for (*axis = 0; *axis <= AXIS_COUNT; ++*axis) {
		const char *key = *axis < AXIS_COUNT ? axis_rows[*axis].key : PROVIDER_KEY;

		if (key && !strcasecmp(key, r->word))
			return 0;
		if (key && text_distance(r->word, key) < text_distance(r->word, nearest))
			nearest = key;
	}
	if (text_among(r->word, "node|service"))
		return refuse(r, "'%s': addresses and ports come from the command line", r->word);
	return refuse(r, "unknown key '%s'; the nearest is %s", r->word, nearest);
}

static int read_entry(struct reader *r, struct product *block, uint32_t *seen)
{
	enum axis axis;

	TRY(find_key(r, &axis));
	if (*seen >> axis & 1)
		return refuse(r, "the block has %s twice", r->word);
	*seen |= 1U << axis;
	if (axis < AXIS_COUNT && axis_rows[axis].is_flags)
		product_add(block, axis, 0);
	advance(r);
	if (r->mark != ':')
		return unexpected(r, "':' after the key");
	advance(r);
	if (r->mark == 'w')
		return take_value(r, block, axis);
	if (r->mark != '[')
		return unexpected(r, "a value or '['");
	for (advance(r); r->mark == 'w'; advance(r))
		TRY(take_value(r, block, axis));
	return r->mark == ']' ? 0 : unexpected(r, "a value or ']'");
}

/* A block that names no function has the plain call of each class. */
static int settle_calls(struct reader *r, struct product *block)
{
	struct combination c = product_item(block, 0);
	bool has_calls = block->axes[AXIS_CALL].count, any = false;

	for (size_t i = 0; i < max_u64(block->axes[AXIS_CLASS].count, 1); i++) {
		c.at[AXIS_CLASS] = block->axes[AXIS_CLASS].values[i];
		if (!has_calls) {
			for (c.at[AXIS_CALL] = 0; !combination_exists(&c);)
				c.at[AXIS_CALL]++;
			product_add(block, AXIS_CALL, c.at[AXIS_CALL]);
		}
		for (size_t j = 0; j < block->axes[AXIS_CALL].count; j++) {
			c.at[AXIS_CALL] = block->axes[AXIS_CALL].values[j];
			any |= combination_exists(&c);
		}
	}
	if (any)
		return 0;
	r->line = block->line;
	return refuse(r, "no class_function of this block belongs to its test_class");
}

static int read_block(struct reader *r, struct product *block)
{
	uint32_t seen = 0;

	*block = (struct product){ .line = r->line };
	for (advance(r); r->mark == 'w'; advance(r))
		TRY(read_entry(r, block, &seen));
	if (r->mark != '}')
		return unexpected(r, "a key or '}'");
	return seen ? settle_calls(r, block) : refuse(r, "the block is empty");
}

int testfile_parse(struct testfile *file, const char *name, const char *text, struct error *err)
{
	struct reader r = { name, text, err, 1 };
	uint64_t total = 0;

	*file = (struct testfile){ 0 };
	if (strlen(text) > TESTFILE_BYTES_MAX)
		return fail(err, STATUS_FAILED, "%.200s: over %d bytes", name, TESTFILE_BYTES_MAX);
	if (!strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)))
		r.rest += strlen(BYTE_ORDER_MARK);
	for (advance(&r); r.mark == '{'; advance(&r)) {
		file->blocks =
			must(reallocarray(file->blocks, file->count + 1, sizeof(*file->blocks)));
		TRY(read_block(&r, &file->blocks[file->count]));
		total = add_u64(total, product_size(&file->blocks[file->count++]));
		if (total > TESTFILE_COMBINATIONS_MAX)
			return refuse(&r, "with this block, there are over %d combinations",
				      TESTFILE_COMBINATIONS_MAX);
	}
	return r.mark || !file->count ? unexpected(&r, "'{'") : 0;
}
