/*
 * FI_ORDER_RAS, FI_ORDER_WAS and FI_ORDER_RMA_RAR have no case. They order only headers, and the
 * manual promises nothing about the data of such pairs that a program could check.
 */
#include "shared/sequence.h"
#include "shared/traffic.h"

#define SIGNAL_SIZE 8
#define LONGEST 140000

/* A variant has one or more pairs of transfers, a byte to each. */
#define PAIR(first, second) ((uint64_t)BY_##first << 4 | BY_##second)
#define PAIRS(a, b) ((a) | (b) << 8)

/* That of send after send, for sends that come before their receives. */
#define UNEXPECTED 1

static struct port *open_ordered(struct trial *t)
{
	uint64_t missing =
		t->test_case->order & ~(t->info->tx_attr->msg_order & t->info->rx_attr->msg_order);

	if (missing)
		trial_skip(t, "provider %s does not offer the order %s",
			   t->info->fabric_attr->prov_name,
			   flags_text(missing, FI_TYPE_MSG_ORDER).text);
	return port_open(t, NULL);
}

static struct sequence sequence_of(struct port *port, uint64_t pair)
{
	bool is_fenced = port->trial->test_case->caps & FI_FENCE;

	return (struct sequence){ port,
				  { pair >> 4 & 0xf, pair & 0xf },
				  is_fenced ? FI_FENCE | FI_DELIVERY_COMPLETE : 0 };
}

static size_t within(struct trial *t, size_t most, const char *attribute, size_t value)
{
	if (value <= sizeof(uint64_t))
		trial_skip(t, "the provider's %s is %zu", attribute, value);
	return min_u64(most, value - 1);
}

/* Data is ordered only for transfers that are smaller than these attributes. */
static size_t ordered_size(struct trial *t, const struct sequence *s)
{
	const struct fi_ep_attr *attr = t->info->ep_attr;
	size_t most = SIZE_MAX;

	if (s->second_flags)
		return most;
	if (transfer_writes(s->by[FIRST]) && transfer_reads(s->by[SECOND]))
		most = within(t, most, "max_order_raw_size", attr->max_order_raw_size);
	if (transfer_writes(s->by[FIRST]) && transfer_writes(s->by[SECOND]))
		most = within(t, most, "max_order_waw_size", attr->max_order_waw_size);
	/* A swap reads and writes at once, so its write keeps the place of its read. */
	if (!transfer_writes(s->by[FIRST]))
		most = within(t, most, "max_order_war_size", attr->max_order_war_size);
	return most;
}

static void check_reads(struct sequence *s, const struct pair *p)
{
	size_t rest = p->at[SECOND] + p->overlap;

	if (s->sinks[FIRST])
		sequence_expect(s, p, s->sinks[FIRST], p->at[FIRST], p->size[FIRST], NEITHER);
	if (!s->sinks[SECOND])
		return;
	sequence_expect(s, p, s->sinks[SECOND], p->at[SECOND], p->overlap,
			s->sources[FIRST] ? FIRST : NEITHER);
	sequence_expect(s, p, s->sinks[SECOND], rest, p->size[SECOND] - p->overlap, NEITHER);
}

static void await_landing(struct sequence *s, const struct pair *p, size_t at, size_t size,
			  enum author author)
{
	struct trial *t = s->port->trial;

	trial_step(t, "waiting for the %s write, of %zu bytes, to land",
		   author ? "later" : "earlier", p->size[author]);
	while (!sequence_shows(s->target, at, size, author))
		trial_poll(t);
	sequence_expect(s, p, s->target, at, size, author);
}

/* No completion level is asked for, as it could change the protocol. */
static void await_writes(struct sequence *s, const struct pair *p)
{
	if (transfer_writes(s->by[FIRST]))
		await_landing(s, p, p->at[FIRST], p->size[FIRST] - p->overlap, FIRST);
	if (transfer_writes(s->by[SECOND]))
		await_landing(s, p, p->at[SECOND] + p->overlap, p->size[SECOND] - p->overlap,
			      SECOND);
}

