/* The three ways to start a job. Each leaves rank 0 listening, and the others ready to call it. */
#pragma once

#include <sys/types.h>

#include "cluster/launcher.h"
#include "config/config.h"
#include "control/meet.h"

/* The rank of a process that will be told its number by rank 0. */
#define RANK_UNKNOWN UINT32_MAX

struct start {
	unsigned rank, size;
	bool is_numbered; /* every rank knows its number */
	struct listener listener;
	struct call call;
	struct launcher launcher;
	pid_t *children; /* --local: by rank, in rank 0 */
};

/* With --local it returns in every rank. */
int start_ranks(struct start *start, const struct config *cfg, struct error *err);

/* May be called from the watch thread. */
void start_kill_children(const struct start *start);

/* Collects the local ranks, whose failure becomes ours. */
void start_close(struct start *start, const struct config *cfg, struct error *err);
