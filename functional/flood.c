#include <poll.h>

#include "base/clock.h"
#include "base/text.h"
#include "shared/burst.h"

#define NAP_MS 50

enum {
	DELAY /* -T */
};

enum {
	KEPT,   /* one set of buffers */
	CHURNED /* new buffers and regions for each round */
};

static bool is_first_to_run(const struct trial *t);

/* The provider gets no chance to make progress, but each step shows that nothing has stalled. */
static void stay_away(struct trial *t)
{
	uint64_t end = now_ns() + t->cfg->own[DELAY].number;

	for (int left; (left = ms_until(end));) {
		trial_step(t, "keeping the sender waiting, as -T asks");
		poll(NULL, 0, (int)min_u64((uint64_t)left, NAP_MS));
	}
}

static void renew_buffers(struct burst *burst, size_t size)
{
	for (size_t i = 0; burst->blocks && i < burst->count; i++)
		block_unregister(burst->blocks[i]);
	burst_equip(burst, size);
}

static void flood_arrives(struct trial *t)
{
	struct port *port = port_open(t, NULL);
	const struct size_list *sizes = message_sizes(port);
	struct burst burst = { port, t->cfg->window, t->test_case->caps };

	/* Until the peers are connected, no send would be taken. */
	pass_message(port, true, 1, 1);
	if (t->variant == KEPT)
		burst_equip(&burst, largest_size(sizes));
	for (uint64_t round = 0; round < sizes->count * t->cfg->iterations; round++) {
		size_t size = sizes->bytes[round % sizes->count];

		if (t->variant == CHURNED)
			renew_buffers(&burst, size);
		burst_begin(&burst, size);
		if (!round && !t->is_client && is_first_to_run(t))
			stay_away(t);
		burst_unexpected(&burst);
	}
}

#define RULE "messages that find no receive are kept or retried, and each arrives once"

static const struct test_case cases[] = {
	{ "untagged", flood_arrives, "fi_domain(3)", RULE, FI_MSG, RETRIED },
	{ "tagged", flood_arrives, "fi_domain(3)", RULE, FI_TAGGED, RETRIED },
	{ "churn", flood_arrives, "fi_mr(3)",
	  "messages arrive whole while the regions of earlier ones are closed and new ones opened",
	  FI_MSG, RETRIED, .variant = CHURNED },
};

static bool is_first_to_run(const struct trial *t)
{
	const struct test_case *first = cases;

	while (t->cfg->cases[0] && !text_matches(first->name, t->cfg->cases, ','))
		first++;
	return t->test_case == first;
}

/* clang-format off */
static const struct test test = {
	.name = "fi_flood",
	.summary = "A flood of messages for a receiver that is not ready",
	.description = "Sends a window of messages before any receive is posted, and checks each.",
	.options = OPTS_PAIR | OPTS_DATA,
	SETTINGS({ "endpoint", "rdm|msg" },
		 { "size", "l:64,1k,20k" },
		 { "window", "64", "messages in a flood" },
		 { "iterations", "1", "floods of each size" }),
	OWN_OPTIONS({ "delay", "T", TYPE_DURATION, SCOPE_BOTH, OWN(DELAY),
		      "the receiver sleeps this long during the run's first flood",
		      .fallback = "0", .max = 3600 * NS_PER_S }),
	CASES(cases),
};
/* clang-format on */

int main(int argc, char **argv)
{
	return test_main(&test, argc, argv);
}
