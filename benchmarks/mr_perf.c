#include "harness/bench.h"

static const struct bench bench = {
	.name = "fi_mr_perf",
	.summary = "Cost of registering and releasing memory",
	.description = "The latency is one registration plus its release, on the client. fresh "
		       "maps and writes new memory for each, outside the timed part, so no cache "
		       "can know it; cached registers the same buffer again. A registration is "
		       "checked by a write from the server, also outside the timed part.",
	.caps = FI_MSG | FI_RMA,
	.style = STYLE_REGISTRATION,
	.options = OPTS_SWEEP,
	SETTINGS({ "op", "fresh|cached" }, { "endpoint", "rdm|msg" }),
	.run_pass = registration_cost,
};

int main(int argc, char **argv)
{
	return bench_main(&bench, argc, argv);
}
