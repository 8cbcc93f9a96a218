#include "harness/bench.h"

static const struct bench bench = {
	.name = "fi_rdm_bw",
	.summary = "Bandwidth of messages over a reliable datagram endpoint",
	.description = ABOUT_STREAMS,
	.caps = FI_MSG,
	.style = STYLE_STREAM,
	.options = OPTS_SWEEP | OPTS_SLOTS | OPTS_WINDOW,
	SETTINGS({ "op", "msg" }, { "endpoint", "rdm" }),
	.run_pass = stream_pass,
};

int main(int argc, char **argv)
{
	return bench_main(&bench, argc, argv);
}