static void data_keeps_order(struct trial *t)
{
	struct port *port = open_ordered(t);

	for (uint64_t pairs = t->variant; pairs; pairs >>= 8) {
		struct sequence s = sequence_of(port, pairs);
		const struct pair *end = s.pairs + PAIR_COUNT;

		sequence_prepare(&s, ordered_size(t, &s), true);
		for (struct pair *p = s.pairs; p < end && t->is_client; p++) {
			sequence_run(&s, p);
			check_reads(&s, p);
		}
		pass_message(port, true, SIGNAL_SIZE, pairs);
		for (struct pair *p = s.pairs; p < end && s.target; p++)
			await_writes(&s, p);
		trial_settle(t);
		for (struct pair *p = s.pairs; p < end && s.target; p++)
			sequence_expect(&s, p, s.target, p->at[SECOND], p->overlap,
					transfer_writes(s.by[SECOND]) ? SECOND : FIRST);
	}
}

static void observe_entry(struct sequence *s, const struct pair *p)
{
	bool is_message = s->by[SECOND] == BY_SEND;
	struct block *sink = is_message ? block_new(s->port, p->size[SECOND]) : NULL;
	struct op *op = sink ? post_recv(sink) : post_notice(s->port);

	trial_barrier(s->port->trial, "the receive is posted");
	await(op);
	sequence_expect(s, p, s->target, p->at[FIRST], p->size[FIRST], FIRST);
	if (sink)
		block_expect_bytes(sink, 0, s->patterns[SECOND], sink->size);
	else
		sequence_expect(s, p, s->target, p->at[SECOND], p->size[SECOND], SECOND);
}

static void entry_proves_data(struct trial *t)
{
	struct sequence s = sequence_of(open_ordered(t), t->variant);

	sequence_prepare(&s, SIZE_MAX, false);
	for (struct pair *p = s.pairs; p < s.pairs + PAIR_COUNT; p++) {
		if (s.target) {
			observe_entry(&s, p);
			continue;
		}
		trial_barrier(t, "the receive is posted");
		sequence_run(&s, p);
		check_reads(&s, p);
	}
}

/* Each follows one that takes a slower protocol. Their lengths tell them apart. */
static const size_t lengths[] = { LONGEST - 1, 8, 20000, 2000, 9, LONGEST, 20001, 10, 2001, 11 };

static size_t length_of(const struct port *port, size_t i)
{
	return fitting(port, lengths[i] + i) - i;
}

static struct op *post_in_turn(struct trial *t, struct block *b, size_t i)
{
	uint64_t kind = t->test_case->caps;

	return t->is_client ? post_send_as(b, kind, length_of(b->port, i), i)
			    : post_recv_from(b, kind, FI_ADDR_UNSPEC);
}

static void messages_keep_order(struct trial *t)
{
	struct port *port = open_ordered(t);
	size_t room = fitting(port, LONGEST), count = LENGTH(lengths);
	struct block *blocks[LENGTH(lengths)];
	struct op *ops[LENGTH(lengths)];
	bool goes_first = t->is_client == !!(t->variant & UNEXPECTED);

	for (size_t i = 0; i < count; i++)
		blocks[i] = block_new(port, t->is_client ? min_u64(room, lengths[i]) : room);
	pass_message(port, true, SIGNAL_SIZE, count);
	if (!goes_first)
		trial_settle(t);
	for (size_t i = 0; i < count; i++)
		ops[i] = post_in_turn(t, blocks[i], i);
	if (goes_first)
		trial_settle(t);
	for (size_t i = 0; i < count; i++) {
		const struct completion *c = await_done(ops[i]);
		size_t size = length_of(port, i);

		if (t->is_client)
			continue;
		if (c->len != size + blocks[i]->recv_prefix)
			trial_mismatch(
				t, "receive %zu: expected send %zu, of %zu bytes, found one of %zu",
				i + 1, i + 1, size, c->len - blocks[i]->recv_prefix);
		block_expect(blocks[i], 0, size, i);
	}
}

#define SAS                                                                                        \
	messages_keep_order, "fi_endpoint(3)", "messages take receives in the order of their sends"
#define RAW data_keeps_order, "fi_endpoint(3)", "a read after a write sees what that wrote"
#define WAR data_keeps_order, "fi_endpoint(3)", "a read does not see what a later write wrote"
#define WAW data_keeps_order, "fi_endpoint(3)", "of two writes to one place, the later prevails"
#define RAR data_keeps_order, "fi_endpoint(3)", "a fetching atomic sees what the one before it left"
#define PROOF                                                                                      \
	entry_proves_data, "fi_cq(3)",                                                             \
		"the target's entry for a transfer shows that the data of one ordered before it "  \
		"is there"
#define RMA (FI_MSG | FI_RMA)
#define ATOMIC (FI_MSG | FI_ATOMIC)

