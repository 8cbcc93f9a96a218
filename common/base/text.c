#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/arith.h"
#include "base/error.h"

char *text_trim(char *text)
{
	size_t length = strlen(text);

	while (length && isspace((unsigned char)text[length - 1]))
		text[--length] = '\0';
	while (isspace((unsigned char)*text))
		text++;
	return text;
}

char *text_fold(char *text)
{
	char *out = text;

	for (const char *in = text; *in; in++)
		if (!isspace((unsigned char)*in))
			*out++ = (char)tolower((unsigned char)*in);
	*out = '\0';
	return text;
}

void text_join(char *list, size_t size, const char *separator, const char *item)
{
	size_t used = strlen(list);

	snprintf(list + used, size - used, "%s%s", used ? separator : "", item);
}

bool text_among(const char *word, const char *alternatives)
{
	for (const char *next = alternatives;; next++) {
		size_t length = strcspn(next, "|");

		if (length == strlen(word) && !strncasecmp(word, next, length))
			return true;
		next += length;
		if (!*next)
			return false;
	}
}

bool text_matches(const char *word, const char *patterns, char separator)
{
	char *copy = must(strdup(patterns)), *rest = copy;
	bool matches = false;

	while (rest && !matches)
		matches = !fnmatch(text_trim(strsep(&rest, (char[]){ separator, '\0' })), word,
				   FNM_CASEFOLD);
	free(copy);
	return matches;
}

unsigned text_distance(const char *a, const char *b)
{
	uint64_t row[64];
	size_t length = strlen(b);

	if (length >= LENGTH(row))
		return LENGTH(row);
	for (size_t j = 0; j <= length; j++)
		row[j] = j;
	for (; *a; a++) {
		uint64_t diagonal = row[0]++;

		for (size_t j = 1; j <= length; j++) {
			bool same = tolower((unsigned char)*a) == tolower((unsigned char)b[j - 1]);
			uint64_t best = min_u64(diagonal + !same, min_u64(row[j], row[j - 1]) + 1);

			diagonal = row[j];
			row[j] = best;
		}
	}
	return (unsigned)row[length];
}

void text_defuse(char *text)
{
	for (; *text; text++)
		if (iscntrl((unsigned char)*text))
			*text = ' ';
}

json_t *text_json(const char *text)
{
	json_t *string = text ? json_string(text) : json_null();

	if (text && !string) {
		char *ascii = must(strdup(text));

		for (char *c = ascii; *c; c++)
			if (!isascii(*c))
				*c = '?';
		string = json_string(ascii);
		free(ascii);
	}
	return string;
}

json_t *hex_json(const void *bytes, size_t count)
{
	char *hex = must(calloc(2 * count + 1, 1));

	for (size_t i = 0; i < count; i++)
		snprintf(hex + 2 * i, 3, "%02x", ((const unsigned char *)bytes)[i]);

	json_t *string = json_string(hex);

	free(hex);
	return string;
}

bool hex_decode(const char *hex, void *bytes, size_t capacity, size_t *count)
{
	size_t digits = strspn(hex, "0123456789abcdef");

	if (hex[digits] || digits % 2 || digits / 2 > capacity)
		return false;
	*count = digits / 2;
	for (size_t i = 0; i < *count; i++) {
		char pair[] = { hex[2 * i], hex[2 * i + 1], '\0' };

		((unsigned char *)bytes)[i] = (unsigned char)strtoul(pair, NULL, 16);
	}
	return true;
}

void say(const char *format, ...)
{
	char line[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(line, sizeof(line), format, args);
	va_end(args);
	text_defuse(line);
	fprintf(stderr, "%s: %s\n", program_invocation_short_name, line);
}
