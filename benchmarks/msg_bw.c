#include "harness/bench.h"

static const struct bench bench = {
	.name = "fi_msg_bw",
	.summary = "Bandwidth of messages over a connected endpoint",
	.description = ABOUT_STREAMS,
	.caps = FI_MSG,
	.style = STYLE_STREAM,
	.options = OPTS_SWEEP | OPTS_SLOTS | OPTS_WINDOW,
	SETTINGS({ "op", "msg|tagged" }, { "endpoint", "msg" }),
	.run_pass = stream_pass,
};

int main(int argc, char **argv)
{
	return bench_main(&bench, argc, argv);
}
