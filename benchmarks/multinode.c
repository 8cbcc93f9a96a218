#include "cluster/job.h"

static const struct program program = {
	.name = "fi_multinode",
	.summary = "Bandwidth among many ranks, in all and pair by pair",
	.description = "All the pairs of a pattern stream at once. The row gives their aggregate, "
		       "and names the slowest." ABOUT_RANKS,
	.options = OPTS_SWEEP,
	CLUSTER_SETTINGS({ "size", "l:64,4k,256k" },
			 { "window", "8", "most transfers outstanding to each peer" },
			 { "delivery-complete" }),
	CLUSTER_OPTIONS(
		{ "pattern", "z", TYPE_WORD, SCOPE_BOTH, OWN(OWN_PATTERN), "who sends to whom",
		  WORDS("all", "full_mesh|full-mesh|mesh", "ring", "gather|incast", "broadcast",
			"pairs|bisection"),
		  .fallback = "all" },
		{ "transfer", "xC", TYPE_WORD, SCOPE_BOTH, OWN(OWN_TRANSFER),
		  "tagged messages, or RMA writes", WORDS("msg", "rma"), .fallback = "msg" }),
};

int main(int argc, char **argv)
{
	return cluster_main(&program, &traffic, argc, argv);
}
