#include "arithmetic.h"

#include <complex.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

typedef unsigned __int128 bits_t;
typedef long double complex number_t;

enum sort {
	SIGNED,
	UNSIGNED,
	REAL,
	COMPLEX
};

static const struct encoding {
	const char *name;
	enum sort sort;
	unsigned size;
	int fraction; /* bits after the point */
} encodings[ELEMENT_TYPES] = {
	{ "FI_INT8", SIGNED, 1 },
	{ "FI_UINT8", UNSIGNED, 1 },
	{ "FI_INT16", SIGNED, 2 },
	{ "FI_UINT16", UNSIGNED, 2 },
	{ "FI_INT32", SIGNED, 4 },
	{ "FI_UINT32", UNSIGNED, 4 },
	{ "FI_INT64", SIGNED, 8 },
	{ "FI_UINT64", UNSIGNED, 8 },
	{ "FI_FLOAT", REAL, sizeof(float), FLT_MANT_DIG - 1 },
	{ "FI_DOUBLE", REAL, sizeof(double), DBL_MANT_DIG - 1 },
	{ "FI_FLOAT_COMPLEX", COMPLEX, 2 * sizeof(float), FLT_MANT_DIG - 1 },
	{ "FI_DOUBLE_COMPLEX", COMPLEX, 2 * sizeof(double), DBL_MANT_DIG - 1 },
	{ "FI_LONG_DOUBLE", REAL, sizeof(long double), LDBL_MANT_DIG - 1 },
	{ "FI_LONG_DOUBLE_COMPLEX", COMPLEX, 2 * sizeof(long double), LDBL_MANT_DIG - 1 },
	{ "FI_INT128", SIGNED, 16 },
	{ "FI_UINT128", UNSIGNED, 16 },
	{ "FI_FLOAT16", REAL, 2, 10 },
	{ "FI_BFLOAT16", REAL, 2, 7 },
	{ "FI_FLOAT8_E4M3", REAL, 1, 3 },
	{ "FI_FLOAT8_E5M2", REAL, 1, 2 },
};

/* Two values that are lost in any narrower type: one becomes 0, and the other 1. */
enum {
	NOT_ZERO = 100,
	NOT_ONE
};

/* The target, operand and compare value; then their imaginary parts. */
static const int8_t samples[SAMPLE_COUNT][2][3] = {
	{ { 3, 2, 3 }, { 1, 2, 1 } },   { { 2, 3, 1 }, { -1, 1, -1 } },
	{ { -2, 3, 1 }, { 2, -3, 0 } }, { { 1, -3, -2 } },
	{ { 0, 2, 0 }, { 0, 1, 1 } },   { { 3, 0, 4 } },
	{ { 0, 0, 1 }, { 2, 0, 2 } },   { { -1, 1, -1 } },
	{ { NOT_ONE, 0, 1 } },          { { NOT_ZERO, 1, 0 } },
	{ { 1, NOT_ZERO, NOT_ONE } },   { { 0, 0, -1 } },
};

const char *op_name(enum fi_op op)
{
	static const char *const names[OP_COUNT] = {
		"FI_MIN",         "FI_MAX",          "FI_SUM",      "FI_PROD",     "FI_LOR",
		"FI_LAND",        "FI_BOR",          "FI_BAND",     "FI_LXOR",     "FI_BXOR",
		"FI_ATOMIC_READ", "FI_ATOMIC_WRITE", "FI_CSWAP",    "FI_CSWAP_NE", "FI_CSWAP_LE",
		"FI_CSWAP_LT",    "FI_CSWAP_GE",     "FI_CSWAP_GT", "FI_MSWAP",    "FI_DIFF",
	};

	return names[op];
}

const char *element_name(enum fi_datatype type)
{
	return encodings[type].name;
}

size_t element_size(enum fi_datatype type)
{
	return encodings[type].size;
}

bool arithmetic_defines(enum fi_op op, enum fi_datatype type)
{
	bool needs_order = op == FI_MIN || op == FI_MAX || (op >= FI_CSWAP_LE && op <= FI_CSWAP_GT);

	if ((op == OP_DIFF || type > FI_UINT128) && fi_version() < FI_VERSION(2, 0))
		return false;
	return !needs_order || encodings[type].sort != COMPLEX;
}