static const struct test_case cases[] = {
	{ "sas", SAS, FI_MSG, FI_ORDER_SAS },
	{ "sas-unexpected", SAS, FI_MSG, FI_ORDER_SAS, RETRIED, .variant = UNEXPECTED },
	{ "sas-tagged", SAS, FI_TAGGED, FI_ORDER_SAS },
	{ "sas-tagged-unexpected", SAS, FI_TAGGED, FI_ORDER_SAS, RETRIED, .variant = UNEXPECTED },
	{ "saw", PROOF, RMA, FI_ORDER_SAW, .variant = PAIR(WRITE, SEND) },
	{ "saw-atomic", PROOF, ATOMIC, FI_ORDER_SAW, .variant = PAIR(ATOMIC_WRITE, SEND) },
	{ "sar", PROOF, ATOMIC, FI_ORDER_SAR, .variant = PAIR(SWAP, SEND) },
	{ "rar", RAR, ATOMIC, FI_ORDER_RAR, .variant = PAIR(SWAP, SWAP) },
	{ "raw", RAW, RMA, FI_ORDER_RAW, .variant = PAIR(WRITE, READ) },
	{ "war", WAR, RMA, FI_ORDER_WAR, .variant = PAIR(READ, WRITE) },
	{ "waw", WAW, RMA, FI_ORDER_WAW, .variant = PAIR(WRITE, WRITE) },
	{ "raw-mixed", RAW, RMA | FI_ATOMIC, FI_ORDER_RAW,
	  .variant = PAIRS(PAIR(WRITE, ATOMIC_READ), PAIR(ATOMIC_WRITE, READ)) },
	{ "war-mixed", WAR, RMA | FI_ATOMIC, FI_ORDER_WAR,
	  .variant = PAIRS(PAIR(READ, ATOMIC_WRITE), PAIR(ATOMIC_READ, WRITE)) },
	{ "waw-mixed", WAW, RMA | FI_ATOMIC, FI_ORDER_WAW,
	  .variant = PAIRS(PAIR(WRITE, ATOMIC_WRITE), PAIR(ATOMIC_WRITE, WRITE)) },
	{ "rma-raw", RAW, RMA, FI_ORDER_RMA_RAW, .variant = PAIR(WRITE, READ) },
	{ "rma-war", WAR, RMA, FI_ORDER_RMA_WAR, .variant = PAIR(READ, WRITE) },
	{ "rma-waw", WAW, RMA, FI_ORDER_RMA_WAW, .variant = PAIR(WRITE, WRITE) },
	{ "rma-waw-cq-data", PROOF, RMA, FI_ORDER_RMA_WAW, .cq_data = true,
	  .variant = PAIR(WRITE, WRITEDATA) },
	{ "atomic-rar", RAR, ATOMIC, FI_ORDER_ATOMIC_RAR, .variant = PAIR(SWAP, SWAP) },
	{ "atomic-raw", RAW, ATOMIC, FI_ORDER_ATOMIC_RAW,
	  .variant = PAIR(ATOMIC_WRITE, ATOMIC_READ) },
	{ "atomic-war", WAR, ATOMIC, FI_ORDER_ATOMIC_WAR,
	  .variant = PAIR(ATOMIC_READ, ATOMIC_WRITE) },
	{ "atomic-waw", WAW, ATOMIC, FI_ORDER_ATOMIC_WAW,
	  .variant = PAIR(ATOMIC_WRITE, ATOMIC_WRITE) },
	{ "fence-send", entry_proves_data, "fi_cq(3)",
	  "the receive of a fenced send shows that the data of earlier writes is there",
	  RMA | FI_FENCE, .variant = PAIR(WRITE, SEND) },
	{ "fence-rma", data_keeps_order, "fi_rma(3)",
	  "a fenced operation sees or replaces the results of those before it", RMA | FI_FENCE,
	  .variant = PAIRS(PAIR(WRITE, READ), PAIRS(PAIR(READ, WRITE), PAIR(WRITE, WRITE))) },
};

static const struct test test = {
	.name = "fi_ordering",
	.summary = "Each advertised order, and FI_FENCE",
	.description = "Asks for one order at a time, posts transfers back to back in sizes that "
		       "take different protocols, and checks that the later did not overtake.",
	.options = OPTS_PAIR | OPTS_DATA,
	SETTINGS({ "endpoint", "rdm|msg" }),
	CASES(cases),
};

int main(int argc, char **argv)
{
	return test_main(&test, argc, argv);
}
