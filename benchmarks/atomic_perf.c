#include "harness/bench.h"

static const struct bench bench = {
	.name = "fi_atomic_perf",
	.summary = "Latency and rate of atomic operations",
	.description =
		"base and fetch add (FI_SUM), and compare swaps (FI_CSWAP), one element unless -S "
		"gives more bytes. With a window of 1 the latency runs from the post until the "
		"result is back, or for base until FI_DELIVERY_COMPLETE. A wider window, or "
		"--direction bi, streams them and gives the rate up to the last one's landing.",
	.caps = FI_MSG | FI_ATOMIC,
	.style = STYLE_SINGLE,
	.options = OPTS_SWEEP | OPTS_SLOTS | OPTS_WINDOW | OPTS_ATOMIC,
	SETTINGS({ "op", "fetch|base|compare" }, { "endpoint", "rdm|msg" }, { "window", "1" },
		 { "size", "8" }),
	.run_pass = stream_pass,
};

int main(int argc, char **argv)
{
	return bench_main(&bench, argc, argv);
}
