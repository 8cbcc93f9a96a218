#include "base/units.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/arith.h"
#include "base/clock.h"
#include "base/text.h"

#define TOO_LARGE "too large"

struct unit {
	const char *spellings;
	uint64_t factor;
};

/* digits * 10^exponent, or a hexadecimal number. */
struct number {
	unsigned __int128 digits;
	long exponent;
};

/* Returns the text after the number, or NULL if there is no number. */
static const char *scan_number(const char *text, struct number *number)
{
	bool hex = text[0] == '0' && tolower(text[1]) == 'x', point = false, any = false;

	*number = (struct number){ 0 };
	for (text += hex ? 2 : 0;; text++) {
		int c = tolower((unsigned char)*text);

		if (c == '.' && !hex && !point) {
			point = true;
			continue;
		}
		if (hex ? !isxdigit(c) : !isdigit(c))
			break;
		any = true;
		if (number->digits > UINT64_MAX && !point)
			continue; /* already too large */
		if (number->digits > UINT64_MAX && c == '0')
			continue; /* a trailing zero */
		if (number->digits > UINT64_MAX)
			return NULL;
		number->digits =
			number->digits * (hex ? 16 : 10) + (isdigit(c) ? c - '0' : c - 'a' + 10);
		number->exponent -= point;
	}
	if (tolower((unsigned char)*text) == 'e' &&
	    isdigit((unsigned char)text[1 + (text[1] == '-' || text[1] == '+')])) {
		char *end;
		long exponent = strtol(text + 1, &end, 10);

		if (exponent < -30 || exponent > 30 || number->digits > UINT64_MAX)
			return NULL;
		number->exponent += exponent;
		text = end;
	}
	return any ? text : NULL;
}

static const char *scale(struct number number, uint64_t factor, uint64_t *value)
{
	unsigned __int128 product = number.digits * factor;

	for (; number.exponent < 0; number.exponent++) {
		if (product % 10)
			return "not a whole number";
		product /= 10;
	}
	for (; number.exponent > 0 && product <= INT64_MAX; number.exponent--)
		product *= 10;
	if (product > INT64_MAX)
		return TOO_LARGE;
	*value = (uint64_t)product;
	return NULL;
}

static const char *parse(const char *text, const struct unit *units, const char *expected,
			 uint64_t *value)
{
	struct number number;
	const char *suffix = scan_number(text + (*text == '+'), &number);

	if (*text == '-')
		return "must not be negative";
	if (!suffix)
		return expected;
	suffix += strspn(suffix, " \t");
	for (; units->spellings; units++) {
		if (!text_among(suffix, units->spellings))
			continue;
		if (!units->factor)
			return "kB, MB and GB may be decimal or binary; write KiB, MiB, GiB or "
			       "bytes";
		return scale(number, units->factor, value);
	}
	return expected;
}

const char *parse_size(const char *text, uint64_t *bytes)
{
	static const struct unit units[] = {
		{ "|b", 1 },         { "k|ki|kib", KIB },       { "m|mi|mib", MIB },
		{ "g|gi|gib", GIB }, { "t|ti|tib", KIB * GIB }, { "kb|mb|gb|tb", 0 },
		{ NULL, 0 },
	};

	return parse(text, units, "not a size such as 4096, 4k, 1.5MiB or 0x1000", bytes);
}

const char *parse_count(const char *text, uint64_t *count)
{
	static const struct unit units[] = { { "", 1 }, { NULL, 0 } };

	return parse(text, units, "not a number such as 1000 or 1e6", count);
}

const char *parse_duration(const char *text, uint64_t *ns)
{
	static const struct unit units[] = {
		{ "|s|sec", NS_PER_S },   { "ms", NS_PER_MS }, { "min", 60 * NS_PER_S },
		{ "h", 3600 * NS_PER_S }, { NULL, 0 },
	};

	return parse(text, units, "not a time such as 20, 0.5s, 250ms or 2min", ns);
}

struct label label_size(uint64_t bytes)
{
	struct label label;

	for (int power = 3; power > 0; power--) {
		uint64_t unit = UINT64_C(1) << (10 * power);
		bool half = bytes % unit == unit / 2 && bytes < 10 * unit;

		if (bytes >= unit && (half || bytes % unit == 0)) {
			snprintf(label.text, sizeof(label.text), "%" PRIu64 "%s%c", bytes / unit,
				 half ? ".5" : "", " kmg"[power]);
			return label;
		}
	}
	snprintf(label.text, sizeof(label.text), "%" PRIu64, bytes);
	return label;
}

/* One truncated decimal below `decimal_below` units, unless it is zero. */
static struct label abbreviate(double value, double step, const char *suffixes,
			       double decimal_below)
{
	struct label label;
	int power = 0;

	for (; value >= step && power < 3; power++)
		value /= step;

	double tenths = floor(value * 10 + 1e-9);
	bool decimal = value < decimal_below && fmod(tenths, 10) != 0;

	snprintf(label.text, sizeof(label.text), "%.*f%.*s", decimal,
		 decimal ? tenths / 10 : floor(value), power > 0, suffixes + power);
	return label;
}

struct label label_total(double bytes)
{
	return abbreviate(bytes, 1024, " kmg", 10);
}

struct label label_count(uint64_t count)
{
	struct label label;

	if (count >= 10000000 || count % (count < 1000000 ? 1000 : 1000000) == 0)
		return abbreviate((double)count, 1000, " kmb", 1000);
	snprintf(label.text, sizeof(label.text), "%" PRIu64, count);
	return label;
}

struct label label_figure(double value)
{
	struct label label;
	int decimals = value > 0 && value < 10 ? 3 - (int)floor(log10(value)) : 2;

	snprintf(label.text, sizeof(label.text), "%.*f", decimals > 9 ? 9 : decimals, value);
	return label;
}
