/* cmocka, and a seeded source of test cases. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* base/error.h has a macro of the same name. */
#undef fail

#define TEST(name) static void name(__attribute__((unused)) void **state)

/* xorshift64*; the seed must not be 0. */
static inline uint64_t draw(uint64_t *seed)
{
	*seed ^= *seed >> 12;
	*seed ^= *seed << 25;
	*seed ^= *seed >> 27;
	return *seed * UINT64_C(0x2545f4914f6cdd1d);
}

static inline uint64_t draw_below(uint64_t *seed, uint64_t bound)
{
	return (draw(seed) >> 8) % bound;
}

/* Between 0 and 1, and neither. */
static inline double draw_unit(uint64_t *seed)
{
	return ((double)(draw(seed) >> 12) + 0.5) / 0x1p52;
}
