#include "conform/test.h"
#include "shared/ports.h"

enum {
	COUNT
}; /* -c */

static struct port **open_ports(struct trial *t, size_t count)
{
	struct port **ports = trial_alloc(count * sizeof(struct port *));
	struct port_plan plan = { .info = info_for_another(t) };

	ports[0] = port_open(t, NULL);
	for (size_t i = 1; i < count; i++) {
		OPEN(t, plan.domain, fi_domain(trial_fabric(t), plan.info, &plan.domain, NULL));
		ports[i] = port_open(t, &plan);
	}
	return ports;
}

static void messages(struct trial *t)
{
	size_t count = t->cfg->own[COUNT].number;

	ports_trade_messages(open_ports(t, count), count, 0);
}

static void rma(struct trial *t)
{
	size_t count = t->cfg->own[COUNT].number;
	struct port **ports = open_ports(t, count);
	struct block **targets = ports_targets(ports, count);

	ports_trade_rma(targets, count, 0);
	if (count == 1)
		return;
	port_dismantle(ports[count - 1]);
	trial_close(t, &ports[count - 1]->domain->fid);
	ports_trade_rma(targets, count - 1, 1);
}

static void same_key(struct trial *t)
{
	size_t count = t->cfg->own[COUNT].number;
	struct block **targets = trial_alloc(count * sizeof(struct block *));
	struct port **ports = open_ports(t, count);
	uint32_t keys = t->keys;

	/* A provider that chooses its keys is as likely to start alike in each domain. */
	for (size_t i = 0; i < count; i++) {
		t->keys = keys;
		targets[i] = *ports_targets(ports + i, 1);
	}
	ports_trade_rma(targets, count, 0);
}

static const struct test_case cases[] = {
	{ "messages", messages, "fi_domain(3)",
	  "endpoints in different domains each get their own messages and entries" },
	{ "rma", rma, "fi_domain(3)",
	  "writes and reads reach each domain's own region, also once another domain has closed",
	  FI_RMA },
	{ "same-key", same_key, "fi_mr(3)",
	  "a region belongs to its domain, so one key may name a different region in each",
	  FI_RMA },
};

/* clang-format off */
static const struct test test = {
	.name = "fi_rdm_multi_domain",
	.summary = "Endpoints in several domains",
	.description = "Moves messages, writes and reads both ways through all domains at once.",
	.options = OPTS_PAIR | OPTS_DATA,
	.caps = FI_MSG,
	SETTINGS({ "endpoint", "rdm" },
		 { "domain-eq", NULL, "bind an event queue to the first domain" }),
	OWN_OPTIONS({ "domains", "c", TYPE_COUNT, SCOPE_BOTH, OWN(COUNT),
		      "domains on each side",
		      .fallback = "2", .min = 1, .max = 64 }),
	CASES(cases),
};
/* clang-format on */

int main(int argc, char **argv)
{
	return test_main(&test, argc, argv);
}
