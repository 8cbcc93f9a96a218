/*
 * Numbers with units. Parsers take trimmed text and return NULL, or what is wrong with it.
 * They work in integers, so a value is either exact or refused.
 */
#pragma once

#include <stdint.h>

const char *parse_size(const char *text, uint64_t *bytes);
const char *parse_count(const char *text, uint64_t *count);
const char *parse_duration(const char *text, uint64_t *ns);

/* Returned by value, so that a call can stand in an argument list. */
struct label {
	char text[32];
};

/* Exact, with a binary suffix where one fits: 100, 4k, 1.5m, 4097. */
struct label label_size(uint64_t bytes);

/* Cut short as in fabtests' total column: 1.2m, 19m. */
struct label label_total(double bytes);

/* Exact up to seven digits, with a decimal suffix where one fits: 20k, 1500, 12.3m. */
struct label label_count(uint64_t count);

/* At least two decimals and four significant digits. */
struct label label_figure(double value);
