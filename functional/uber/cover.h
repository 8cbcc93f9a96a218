/* A few combinations, among which any two values meet that meet in any of the many. */
#pragma once

#include "axes.h"

/*
 * Moves them to the front, and gives their number. It favours those that share an endpoint, and the
 * same input always gives the same choice. No value may reach AXIS_WORDS_MAX.
 */
size_t cover_pairs(struct combination *items, size_t count);
