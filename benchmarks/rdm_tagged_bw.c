#include "harness/bench.h"

static const struct bench bench = {
	.name = "fi_rdm_tagged_bw",
	.summary = "Bandwidth of tagged messages",
	.description = ABOUT_STREAMS,
	.caps = FI_TAGGED,
	.style = STYLE_STREAM,
	.options = OPTS_SWEEP | OPTS_SLOTS | OPTS_WINDOW,
	SETTINGS({ "op", "tagged" }, { "endpoint", "rdm" }),
	.run_pass = stream_pass,
};

int main(int argc, char **argv)
{
	return bench_main(&bench, argc, argv);
}
