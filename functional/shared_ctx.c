#include "conform/test.h"
#include "shared/ports.h"

#define SIZE 200
#define TAG 0x5a5a

enum {
	COUNT,
	OWN_TX,
	OWN_RX,
	OP
};
enum {
	BY_MESSAGE,
	BY_TAG
};

static void check_limit(struct trial *t, bool is_shared, const char *name, size_t limit)
{
	if (is_shared && limit < t->cfg->own[COUNT].number)
		trial_skip(t, "the provider's %s is %zu", name, limit);
}

/* The first port opens the contexts. Each has its own queues, which show where an entry went. */
static struct port **open_ports(struct trial *t, size_t count)
{
	const struct fi_domain_attr *limits = t->info->domain_attr;
	struct port **ports = trial_alloc(count * sizeof(struct port *));

	check_limit(t, !t->cfg->own[OWN_TX].flag, "max_ep_stx_ctx", limits->max_ep_stx_ctx);
	check_limit(t, !t->cfg->own[OWN_RX].flag, "max_ep_srx_ctx", limits->max_ep_srx_ctx);

	struct port *first = ports[0] = port_open(t, NULL);
	struct port_plan plan = { .info = info_for_another(t),
				  .av = first->av,
				  .stx = first->stx,
				  .srx = first->receiver == first->ep ? NULL : first->receiver };

	for (size_t i = 1; i < count; i++)
		ports[i] = port_open(t, &plan);
	return ports;
}

static void all_at_once(struct trial *t)
{
	size_t count = t->cfg->own[COUNT].number;

	ports_trade_messages(open_ports(t, count), count, 0);
}

/* The receives are all posted before any endpoint has shown a need for them. */
static void one_takes_all(struct trial *t)
{
	size_t count = t->cfg->own[COUNT].number;
	struct port **ports = open_ports(t, count), *last = ports[count - 1];
	struct op **receives = trial_alloc(count * sizeof(struct op *));
	bool tagged = t->test_case->caps & FI_TAGGED;

	for (size_t i = 0; i < count && !t->is_client; i++) {
		struct block *sink = block_new(last, SIZE);

		receives[i] = tagged ? post_trecv(sink, TAG, 0) : post_recv(sink);
	}
	for (size_t i = 0; i < count; i++) {
		trial_barrier(t, "the receiver is ready");
		if (!t->is_client) {
			await_message(receives[i], SIZE, i);
			continue;
		}

		struct block *source = block_new(last, SIZE);

		await_done(tagged ? post_tsend(source, SIZE, i, TAG) : post_send(source, SIZE, i));
	}
}

static void one_closes(struct trial *t)
{
	size_t count = t->cfg->own[COUNT].number;
	struct port **ports = open_ports(t, count);

	ports_trade_messages(ports, 1, 0);
	trial_barrier(t, "the first endpoint is idle");
	port_close(ports[0]);
	ports_trade_messages(ports + 1, count - 1, 1);
}

static void rma(struct trial *t)
{
	size_t count = t->cfg->own[COUNT].number;

	ports_trade_rma(ports_targets(open_ports(t, count), count), count, 0);
}

static void refine(struct fi_info *hints, const struct config *cfg)
{
	if (!cfg->own[OWN_TX].flag)
		hints->ep_attr->tx_ctx_cnt = FI_SHARED_CONTEXT;
	if (!cfg->own[OWN_RX].flag)
		hints->ep_attr->rx_ctx_cnt = FI_SHARED_CONTEXT;
}

static bool is_chosen(const struct test_case *c, const struct config *cfg)
{
	const union own_value *own = cfg->own;

	if (c->run == rma)
		return !own[OWN_TX].flag;
	if ((c->run == one_takes_all && own[OWN_RX].flag) ||
	    (c->run == one_closes && own[COUNT].number == 1))
		return false;
	return c->caps == (own[OP].number == BY_TAG ? FI_TAGGED : FI_MSG);
}

#define SHARED                                                                                     \
	.feature = "these shared contexts (FI_SHARED_CONTEXT)", .refine = refine,                  \
	.is_chosen = is_chosen
#define BOTH(name, run, rule)                                                                      \
	{ name, run, "fi_endpoint(3)", rule, FI_MSG, SHARED },                                     \
	{                                                                                          \
		name "-tagged", run, "fi_endpoint(3)", rule, FI_TAGGED, SHARED                     \
	}

static const struct test_case cases[] = {
	BOTH("all-at-once", all_at_once,
	     "endpoints that share a context each have their entries on their own queues"),
	BOTH("one-takes-all", one_takes_all,
	     "any one endpoint can use every buffer of a shared receive context, in turn"),
	BOTH("one-closes", one_closes,
	     "a shared context serves the other endpoints once one has closed"),
	{ "rma", rma, "fi_endpoint(3)",
	  "writes and reads through a shared transmit context complete at their own endpoints",
	  FI_MSG | FI_RMA, SHARED, .endpoints = ON_RELIABLE },
};

/* clang-format off */
static const struct test test = {
	.name = "fi_shared_ctx",
	.summary = "Endpoints that share transmit and receive contexts",
	.description = "Transfers through several endpoints that are bound to the same contexts.",
	.options = OPTS_PAIR | OPTS_DATA,
	OWN_OPTIONS({ "ep-count", "", TYPE_COUNT, SCOPE_BOTH, OWN(COUNT),
		      "endpoints on each side",
		      .fallback = "4", .min = 1, .max = 128 },
		    { "no-tx-shared-ctx", "", TYPE_FLAG, SCOPE_BOTH, OWN(OWN_TX),
		      "each endpoint has its own transmit context" },
		    { "no-rx-shared-ctx", "", TYPE_FLAG, SCOPE_BOTH, OWN(OWN_RX),
		      "each endpoint has its own receive context" },
		    { "op", "o", TYPE_WORD, SCOPE_BOTH, OWN(OP),
		      "the kind of message",
		      WORDS("msg", "tagged"), .fallback = "msg" }),
	CASES(cases),
};
/* clang-format on */

int main(int argc, char **argv)
{
	return test_main(&test, argc, argv);
}
