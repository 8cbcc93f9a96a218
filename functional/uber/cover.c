#include "cover.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"

/* Setting up an endpoint costs about as much as this many combinations. */
#define SETUP_COST 4

/* For each value of an axis, the values of each other axis that it has met. */
typedef uint32_t meetings[AXIS_COUNT][AXIS_WORDS_MAX][AXIS_COUNT];

struct candidate {
	unsigned gain; /* when last counted; it can only have fallen since */
	bool is_set_up;
};

/* An axis is paired with itself too, so that one that varies alone is still covered. */
static unsigned count_new_pairs(meetings met, const struct combination *c)
{
	unsigned gain = 0;

	for (int a = 0; a < AXIS_COUNT; a++)
		for (int b = a; b < AXIS_COUNT; b++)
			gain += !(met[a][c->at[a]][b] >> c->at[b] & 1);
	return gain;
}

static void note_pairs(meetings met, const struct combination *c)
{
	for (int a = 0; a < AXIS_COUNT; a++)
		for (int b = a; b < AXIS_COUNT; b++)
			met[a][c->at[a]][b] |= UINT32_C(1) << c->at[b];
}

static unsigned score(const struct candidate *candidate)
{
	return candidate->gain * (candidate->is_set_up ? SETUP_COST : 1);
}

size_t cover_pairs(struct combination *items, size_t count)
{
	struct candidate *candidates = must(calloc(count + 1, sizeof(*candidates)));
	meetings met = { 0 };
	size_t chosen = 0;

	for (size_t i = 0; i < count; i++)
		candidates[i].gain = AXIS_COUNT * AXIS_COUNT;
	for (;; chosen++) {
		size_t best = count;

		for (size_t i = chosen; i < count; i++) {
			if (score(&candidates[i]) <= score(&candidates[best]))
				continue;
			candidates[i].gain = count_new_pairs(met, &items[i]);
			if (score(&candidates[i]) > score(&candidates[best]))
				best = i;
		}
		if (best == count)
			break;

		struct combination winner = items[best];

		items[best] = items[chosen];
		items[chosen] = winner;
		candidates[best] = candidates[chosen];
		note_pairs(met, &winner);
		for (size_t i = chosen; i < count; i++)
			candidates[i].is_set_up |=
				!memcmp(items[i].at, winner.at, SETUP_AXES * sizeof(winner.at[0]));
	}
	free(candidates);
	return chosen;
}
