#include "conform/test.h"
#include "shared/ports.h"

enum {
	COUNT,
	SHARED_CQ,
	SHARED_AV
};

static struct port **open_ports(struct trial *t, size_t count)
{
	struct port **ports = trial_alloc(count * sizeof(struct port *));
	struct port_plan plan = { .info = info_for_another(t) };

	ports[0] = port_open(t, NULL);
	if (t->cfg->own[SHARED_CQ].flag) {
		plan.tx = ports[0]->tx;
		plan.rx = ports[0]->rx;
	}
	if (t->cfg->own[SHARED_AV].flag)
		plan.av = ports[0]->av;
	for (size_t i = 1; i < count; i++)
		ports[i] = port_open(t, &plan);
	return ports;
}

/* Pairs the first with the peer's last, and so on, by addresses that were inserted for others. */
static void cross_over(struct trial *t, struct port **ports, size_t count)
{
	for (size_t i = 0, k = count - 1; i < k; i++, k--) {
		struct port *first = ports[i], *last = ports[k];
		fi_addr_t peer = first->peer;

		first->peer = last->peer;
		last->peer = peer;
		if (t->is_client) {
			ports[i] = last;
			ports[k] = first;
		}
	}
}

static void messages(struct trial *t)
{
	size_t count = t->cfg->own[COUNT].number;
	struct port **ports = open_ports(t, count);

	ports_trade_messages(ports, count, 0);
	if (count == 1)
		return;
	if (ports[0]->av && ports[0]->av == ports[1]->av) {
		cross_over(t, ports, count);
		ports_trade_messages(ports, count, 1);
	}
	trial_barrier(t, "the first endpoint is idle");
	port_close(ports[0]);
	ports_trade_messages(ports + 1, count - 1, 2);
}

static void rma(struct trial *t)
{
	size_t count = t->cfg->own[COUNT].number;

	ports_trade_rma(ports_targets(open_ports(t, count), count), count, 0);
}

static const struct test_case cases[] = {
	{ "messages", messages, "fi_endpoint(3)",
	  "each endpoint gets its own messages and entries, also once another has closed", FI_MSG },
	{ "rma", rma, "fi_rma(3)",
	  "writes and reads on several endpoints at once each reach their own target",
	  FI_MSG | FI_RMA, .endpoints = ON_RELIABLE },
};

/* clang-format off */
static const struct test test = {
	.name = "fi_multi_ep",
	.summary = "Several endpoints in one domain",
	.description = "Moves messages, writes and reads both ways on all endpoints at once.",
	.options = OPTS_PAIR | OPTS_DATA,
	OWN_OPTIONS({ "ep-count", "c", TYPE_COUNT, SCOPE_BOTH, OWN(COUNT),
		      "endpoints on each side",
		      .fallback = "3", .min = 1, .max = 128 },
		    { "shared-cq", "Q", TYPE_FLAG, SCOPE_BOTH, OWN(SHARED_CQ),
		      "all endpoints share one transmit and one receive completion queue" },
		    { "shared-av", "A", TYPE_FLAG, SCOPE_BOTH, OWN(SHARED_AV),
		      "all endpoints share one address vector, if their type has any" }),
	CASES(cases),
};
/* clang-format on */

int main(int argc, char **argv)
{
	return test_main(&test, argc, argv);
}
