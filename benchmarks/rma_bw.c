#include "harness/bench.h"

static const struct bench bench = {
	.name = "fi_rma_bw",
	.summary = "Bandwidth of RMA write, writedata and read",
	.description = ABOUT_STREAMS,
	.caps = FI_MSG | FI_RMA,
	.style = STYLE_STREAM,
	.options = OPTS_SWEEP | OPTS_SLOTS | OPTS_WINDOW,
	SETTINGS({ "op", "write|writedata|read" }, { "endpoint", "rdm|msg" }),
	.run_pass = bandwidth_rma,
};

int main(int argc, char **argv)
{
	return bench_main(&bench, argc, argv);
}
