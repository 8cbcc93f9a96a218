#include "harness/bench.h"

static const struct bench bench = {
	.name = "fi_rdm_tagged_pingpong",
	.summary = "Latency of tagged messages",
	.description = ABOUT_ROUND_TRIPS,
	.caps = FI_TAGGED,
	.style = STYLE_PINGPONG,
	.options = OPTS_SWEEP | OPTS_SLOTS | OPTS_PREPOST,
	SETTINGS({ "op", "tagged" }, { "endpoint", "rdm" }),
	.run_pass = pingpong,
};

int main(int argc, char **argv)
{
	return bench_main(&bench, argc, argv);
}
