#include "harness/bench.h"

static const struct bench bench = {
	.name = "fi_rma_pingpong",
	.summary = "Latency of RMA write, writedata and read",
	.description =
		"For write and writedata the latency is half a round trip: from the client's write "
		"until it notices the server's, divided by two. A plain write is noticed by "
		"spinning on its last byte, or with -v on all; in device memory each look is a "
		"copy to the host. For read it is the whole time from post to completion.",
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
