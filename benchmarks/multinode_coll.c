#include "cluster/job.h"

static const struct program program = {
	.name = "fi_multinode_coll",
	.summary = "Time and results of the provider's collectives",
	.description =
		"Runs each collective that the provider advertises, one call at a time, and checks "
		"its values. A size is that of one rank's block of 64-bit integers." ABOUT_RANKS,
	.options = OPTS_SWEEP,
	CLUSTER_SETTINGS({ "size", "l:8,256" }),
	CLUSTER_OPTIONS({ "pattern", "z", TYPE_WORD, SCOPE_BOTH, OWN(OWN_PATTERN), "the collective",
			  WORDS("all", "barrier", "allreduce", "allgather", "scatter", "gather",
				"reduce", "reduce_scatter", "alltoall", "broadcast"),
			  .fallback = "all" }),
};

int main(int argc, char **argv)
{
	return cluster_main(&program, &collectives, argc, argv);
}
