#include "harness/bench.h"

static const struct bench bench = {
	.name = "fi_rma_tx_completion",
	.summary = "Time from posting an RMA operation to its local completion",
	.description = "The latency runs from the client's post until it has read the completion, "
		       "or until the call returns if it injects. A write need not have landed by "
		       "then, unless -U is given. Checking is outside the timed part.",
	.caps = FI_MSG | FI_RMA,
	.style = STYLE_SINGLE,
	.options = OPTS_SWEEP | OPTS_SLOTS,
	SETTINGS({ "op", "write|writedata|read" }, { "endpoint", "rdm|msg" }),
	.run_pass = stream_pass,
};

int main(int argc, char **argv)
{
	return bench_main(&bench, argc, argv);
}
