#include <rdma/fi_trigger.h>

#include "conform/test.h"

#define SIZE 200
#define SEED 1
#define THRESHOLD 3
#define SENDS 3

/* The client posts the triggered operations. */
struct rig {
	struct port *port;
	struct block *block;
	struct remote remote;
	struct fid_cntr *trigger;
	uint64_t counts; /* the endpoint's events that the trigger is bound to */
};

static void bind_trigger(struct port *port, void *context)
{
	struct rig *rig = context;

	CALL(port->trial, fi_ep_bind(port->ep, &rig->trigger->fid, rig->counts));
}

static struct rig open_rig(struct trial *t, uint64_t counts)
{
	struct rig rig = { .trigger = counter_open(t, trial_domain(t)), .counts = counts };
	struct port_plan plan = { .before_enable = bind_trigger, .context = &rig };

	rig.port = port_open(t, counts ? &plan : NULL);
	rig.block = block_new(rig.port, SIZE);
	rig.remote = block_trade(rig.port, rig.block);
	return rig;
}

/* Its context is the condition. */
static struct op *triggered(struct op *op, const struct rig *rig, size_t threshold)
{
	struct fi_triggered_context2 context = { FI_TRIGGER_THRESHOLD,
						 .trigger.threshold = { rig->trigger, threshold } };

	memcpy(&op->context, &context, sizeof(context));
	return op;
}

static struct op *post_triggered_write(const struct rig *rig, size_t threshold)
{
	struct block *b = rig->block;
	struct op *op = op_on(b, FI_WRITE | FI_RMA, "the triggered write");
	struct iovec *iov = trial_alloc(sizeof(*iov));
	struct fi_rma_iov *target = trial_alloc(sizeof(*target));
	struct fi_msg_rma msg = { iov, &b->desc, 1, rig->port->peer, target, 1, op };

	*iov = (struct iovec){ b->data, SIZE };
	*target = (struct fi_rma_iov){ rig->remote.address, SIZE, rig->remote.key };
	triggered(op, rig, threshold);
	POST(op->trial, fi_writemsg(rig->port->ep, &msg, FI_TRIGGER | FI_COMPLETION));
	return op;
}

/* `write` is NULL at the target. */
static void expect_held(struct trial *t, const struct rig *rig, const struct op *write)
{
	trial_settle(t);
	if (write)
		expect_pending(write);
	else
		block_audit(rig->block);
	trial_barrier(t, "the write is seen to wait");
}

static void await_write(const struct rig *rig, struct op *write)
{
	if (write)
		await_done(write);
	else
		await_pattern(rig->block, 0, SIZE, SEED);
}

static void at_threshold(struct trial *t)
{
	struct rig rig = open_rig(t, 0);
	struct op *write = NULL;

	if (t->is_client) {
		block_fill(rig.block, 0, SIZE, SEED);
		write = post_triggered_write(&rig, THRESHOLD);
		CALL(t, fi_cntr_add(rig.trigger, THRESHOLD - 1));
	}
	expect_held(t, &rig, write);
	CALL(t, fi_cntr_add(rig.trigger, 1));
	await_write(&rig, write);
	/* A second entry would fail the case. */
	CALL(t, fi_cntr_add(rig.trigger, 1));
}

static void already_met(struct trial *t)
{
	struct rig rig = open_rig(t, 0);

	CALL(t, fi_cntr_add(rig.trigger, THRESHOLD));
	await_count(t, rig.trigger, "the triggering counter", THRESHOLD);
	if (t->is_client)
		block_fill(rig.block, 0, SIZE, SEED);
	await_write(&rig, t->is_client ? post_triggered_write(&rig, THRESHOLD) : NULL);
}

/* What the write carries comes only with the transfer that triggers it. */
static void by_completion(struct trial *t)
{
	struct rig rig = open_rig(t, t->variant);
	struct block *origin = block_new(rig.port, SIZE);
	struct op *write = t->is_client ? post_triggered_write(&rig, 1) : NULL;

	block_fill(origin, 0, SIZE, SEED);

	struct remote from = block_trade(rig.port, origin);

	expect_held(t, &rig, write);
	if (write) {
		await_done(t->variant == FI_READ ? post_read(rig.block, SIZE, from)
						 : post_recv(rig.block));
		block_expect(rig.block, 0, SIZE, SEED);
	} else if (t->variant == FI_RECV) {
		await_done(post_send(origin, SIZE, SEED));
	}
	await_write(&rig, write);
}

static struct op *post_triggered_send(const struct rig *rig, size_t size, size_t threshold)
{
	struct block *b = block_new(rig->port, size);
	struct op *op = op_on(b, FI_SEND | FI_MSG, "the send with threshold %zu", threshold);
	struct iovec *iov = trial_alloc(sizeof(*iov));
	struct fi_msg msg = { iov, &b->desc, 1, rig->port->peer, triggered(op, rig, threshold) };

	*iov = send_iov(b, size);
	block_fill(b, 0, size, size);
	POST(op->trial, fi_sendmsg(rig->port->ep, &msg, FI_TRIGGER | FI_COMPLETION));
	return op;
}

/* Sends show their order, as receives are filled in turn. The lengths tell them apart. */
static void in_order(struct trial *t)
{
	struct rig rig = open_rig(t, 0);
	bool falling = t->variant;
	struct op *ops[SENDS];

	for (size_t i = 0; i < SENDS; i++)
		ops[i] = t->is_client
				 ? post_triggered_send(&rig, SIZE + i, falling ? SENDS - i : SENDS)
				 : post_recv(block_new(rig.port, SIZE + SENDS));
	trial_barrier(t, "the receives are posted");
	CALL(t, fi_cntr_add(rig.trigger, SENDS));
	for (size_t i = 0; i < SENDS; i++) {
		const struct completion *c = await_done(ops[i]);
		size_t due = falling ? SENDS - 1 - i : i;

		if (t->is_client)
			continue;
		expect_number(t, "the next send to arrive, numbered as posted from 0", due,
			      c->len - ops[i]->block->recv_prefix - SIZE);
		block_expect(ops[i]->block, 0, SIZE + due, SIZE + due);
	}
}

static const struct test_case cases[] = {
	{ "threshold", at_threshold, "fi_trigger(3)",
	  "a triggered write waits until the counter reaches its threshold, and then runs once" },
	{ "already-met", already_met, "fi_trigger(3)",
	  "a write whose threshold is met when it is posted runs with no further event" },
	{ "after-receive", by_completion, "fi_trigger(3)",
	  "a write that a receive triggers carries the data that was received",
	  .variant = FI_RECV },
	{ "after-read", by_completion, "fi_trigger(3)",
	  "a write that a read triggers carries the data that was read", .variant = FI_READ },
	{ "same-threshold", in_order, "fi_trigger(3)",
	  "operations with the same threshold start in the order in which they were posted",
	  .order = FI_ORDER_SAS },
	{ "threshold-order", in_order, "fi_trigger(3)",
	  "operations start in the order of their thresholds, even if the counter jumps past all",
	  .order = FI_ORDER_SAS, .variant = true },
};

/* clang-format off */
static const struct test test = {
	.name = "fi_rdm_rma_trigger",
	.summary = "Operations that a counter triggers",
	.description = "Posts writes and sends with FI_TRIGGER, and checks when they start.",
	.options = OPTS_PAIR | OPTS_DATA,
	.caps = FI_MSG | FI_RMA | FI_TRIGGER,
	SETTINGS({ "endpoint", "rdm" }),
	CASES(cases),
};
/* clang-format on */

int main(int argc, char **argv)
{
	return test_main(&test, argc, argv);
}