/* Where the low `size` bytes of the widest integer lie. */
static char *low_bytes(bits_t *bits, size_t size)
{
	return (char *)bits + (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? sizeof(*bits) - size : 0);
}

static bits_t load_bits(const struct encoding *d, const void *element)
{
	bits_t bits = 0, sign = (bits_t)1 << (8 * d->size - 1);

	memcpy(low_bytes(&bits, d->size), element, d->size);
	return d->sort == SIGNED ? (bits ^ sign) - sign : bits;
}

static void store_bits(const struct encoding *d, void *element, bits_t bits)
{
	memcpy(element, low_bytes(&bits, d->size), d->size);
}

/* C has no type for reals of one or two bytes. The samples need only zero and normal ones. */
static int exponent_bias(const struct encoding *d)
{
	return (1 << (8 * (int)d->size - 2 - d->fraction)) - 1;
}

static long double load_short_real(const struct encoding *d, const void *element)
{
	int bits = (int)load_bits(d, element), sign = 1 << (8 * d->size - 1);
	int one = 1 << d->fraction, rest = bits & ~sign;
	long double value = ldexpl(one + rest % one, rest / one - exponent_bias(d) - d->fraction);

	return !rest ? 0 : bits & sign ? -value : value;
}

static void store_short_real(const struct encoding *d, void *element, long double value)
{
	int exponent, one = 1 << d->fraction;
	int digits = (int)ldexpl(frexpl(fabsl(value), &exponent), d->fraction + 1);
	int rest = digits ? (exponent - 1 + exponent_bias(d)) * one + digits - one : 0;

	store_bits(d, element, (value < 0) << (8 * d->size - 1) | rest);
}

union reals {
	float f[2];
	double d[2];
	long double l[2];
};

static number_t load_number(const struct encoding *d, const void *element)
{
	union reals parts;

	if (d->size < sizeof(float))
		return load_short_real(d, element);
	memset(&parts, 0, sizeof(parts));
	memcpy(&parts, element, d->size);
	if (d->fraction == FLT_MANT_DIG - 1)
		return parts.f[0] + parts.f[1] * I;
	return d->fraction == DBL_MANT_DIG - 1 ? parts.d[0] + parts.d[1] * I
					       : parts.l[0] + parts.l[1] * I;
}

static void store_number(const struct encoding *d, void *element, number_t value)
{
	/* A provider may compare the padding of an x87 long double too, so that stays zero. */
	size_t used = LDBL_MANT_DIG == 64 ? 10 : sizeof(long double);
	long double whole[] = { creall(value), cimagl(value) };
	union reals parts;

	if (d->size < sizeof(float)) {
		store_short_real(d, element, whole[0]);
		return;
	}
	memset(&parts, 0, sizeof(parts));
	for (int i = 0; i < 2; i++) {
		if (d->fraction == FLT_MANT_DIG - 1)
			parts.f[i] = (float)whole[i];
		else if (d->fraction == DBL_MANT_DIG - 1)
			parts.d[i] = (double)whole[i];
		else
			memcpy(&parts.l[i], &whole[i], used);
	}
	memcpy(element, &parts, d->size);
}

void element_sample(enum fi_datatype type, size_t sample, enum role role, void *element)
{
	const struct encoding *d = &encodings[type];
	int real = role == ROLE_RESULT ? 7 : samples[sample][0][role];
	int imaginary = role == ROLE_RESULT ? 0 : samples[sample][1][role];

	if (d->sort < REAL)
		store_bits(d, element,
			   real < NOT_ZERO ? (bits_t)real
					   : ((bits_t)1 << (8 * d->size - 2)) + (real == NOT_ONE));
	else if (real < NOT_ZERO)
		store_number(d, element, (long double)real + (long double)imaginary * I);
	else
		store_number(d, element, real == NOT_ONE ? 1 + ldexpl(1, -d->fraction) : 0.5L);
}

bool element_equals(enum fi_datatype type, const void *a, const void *b)
{
	const struct encoding *d = &encodings[type];

	return !memcmp(a, b, d->size) ||
	       (d->sort >= REAL && load_number(d, a) == load_number(d, b));
}

