#include "harness/bench.h"

static const struct bench bench = {
	.name = "fi_rdm_cntr_pingpong",
	.summary = "Latency of messages whose completions are counted",
	.description = ABOUT_ROUND_TRIPS,
	.caps = FI_MSG,
	.style = STYLE_PINGPONG,
	.options = OPTS_SWEEP | OPTS_SLOTS | OPTS_PREPOST,
	SETTINGS({ "op", "msg" }, { "endpoint", "rdm" }, { "completion", "counter" },
		 { "wait", "sread|spin|fd|yield" }),
	.run_pass = pingpong,
};

int main(int argc, char **argv)
{
	return bench_main(&bench, argc, argv);
}
