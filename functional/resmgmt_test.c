#include <unistd.h>

#include "base/clock.h"
#include "conform/test.h"

/* The room in the queue that a case is about, unless an option says otherwise. */
#define TIGHT 8
#define TAG 0x5a5a

/* The first four are also the variants, and name the queue that is to overflow. */
enum {
	TX_CQ,
	RX_CQ,
	TX_DEPTH,
	RX_DEPTH,
	COUNT,
	SIZE,
	ONE_CQ,
	TAGGED,
	DELAY,
	TABLE,
	NO_QUEUE
};

/* One side's operations: the client's sends, or the server's receives. */
struct flood {
	struct port *port;
	struct op **ops;
	size_t count, posted, size;
};

static size_t room_in(const struct trial *t, unsigned queue, size_t otherwise)
{
	uint64_t given = t->cfg->own[queue].number;

	return given != UNSET ? given : t->variant == queue ? TIGHT : otherwise;
}

static struct queue *open_queue(struct trial *t, size_t size)
{
	struct fi_cq_attr attr = { .size = size, .format = FI_CQ_FORMAT_DATA };
	uint64_t wait = t->cfg->wait;

	if (t->info->caps & FI_TAGGED)
		attr.format = FI_CQ_FORMAT_TAGGED;
	if (wait == WAIT_SREAD || wait == WAIT_FD)
		attr.wait_obj = wait == WAIT_FD ? FI_WAIT_FD : FI_WAIT_UNSPEC;

	struct queue *queue = queue_open(t, trial_domain(t), &attr);

	if (wait == WAIT_FD)
		OPTIONAL(t, "-c fd", fi_control(&queue->cq->fid, FI_GETWAIT, &queue->fd));
	return queue;
}

static struct flood open_flood(struct trial *t)
{
	const union own_value *own = t->cfg->own;
	struct flood f = { .count = own[COUNT].number, .size = own[SIZE].number };
	size_t tx_room = room_in(t, TX_CQ, f.count), rx_room = room_in(t, RX_CQ, f.count);
	struct port_plan plan = { 0 };

	t->info->tx_attr->size = room_in(t, TX_DEPTH, t->info->tx_attr->size);
	t->info->rx_attr->size = room_in(t, RX_DEPTH, t->info->rx_attr->size);
	plan.tx = open_queue(t, own[ONE_CQ].flag ? min_u64(tx_room, rx_room) : tx_room);
	plan.rx = own[ONE_CQ].flag ? plan.tx : open_queue(t, rx_room);
	f.port = port_open(t, &plan);
	if (fitting(f.port, f.size) < f.size)
		trial_skip(t, "-l %zu is above the provider's max_msg_size", f.size);
	/* First contact gives -FI_EAGAIN too, and would end a burst before it began. */
	pass_message(f.port, true, 1, 0);

	uint64_t kind =
		(t->is_client ? FI_SEND : FI_RECV) | (own[TAGGED].flag ? FI_TAGGED : FI_MSG);

	f.ops = trial_alloc(f.count * sizeof(struct op *));
	for (size_t i = 0; i < f.count; i++) {
		f.ops[i] = op_on(block_new(f.port, f.size), kind, "%s %zu of %zu",
				 t->is_client ? "send" : "receive", i + 1, f.count);
		if (t->is_client)
			block_fill(f.ops[i]->block, 0, f.size, i);
	}
	return f;
}

static ssize_t post(const struct flood *f, struct op *op)
{
	struct port *port = f->port;
	struct block *b = op->block;

	if (op->kind == (FI_SEND | FI_MSG))
		return fi_send(port->ep, SEND_ARGS(b, f->size), port->peer, op);
	if (op->kind == (FI_SEND | FI_TAGGED))
		return fi_tsend(port->ep, SEND_ARGS(b, f->size), port->peer, TAG, op);
	if (op->kind == (FI_RECV | FI_MSG))
		return fi_recv(port->receiver, RECV_ARGS(b, f->size), FI_ADDR_UNSPEC, op);
	return fi_trecv(port->receiver, RECV_ARGS(b, f->size), FI_ADDR_UNSPEC, TAG, 0, op);
}

/* Posts until the provider says that it is full, and reads no entry meanwhile. */
static void burst(struct flood *f)
{
	for (; f->posted < f->count; f->posted++) {
		struct op *op = f->ops[f->posted];
		ssize_t code = post(f, op);

		if (code == -FI_EAGAIN)
			return;
		if (code)
			trial_fail(op->trial,
				   "posting %s: expected success or -FI_EAGAIN, found %s", op->what,
				   code_text(code).text);
		trial_step(op->trial, "posting what follows %s", op->what);
	}
}

static void delay(struct trial *t)
{
	uint64_t end = now_ns() + t->cfg->own[DELAY].number;

	while (now_ns() < end) {
		trial_step(t, "sleeping, as -d asks");
		usleep(1000);
	}
}

