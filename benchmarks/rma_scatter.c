#include "harness/bench.h"

static const struct bench bench = {
	.name = "fi_rma_scatter",
	.summary = "Bandwidth of moving a list of blocks between two sets of regions",
	.description = "An iteration is a batch: the client writes or reads every block once, from "
		       "its place in the source regions to its place in the destination regions. "
		       "The time per batch runs from the first post until the last block has "
		       "landed, and the percentiles are of that time; usec/xfer is per block.",
	.caps = FI_MSG | FI_RMA,
	.style = STYLE_BATCH,
	.options = OPTS_SWEEP | OPTS_WINDOW | OPTS_SCATTER,
	SETTINGS({ "op", "write|read" }, { "endpoint", "rdm|msg" }, { "direction", "uni|bi" },
		 { "size", "64k" }),
	.run_pass = scatter_batches,
};

int main(int argc, char **argv)
{
	return bench_main(&bench, argc, argv);
}
