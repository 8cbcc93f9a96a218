/* Strings as people type them and as they cross the wire. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stddef.h>

/* Drops white space from both ends, in place. */
char *text_trim(char *text);

/* Drops all white space and capitals, in place: "TCP; ofi_rxm" can mean only one provider. */
char *text_fold(char *text);

/* Adds an item to the list in `list`, after `separator` unless it is the first. */
void text_join(char *list, size_t size, const char *separator, const char *item);

/* Whether `word` is one of `alternatives`, written "one|two", in any letter case. */
bool text_among(const char *word, const char *alternatives);

/* Whether `word` fits one of the shell patterns in a list, in any letter case. */
bool text_matches(const char *word, const char *patterns, char separator);

/* How many letters must change to turn one word into the other; large for long words. */
unsigned text_distance(const char *a, const char *b);

/* Replaces control characters, so that a peer's words cannot drive the terminal. */
void text_defuse(char *text);

/* A JSON string, or null for NULL. Bytes that are not UTF-8 become '?'. */
json_t *text_json(const char *text);

json_t *hex_json(const void *bytes, size_t count);

/* Returns false unless `hex` is at most `capacity` bytes in hexadecimal. */
bool hex_decode(const char *hex, void *bytes, size_t capacity, size_t *count);

/* Prints one line on stderr, after the program's name. */
__attribute__((format(printf, 1, 2))) void say(const char *format, ...);
