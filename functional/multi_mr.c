#include <stdio.h>

#include "conform/test.h"
#include "shared/ports.h"

#define SIZE 200

enum {
	COUNT
}; /* -c */

static void keys(struct trial *t)
{
	size_t count = t->cfg->own[COUNT].number;
	struct port *port = port_open(t, NULL);
	struct port **ports = trial_alloc(count * sizeof(struct port *));

	for (size_t i = 0; i < count; i++)
		ports[i] = port;

	struct block **targets = ports_targets(ports, count);

	ports_trade_rma(targets, count, 0);
	if (count == 1)
		return;
	block_unregister(targets[0]);
	ports_trade_rma(targets + 1, count - 1, 1);
}

/* A region of the server's, as either side sees it. */
struct counted {
	struct block *block;
	struct remote remote;
	struct fid_cntr *counter;
	uint64_t *writes; /* that its counter should have seen */
	char title[48];
};

static struct counted *open_counted(struct port *port, size_t count, bool share_counter)
{
	struct trial *t = port->trial;
	struct counted *all = trial_alloc(count * sizeof(*all));

	for (struct counted *r = all; r < all + count; r++) {
		if (share_counter && r != all) {
			*r = *all;
		} else {
			r->counter = t->is_client ? NULL : counter_open(t, port->domain);
			r->writes = trial_alloc(sizeof(*r->writes));
		}
		snprintf(r->title, sizeof(r->title), "the counter of region %td", r - all);
		r->block = block_planned(port, SIZE, &(struct block_plan){ .counter = r->counter });
		r->remote = block_trade(port, t->is_client ? NULL : r->block);
	}
	return all;
}

static void counted_write(struct trial *t, struct counted *r, uint64_t seed)
{
	if (t->is_client) {
		await_done(post_write(r->block, SIZE, seed, r->remote));
	} else {
		await_count(t, r->counter, r->title, ++*r->writes);
		block_expect(r->block, 0, SIZE, seed);
	}
	trial_barrier(t, "the write is checked");
}

static void counters(struct trial *t)
{
	size_t count = t->cfg->own[COUNT].number;
	struct port *port = port_open(t, NULL);
	struct counted *all = open_counted(port, count, t->variant);

	for (size_t i = 0; i < count; i++)
		counted_write(t, &all[i], i);
	/* So that the counts differ, and a read has something to find. */
	counted_write(t, all, count);
	if (t->is_client) {
		struct block *copy = block_new(port, SIZE);

		await_done(post_read(copy, SIZE, all->remote));
		block_expect(copy, 0, SIZE, count);
	}
	trial_settle(t);
	for (size_t i = 0; i < count && !t->is_client; i++)
		await_count(t, all[i].counter, all[i].title, *all[i].writes);
}

static const struct test_case cases[] = {
	{ "keys", keys, "fi_mr(3)",
	  "each key reaches its own region and no other, also once another region has closed" },
	{ "own-counters", counters, "fi_mr(3)",
	  "a region's counter counts each write to it once it has landed, and nothing else",
	  FI_RMA_EVENT },
	{ "one-counter", counters, "fi_mr(3)",
	  "a counter that is bound to several regions counts the writes to all of them",
	  FI_RMA_EVENT, .variant = true },
};

/* clang-format off */
static const struct test test = {
	.name = "fi_multi_mr",
	.summary = "Several regions behind one endpoint",
	.description = "Writes to several regions, and follows their counters.",
	.options = OPTS_PAIR | OPTS_DATA,
	.caps = FI_MSG | FI_RMA,
	SETTINGS({ "endpoint", "rdm|msg" }),
	OWN_OPTIONS({ "regions", "c", TYPE_COUNT, SCOPE_BOTH, OWN(COUNT),
		      "regions to register",
		      .fallback = "2", .min = 1, .max = 128 }),
	CASES(cases),
};
/* clang-format on */

int main(int argc, char **argv)
{
	return test_main(&test, argc, argv);
}
