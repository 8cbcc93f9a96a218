#include "harness/bench.h"

static const struct bench bench = {
	.name = "fi_rma_bw",
	.summary = "Bandwidth of RMA write, writedata and read",
	.description =
		"Streams transfers through a window. The clock starts with nothing in flight and\n"
		"stops when the data has landed. Rates are per direction.",
	.caps = FI_MSG | FI_RMA,
	.options = OPTS_SWEEP | OPTS_WINDOW,
	SETTINGS({ "op", "write|writedata|read" }, { "endpoint", "rdm|msg" }),
	.run_pass = bandwidth_rma,
};

int main(int argc, char **argv)
{
	return bench_main(&bench, argc, argv);
}
