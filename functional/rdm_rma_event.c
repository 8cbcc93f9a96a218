#include "conform/test.h"

#define SMALL 8
#define LARGEST 70000
#define DATA 0x5a

/* The server is the target, and has the counters. */
struct rig {
	struct port *port;
	struct block *block;
	struct remote remote;
	struct fid_cntr *writes, *reads;
};

/* Providers change protocol between these. */
static const size_t sizes[] = { 1, 300, 5000, LARGEST };

static void bind_counters(struct port *port, void *context)
{
	struct trial *t = port->trial;
	struct rig *rig = context;

	CALL(t, fi_ep_bind(port->ep, &rig->writes->fid, FI_REMOTE_WRITE));
	CALL(t, fi_ep_bind(port->ep, &rig->reads->fid, FI_REMOTE_READ));
}

static struct rig open_rig(struct trial *t)
{
	struct rig rig = { 0 };
	struct port_plan plan = { .before_enable = bind_counters, .context = &rig };

	if (!t->is_client) {
		rig.writes = counter_open(t, trial_domain(t));
		rig.reads = counter_open(t, trial_domain(t));
	}
	rig.port = port_open(t, t->is_client ? NULL : &plan);
	rig.block = block_new(rig.port, LARGEST);
	rig.remote = block_trade(rig.port, t->is_client ? NULL : rig.block);
	return rig;
}

/* With everything done, a count that is too high or on the wrong counter shows too. */
static void expect_totals(struct trial *t, const struct rig *rig, uint64_t writes, uint64_t reads)
{
	trial_settle(t);
	if (!rig->reads)
		return;
	if (fi_cntr_read(rig->reads) > reads)
		expect_number(t, "the FI_REMOTE_READ counter", reads, fi_cntr_read(rig->reads));
	await_count(t, rig->writes, "the FI_REMOTE_WRITE counter", writes);
	await_count(t, rig->reads, "the FI_REMOTE_READ counter", reads);
}

static void await_write(struct trial *t, const struct rig *rig, size_t size, uint64_t number)
{
	if (!t->is_client) {
		await_count(t, rig->writes, "the FI_REMOTE_WRITE counter", number);
		block_expect(rig->block, 0, size, number);
	}
	trial_barrier(t, "the write is checked");
}

static void writes(struct trial *t)
{
	struct rig rig = open_rig(t);

	for (size_t i = 0; i < LENGTH(sizes); i++) {
		size_t size = fitting(rig.port, sizes[i]);

		if (t->is_client)
			await_done(post_write(rig.block, size, i + 1, rig.remote));
		await_write(t, &rig, size, i + 1);
	}
	pass_message(rig.port, true, SMALL, 0);
	expect_totals(t, &rig, LENGTH(sizes), 0);
}

static void injected_write(struct trial *t)
{
	size_t size = min_u64(SMALL, t->info->tx_attr->inject_size);

	if (!size)
		trial_skip(t, "the provider's inject_size is 0");

	struct rig rig = open_rig(t);

	if (t->is_client) {
		struct block *b =
			block_planned(rig.port, size, &(struct block_plan){ .on_host = true });

		block_fill(b, 0, size, 1);
		POST(t, fi_inject_write(rig.port->ep, b->data, size, rig.port->peer,
					rig.remote.address, rig.remote.key));
	}
	await_write(t, &rig, size, 1);
	expect_totals(t, &rig, 1, 0);
}

static void write_with_data(struct trial *t)
{
	struct rig rig = open_rig(t);
	struct block *b = rig.block;
	struct op *op =
		t->is_client ? op_on(b, FI_WRITE | FI_RMA, "the write") : post_notice(rig.port);

	trial_barrier(t, "the target is ready");
	if (t->is_client) {
		block_fill(b, 0, SMALL, 1);
		POST(t, fi_writedata(rig.port->ep, b->data, SMALL, b->desc, DATA, rig.port->peer,
				     rig.remote.address, rig.remote.key, op));
		await_done(op);
	} else {
		expect_cq_data(await(op), DATA);
	}
	await_write(t, &rig, SMALL, 1);
	expect_totals(t, &rig, 1, 0);
}

static void reads(struct trial *t)
{
	struct rig rig = open_rig(t);

	for (size_t i = 0; i < LENGTH(sizes); i++) {
		size_t size = fitting(rig.port, sizes[i]);

		if (!t->is_client)
			block_fill(rig.block, 0, size, i);
		trial_barrier(t, "the data is ready");
		if (t->is_client) {
			await_done(post_read(rig.block, size, rig.remote));
			block_expect(rig.block, 0, size, i);
		}
		trial_barrier(t, "the read is done");
	}
	expect_totals(t, &rig, 0, LENGTH(sizes));
}

static void atomics(struct trial *t)
{
	struct rig rig = open_rig(t);
	struct port *port = rig.port;
	struct block *b = rig.block;
	size_t most;

	if (fi_atomicvalid(port->ep, FI_UINT64, FI_ATOMIC_WRITE, &most) ||
	    fi_fetch_atomicvalid(port->ep, FI_UINT64, FI_ATOMIC_READ, &most))
		trial_skip(t, "the provider does not offer atomic writes and reads of FI_UINT64");
	if (t->is_client) {
		struct op *op = op_new(t, "the atomic write");

		block_fill(b, 0, SMALL, 1);
		POST(t, fi_atomic(port->ep, b->data, 1, b->desc, port->peer, rig.remote.address,
				  rig.remote.key, FI_UINT64, FI_ATOMIC_WRITE, op));
		await(op);
	}
	await_write(t, &rig, SMALL, 1);
	if (t->is_client) {
		struct op *op = op_new(t, "the atomic read");
		struct block *result = block_new(port, SMALL);

		POST(t, fi_fetch_atomic(port->ep, b->data, 1, b->desc, result->data, result->desc,
					port->peer, rig.remote.address, rig.remote.key, FI_UINT64,
					FI_ATOMIC_READ, op));
		await(op);
		block_expect(result, 0, SMALL, 1);
	}
	expect_totals(t, &rig, 1, 1);
}

static const struct test_case cases[] = {
	{ "write", writes, "fi_endpoint(3)",
	  "the FI_REMOTE_WRITE counter counts each inbound write once it has landed, and no "
	  "message" },
	{ "inject-write", injected_write, "fi_endpoint(3)",
	  "the target counts an injected write like any other" },
	{ "writedata", write_with_data, "fi_endpoint(3)",
	  "a write with CQ data is counted once, besides making an entry", .cq_data = true },
	{ "read", reads, "fi_endpoint(3)",
	  "the FI_REMOTE_READ counter counts each inbound read once" },
	{ "atomic", atomics, "fi_endpoint(3)",
	  "the target counts a base atomic as a write, and one that fetches as a read", FI_ATOMIC },
};

/* clang-format off */
static const struct test test = {
	.name = "fi_rdm_rma_event",
	.summary = "Counters of inbound RMA",
	.description = "The target learns of writes, reads and atomics from its counters alone.",
	.options = OPTS_PAIR | OPTS_DATA,
	.caps = FI_MSG | FI_RMA | FI_RMA_EVENT,
	SETTINGS({ "endpoint", "rdm" }),
	CASES(cases),
};
/* clang-format on */

int main(int argc, char **argv)
{
	return test_main(&test, argc, argv);
}
