/* Rank 0 collects the ranks, numbers them, and makes their options one. */
#pragma once

#include "cluster/start.h"
#include "cluster/team.h"

/* Where a rank stands among the others. */
struct seat {
	unsigned host;              /* the lowest rank under the same kernel */
	unsigned index, neighbours; /* among the ranks there, and how many they are */
	bool is_crowded;            /* they are more than their cores */
	bool is_scout;              /* rank 1, or the first rank in its network namespace */
};

struct muster {
	struct seat own;
	struct seat *seats; /* by rank, on rank 0 only; from malloc */
};

/* Fills in the team, and starts its watch. */
int muster_team(struct muster *muster, struct team *team, struct start *start, struct config *cfg);
