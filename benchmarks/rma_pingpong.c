#include "harness/bench.h"

static const struct bench bench = {
	.name = "fi_rma_pingpong",
	.summary = "Latency of RMA write, writedata and read",
	.description =
		"For write and writedata the latency is half a round trip: from one write of the\n"
		"client's to its next, with the server's write in between, divided by two. A "
		"plain\n"
		"write is noticed by spinning on its last byte, or on every byte with -v. For\n"
		"read it is the whole time from posting until the completion has been read.",
	.caps = FI_MSG | FI_RMA,
	.style = STYLE_PINGPONG,
	.options = OPTS_SWEEP | OPTS_SLOTS,
	SETTINGS({ "op", "write|writedata|read" }, { "endpoint", "rdm|msg" }),
	.run_pass = pingpong,
};

int main(int argc, char **argv)
{
	return bench_main(&bench, argc, argv);
}