static bool is_less(const struct encoding *d, const void *a, const void *b)
{
	if (d->sort == SIGNED)
		return (__int128)load_bits(d, a) < (__int128)load_bits(d, b);
	if (d->sort == UNSIGNED)
		return load_bits(d, a) < load_bits(d, b);
	return creall(load_number(d, a)) < creall(load_number(d, b));
}

/* For the operations that leave either the target or the operand. */
static bool takes_operand(enum fi_op op, enum fi_datatype type, const void *target,
			  const void *operand, const void *compare)
{
	const struct encoding *d = &encodings[type];

	switch (op) {
	case FI_MIN:
		return is_less(d, operand, target);
	case FI_MAX:
		return is_less(d, target, operand);
	case FI_CSWAP:
		return element_equals(type, compare, target);
	case FI_CSWAP_NE:
		return !element_equals(type, compare, target);
	case FI_CSWAP_LE:
		return !is_less(d, target, compare);
	case FI_CSWAP_LT:
		return is_less(d, compare, target);
	case FI_CSWAP_GE:
		return !is_less(d, compare, target);
	case FI_CSWAP_GT:
		return is_less(d, target, compare);
	default:
		return op == FI_ATOMIC_WRITE;
	}
}

static void apply_bitwise(enum fi_op op, size_t size, uint8_t *target, const uint8_t *operand,
			  const uint8_t *mask)
{
	for (size_t i = 0; i < size; i++)
		target[i] = op == FI_BOR    ? target[i] | operand[i]
			    : op == FI_BAND ? target[i] & operand[i]
			    : op == FI_BXOR ? target[i] ^ operand[i]
					    : (operand[i] & mask[i]) | (target[i] & ~mask[i]);
}

#define CALCULATE(op, a, b)                                                                        \
	((op) == FI_SUM    ? (a) + (b)                                                             \
	 : (op) == OP_DIFF ? (a) - (b)                                                             \
	 : (op) == FI_PROD ? (a) * (b)                                                             \
	 : (op) == FI_LOR  ? (a) != 0 || (b) != 0                                                  \
	 : (op) == FI_LAND ? (a) != 0 && (b) != 0                                                  \
			   : ((a) != 0) != ((b) != 0))

void element_apply(enum fi_op op, enum fi_datatype type, void *target, const void *operand,
		   const void *compare)
{
	const struct encoding *d = &encodings[type];
	bool calculates = (op >= FI_SUM && op <= FI_LAND) || op == FI_LXOR || op == OP_DIFF;

	if (op == FI_BOR || op == FI_BAND || op == FI_BXOR || op == FI_MSWAP)
		apply_bitwise(op, d->size, target, operand, compare);
	else if (calculates && d->sort < REAL)
		store_bits(d, target, CALCULATE(op, load_bits(d, target), load_bits(d, operand)));
	else if (calculates)
		store_number(d, target,
			     CALCULATE(op, load_number(d, target), load_number(d, operand)));
	else if (takes_operand(op, type, target, operand, compare))
		memcpy(target, operand, d->size);
}

struct words element_text(enum fi_datatype type, const void *element)
{
	const struct encoding *d = &encodings[type];
	bits_t bits = d->sort < REAL ? load_bits(d, element) : 0;
	number_t number = d->sort < REAL ? 0 : load_number(d, element);
	struct words words;

	if (d->sort >= REAL)
		snprintf(words.text, sizeof(words.text),
			 d->sort == COMPLEX ? "%.21Lg%+.21Lgi" : "%.21Lg", creall(number),
			 cimagl(number));
	else if (d->sort == SIGNED && bits == (bits_t)(int64_t)bits)
		snprintf(words.text, sizeof(words.text), "%" PRId64, (int64_t)bits);
	else if (bits >> 64)
		snprintf(words.text, sizeof(words.text), "0x%" PRIx64 "%016" PRIx64,
			 (uint64_t)(bits >> 64), (uint64_t)bits);
	else
		snprintf(words.text, sizeof(words.text), "%" PRIu64, (uint64_t)bits);
	return words;
}