static void finish(struct trial *t, struct flood *f)
{
	if (!t->is_client)
		delay(t);
	for (burst(f); f->posted < f->count; burst(f))
		trial_poll(t);
	for (size_t i = 0; i < f->count; i++) {
		if (t->is_client)
			await_done(f->ops[i]);
		else
			await_message(f->ops[i], f->size, i);
	}
}

static void overflow(struct trial *t)
{
	struct flood f = open_flood(t);
	struct queue *queue = t->is_client ? f.port->tx : f.port->rx;

	/* Both sides keep the provider going but take no entry, so that entries pile up. */
	queue->is_unread = true;
	if (!t->is_client && t->variant != NO_QUEUE)
		burst(&f);
	trial_barrier(t, "the receiver is ready");
	for (int round = 0; round < 2; round++) {
		if (t->is_client)
			burst(&f);
		trial_barrier(t, "the sends are under way");
		for (size_t i = 0; i < f.count; i++)
			fi_cq_read(queue->cq, NULL, 0);
	}
	queue->is_unread = false;
	finish(t, &f);
}

static void refine(struct fi_info *hints, const struct config *cfg)
{
	const union own_value *own = cfg->own;

	hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
	if (own[TABLE].flag)
		hints->domain_attr->av_type = FI_AV_TABLE;
	if (own[TX_DEPTH].number != UNSET)
		hints->tx_attr->size = own[TX_DEPTH].number;
	if (own[RX_DEPTH].number != UNSET)
		hints->rx_attr->size = own[RX_DEPTH].number;
}

static bool is_chosen(const struct test_case *c, const struct config *cfg)
{
	return !!(c->caps & FI_TAGGED) == cfg->own[TAGGED].flag;
}

#define CASE(name, needs, queue, rule)                                                             \
	{                                                                                          \
		name, overflow, "fi_domain(3)", rule, needs, FI_ORDER_SAS,                         \
			.feature = "FI_RM_ENABLED, with what -T, -X and -A ask for",               \
			.refine = refine, .is_chosen = is_chosen, .variant = (queue)               \
	}
#define BOTH(name, queue, rule)                                                                    \
	CASE(name, 0, queue, rule), CASE(name "-tagged", FI_TAGGED, queue, rule)

static const struct test_case cases[] = {
	BOTH("tx-cq", TX_CQ,
	     "sends that the completion queue has no room for give -FI_EAGAIN, or wait"),
	BOTH("rx-cq", RX_CQ, "a full receive completion queue loses no message and no entry"),
	BOTH("tx-context", TX_DEPTH, "a full transmit context gives -FI_EAGAIN, and loses no send"),
	BOTH("rx-context", RX_DEPTH,
	     "a full receive context gives -FI_EAGAIN, and loses no receive"),
	BOTH("no-buffer", NO_QUEUE,
	     "messages that find no receive are kept or retried until there is one"),
};

#define ROOM .min = 1, .max = 65536

/* clang-format off */
static const struct test test = {
	.name = "fi_resmgmt_test",
	.summary = "Queues that must not overrun under FI_RM_ENABLED",
	.description = "Posts more than there is room for. Each case cuts one queue to 8 entries, "
		       "unless an option sizes it.",
	.options = OPTS_PAIR | OPTS_DATA,
	.caps = FI_MSG,
	SETTINGS({ "endpoint", "rdm|msg" }),
	OWN_OPTIONS({ "tx-cq-size", "S", TYPE_COUNT, SCOPE_BOTH, OWN(TX_CQ),
		      "entries of the transmit completion queue", ROOM },
		    { "rx-cq-size", "R", TYPE_COUNT, SCOPE_BOTH, OWN(RX_CQ),
		      "entries of the receive completion queue", ROOM },
		    { "tx-size", "T", TYPE_COUNT, SCOPE_BOTH, OWN(TX_DEPTH),
		      "depth of the transmit context", ROOM },
		    { "rx-size", "X", TYPE_COUNT, SCOPE_BOTH, OWN(RX_DEPTH),
		      "depth of the receive context", ROOM },
		    { "operations", "m", TYPE_COUNT, SCOPE_BOTH, OWN(COUNT),
		      "messages to send",
		      .fallback = "100", .min = 1, .max = 16384 },
		    { "length", "l", TYPE_SIZE, SCOPE_BOTH, OWN(SIZE),
		      "bytes in each",
		      .fallback = "1k", .min = 1, .max = 16 * MIB },
		    { "one-cq", "j", TYPE_FLAG, SCOPE_BOTH, OWN(ONE_CQ),
		      "one completion queue for both directions, of the smaller size" },
		    { "tagged", "t", TYPE_FLAG, SCOPE_BOTH, OWN(TAGGED),
		      "send tagged messages" },
		    { "delay", "d", TYPE_DURATION, SCOPE_BOTH, OWN(DELAY),
		      "the receiver sleeps this long before it takes any entry",
		      .fallback = "0", .max = 3600 * NS_PER_S },
		    { "av-table", "A", TYPE_FLAG, SCOPE_BOTH, OWN(TABLE),
		      "ask for FI_AV_TABLE" }),
	CASES(cases),
};
/* clang-format on */

int main(int argc, char **argv)
{
	return test_main(&test, argc, argv);
}
