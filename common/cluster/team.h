/*
 * The ranks of one job. Rank 0 has a control channel to each of the others and keeps the watch
 * for all, so whatever ends the job reaches every rank in the same words.
 */
#pragma once

#include "control/watch.h"

/* A result lists every pair, which is a million at this size. */
#define TEAM_MAX 1024

struct team {
	unsigned rank, size;
	struct channel *channels; /* on rank 0, to rank 1 and up; elsewhere the one to rank 0 */
	size_t channel_count;
	struct watch watch; /* its callbacks are the caller's to set */
	struct error *err;
};

static inline bool team_leads(const struct team *team)
{
	return !team->rank;
}

/* Every rank calls each of these, in the same order. */

/* Gives up `ours`. Rank 0 gets a list by rank, and the others NULL. */
int team_gather(struct team *team, const char *type, json_t *ours, json_t **all);

/* Rank 0 gives `*value`, and the others get it. Each then owns it. */
int team_broadcast(struct team *team, const char *type, json_t **value);

/* As team_gather, but every rank gets the list. */
int team_share(struct team *team, const char *type, json_t *ours, json_t **all);

/* The least and the greatest of each of `count` numbers, which top out at INT64_MAX. */
struct range {
	uint64_t least, most;
};
int team_ranges(struct team *team, const char *type, const uint64_t *ours, struct range *ranges,
		size_t count);

int team_barrier(struct team *team, const char *type);

/* Keeps a provider going in every wait for a message; with `sleeps`, such waits do not spin. */
void team_idle(struct team *team, int (*idle)(void *context), void *context, bool sleeps);

/* Rank 0 lets work on this many bytes take longer than the timeout. */
void team_allow_for(struct team *team, uint64_t bytes);

/* Settles on one reason if the job failed, and waits for the others to let go. */
void team_part(struct team *team);
void team_close(struct team *team);
