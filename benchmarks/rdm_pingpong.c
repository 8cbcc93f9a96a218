#include "harness/bench.h"

static const struct bench bench = {
	.name = "fi_rdm_pingpong",
	.summary = "Latency of messages over a reliable datagram endpoint",
	.description = ABOUT_ROUND_TRIPS,
	.caps = FI_MSG,
	.style = STYLE_PINGPONG,
	.options = OPTS_SWEEP | OPTS_SLOTS | OPTS_PREPOST,
	SETTINGS({ "op", "msg" }, { "endpoint", "rdm" }),
	.run_pass = pingpong,
};

int main(int argc, char **argv)
{
	return bench_main(&bench, argc, argv);
}
