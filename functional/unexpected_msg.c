#include "shared/burst.h"

enum {
	CONCURRENT, /* -M */
	CQ_DATA     /* -C */
};

static struct port *open_connected(struct trial *t)
{
	if (t->cfg->own[CQ_DATA].flag && !t->info->domain_attr->cq_data_size)
		trial_skip(t, "-C: the provider's cq_data_size is 0");

	struct port *port = port_open(t, NULL);

	/* Until the peers are connected, no send would be taken. */
	pass_message(port, true, 1, 1);
	return port;
}

static struct burst burst_of(struct port *port, uint64_t kind)
{
	const struct trial *t = port->trial;
	struct burst burst = { port, t->cfg->own[CONCURRENT].number, kind,
			       .has_data = t->cfg->own[CQ_DATA].flag,
			       .is_ordered = t->test_case->order };

	burst.has_own_tags = kind == FI_TAGGED && !burst.is_ordered;
	burst_equip(&burst, largest_size(message_sizes(port)));
	return burst;
}

static void early_messages_arrive(struct trial *t)
{
	struct port *port = open_connected(t);
	const struct size_list *sizes = message_sizes(port);
	struct burst burst = burst_of(port, t->test_case->caps);

	/* Each iteration has the next size, and every size has at least one. */
	for (uint64_t round = 0; round < max_u64(sizes->count, t->cfg->iterations); round++) {
		burst_begin(&burst, sizes->bytes[round % sizes->count]);
		burst_unexpected(&burst);
	}
}

/* The kind that was sent last is asked for first. Each goes first once. */
static void kinds_stay_apart(struct trial *t)
{
	struct port *port = open_connected(t);
	struct burst bursts[] = { burst_of(port, FI_MSG), burst_of(port, FI_TAGGED) };

	bursts[1].has_own_tags = false;
	bursts[1].seed = 2 * bursts[0].count;
	for (size_t first = 0; first < LENGTH(bursts); first++) {
		struct burst *early = &bursts[first], *late = &bursts[!first];

		burst_begin(early, message_sizes(port)->bytes[0]);
		burst_begin(late, early->size);
		if (t->is_client) {
			burst_send_ahead(early);
			burst_send_ahead(late);
		}
		trial_settle(t);
		burst_post(late);
		burst_post(early);
		burst_await(late);
		burst_await(early);
	}
}

static void refine(struct fi_info *hints, const struct config *cfg)
{
	ask_for_retries(hints, cfg);
	if (cfg->own[CQ_DATA].flag)
		hints->domain_attr->cq_data_size = 4;
}

#define NEEDS .feature = "FI_RM_ENABLED and, for -C, remote CQ data", .refine = refine

static const struct test_case cases[] = {
	{ "tagged", early_messages_arrive, "fi_tagged(3)",
	  "a message that came early goes to the receive with its tag, whenever that is posted",
	  FI_TAGGED, NEEDS },
	{ "same-tag", early_messages_arrive, "fi_endpoint(3)",
	  "with FI_ORDER_SAS, early messages with one tag are matched in the order of sending",
	  FI_TAGGED, FI_ORDER_SAS, NEEDS },
	{ "untagged", early_messages_arrive, "fi_domain(3)",
	  "a message that finds no receive is kept or retried, and arrives once", FI_MSG, NEEDS },
	{ "both-kinds", kinds_stay_apart, "fi_tagged(3)",
	  "tagged messages match only tagged receives, and untagged ones only untagged",
	  FI_MSG | FI_TAGGED, NEEDS },
};

/* clang-format off */
static const struct test test = {
	.name = "fi_unexpected_msg",
	.summary = "Messages that come before their receives",
	.description = "Sends first and posts the receives later, and checks which message each gets.",
	.options = OPTS_PAIR | OPTS_DATA,
	SETTINGS({ "endpoint", "rdm|msg" },
		 { "size", "l:128,1,3k,20k,128,257k" },
		 { "iterations", "60", "rounds, which take the sizes in turn" }),
	OWN_OPTIONS({ "concurrent", "M", TYPE_COUNT, SCOPE_BOTH, OWN(CONCURRENT),
		      "messages in a round",
		      .fallback = "4", .min = 1, .max = 64 * KIB },
		    { "cq-data", "C", TYPE_FLAG, SCOPE_BOTH, OWN(CQ_DATA),
		      "send remote CQ data with each message" }),
	CASES(cases),
};
/* clang-format on */

int main(int argc, char **argv)
{
	return test_main(&test, argc, argv);
}
