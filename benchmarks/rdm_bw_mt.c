#include "harness/bench.h"

static const struct bench bench = {
	.name = "fi_rdm_bw_mt",
	.summary = "Bandwidth of messages from several threads",
	.description = "Each thread has its own endpoint and keeps one message outstanding. One "
		       "clock runs from the moment that all are ready until the last data has "
		       "landed. Iterations are per thread; rates are those of all threads "
		       "together, or with -g of those that send from the client.",
	.caps = FI_MSG,
	.style = STYLE_STREAM,
	.options = OPTS_SWEEP | OPTS_SLOTS | OPTS_WINDOW | OPTS_THREADS,
	SETTINGS({ "op", "msg|tagged" }, { "endpoint", "rdm" }, { "window", "1" }),
	.run_pass = bandwidth_threads,
};

int main(int argc, char **argv)
{
	return bench_main(&bench, argc, argv);
}
