#include "harness/bench.h"

static const struct bench bench = {
	.name = "fi_dgram_pingpong",
	.summary = "Latency and loss of unreliable datagrams",
	.description = ABOUT_ROUND_TRIPS
	" A trip that gets no reply is counted as lost and repeated; its time is left out.",
	.caps = FI_MSG,
	.style = STYLE_PINGPONG,
	.options = OPTS_SWEEP | OPTS_DATAGRAM,
	SETTINGS({ "op", "msg" }, { "endpoint", "dgram" }),
	.run_pass = pingpong_datagram,
};

int main(int argc, char **argv)
{
	return bench_main(&bench, argc, argv);
}
