#include "shared/traffic.h"

#define SIZE 64
#define SEED 1
#define TAG 0x5a5a
#define DATA UINT64_C(0x8123456789abcdef)

/* A variant is a call, and some of the bits after them. */
enum {
	CALL_PLAIN,
	CALL_VECTOR, /* with no segments */
	CALL_INJECT,
	CALL_DATA,
	CALL_MASK = 3,
	TAGGED = 4,
	UNEXPECTED = 8,
	READS = 16,
};

#define CALL_OF(t) ((t)->variant & CALL_MASK)

/* The arguments "iov, desc, count". A provider that reads the vector anyway moves bytes. */
#define NO_SEGMENTS(b) (&(struct iovec){ (b)->data, (b)->size }), &(b)->desc, 0

static uint64_t kind_of(struct trial *t)
{
	return t->variant & TAGGED ? FI_TAGGED : FI_MSG;
}

/* Returns NULL for an inject. */
static struct op *send_nothing(struct trial *t, struct block *b)
{
	struct fid_ep *ep = b->port->ep;
	fi_addr_t peer = b->port->peer;
	struct iovec iov = send_iov(b, 0);
	bool tagged = t->variant & TAGGED;
	struct op *op =
		CALL_OF(t) == CALL_INJECT ? NULL : op_on(b, FI_SEND | kind_of(t), "the empty send");

	if (!op && tagged)
		POST(t, fi_tinject(ep, iov.iov_base, iov.iov_len, peer, TAG));
	else if (!op)
		POST(t, fi_inject(ep, iov.iov_base, iov.iov_len, peer));
	else if (CALL_OF(t) == CALL_VECTOR && tagged)
		POST(t, fi_tsendv(ep, NO_SEGMENTS(b), peer, TAG, op));
	else if (CALL_OF(t) == CALL_VECTOR)
		POST(t, fi_sendv(ep, NO_SEGMENTS(b), peer, op));
	else if (CALL_OF(t) == CALL_DATA)
		POST(t, fi_senddata(ep, SEND_ARGS(b, 0), DATA, peer, op));
	else if (tagged)
		POST(t, fi_tsend(ep, SEND_ARGS(b, 0), peer, TAG, op));
	else
		POST(t, fi_send(ep, SEND_ARGS(b, 0), peer, op));
	return op;
}

static struct op *receive_into(struct trial *t, struct block *b, size_t room)
{
	struct fid_ep *ep = b->port->receiver;
	struct op *op =
		op_on(b, FI_RECV | kind_of(t), "the receive of nothing into %zu bytes", room);
	bool tagged = t->variant & TAGGED, is_bare = !room && CALL_OF(t) == CALL_VECTOR;

	if (is_bare && tagged)
		POST(t, fi_trecvv(ep, NO_SEGMENTS(b), FI_ADDR_UNSPEC, TAG, 0, op));
	else if (is_bare)
		POST(t, fi_recvv(ep, NO_SEGMENTS(b), FI_ADDR_UNSPEC, op));
	else if (tagged)
		POST(t, fi_trecv(ep, RECV_ARGS(b, room), FI_ADDR_UNSPEC, TAG, 0, op));
	else
		POST(t, fi_recv(ep, RECV_ARGS(b, room), FI_ADDR_UNSPEC, op));
	return op;
}

static void pass_nothing(struct trial *t, struct block *b, size_t room)
{
	bool is_early = t->variant & UNEXPECTED;
	struct op *op = t->is_client || is_early ? NULL : receive_into(t, b, room);

	trial_barrier(t, "the receiver is ready");
	if (t->is_client)
		op = send_nothing(t, b);
	if (is_early)
		trial_settle(t);
	if (t->is_client) {
		if (op)
			await_done(op);
		return;
	}

	const struct completion *c = await_message(op ? op : receive_into(t, b, room), 0, SEED);

	if (t->variant & TAGGED)
		expect_tag(c, TAG);
	if (CALL_OF(t) == CALL_DATA)
		expect_cq_data(c, DATA);
}

static void empty_message_arrives(struct trial *t)
{
	bool injects = CALL_OF(t) == CALL_INJECT;
	size_t prefix = provider_prefix(t->info, FI_SEND);

	if (CALL_OF(t) == CALL_VECTOR && (prefix || provider_prefix(t->info, FI_RECV)))
		trial_skip(t, "with FI_MSG_PREFIX, every message needs a segment");
	if (injects && t->info->tx_attr->inject_size < max_u64(prefix, 1))
		trial_skip(t, "the provider's inject_size is %zu", t->info->tx_attr->inject_size);

	struct port *port = port_open(t, NULL);
	struct block *b = block_planned(port, SIZE,
					&(struct block_plan){ .on_host = t->is_client && injects });

	/* Before them, so that a send waits for no connection; after them, to find what they left.
	 */
	pass_message(port, true, SIZE, SEED);
	block_fill(b, 0, SIZE, SEED + t->is_client);
	pass_nothing(t, b, SIZE);
	pass_nothing(t, b, 0);
	pass_message(port, true, SIZE, SEED + 2);
}

static void access_nothing(struct trial *t, struct block *b, struct remote at)
{
	struct fid_ep *ep = b->port->ep;
	fi_addr_t peer = b->port->peer;
	bool reads = t->variant & READS;

	if (CALL_OF(t) == CALL_INJECT) {
		POST(t, fi_inject_write(ep, b->data, 0, peer, at.address, at.key));
		return;
	}

	struct op *op = op_on(b, FI_RMA | (reads ? FI_READ : FI_WRITE), "the empty %s",
			      reads ? "read" : "write");

	if (CALL_OF(t) == CALL_VECTOR && reads)
		POST(t, fi_readv(ep, NO_SEGMENTS(b), peer, at.address, at.key, op));
	else if (CALL_OF(t) == CALL_VECTOR)
		POST(t, fi_writev(ep, NO_SEGMENTS(b), peer, at.address, at.key, op));
	else if (CALL_OF(t) == CALL_DATA)
		POST(t, fi_writedata(ep, b->data, 0, b->desc, DATA, peer, at.address, at.key, op));
	else if (reads)
		POST(t, fi_read(ep, b->data, 0, b->desc, peer, at.address, at.key, op));
	else
		POST(t, fi_write(ep, b->data, 0, b->desc, peer, at.address, at.key, op));
	await_done(op);
}

static void empty_access_completes(struct trial *t)
{
	bool injects = CALL_OF(t) == CALL_INJECT;

	if (injects && !t->info->tx_attr->inject_size)
		trial_skip(t, "the provider's inject_size is 0");

	struct port *port = port_open(t, NULL);
	struct block *b = block_planned(port, SIZE,
					&(struct block_plan){ .on_host = t->is_client && injects });
	struct op *notice = !t->is_client && CALL_OF(t) == CALL_DATA ? post_notice(port) : NULL;

	block_fill(b, 0, SIZE, SEED + t->is_client);

	struct remote remote = block_trade(port, b);

	if (t->is_client) {
		access_nothing(t, b, remote);
		block_audit(b);
		await_done(post_read(b, SIZE, remote));
		block_expect(b, 0, SIZE, SEED);
	} else if (notice) {
		const struct completion *c = await(notice);

		expect_flags(c, FI_REMOTE_WRITE, FI_SEND | FI_WRITE);
		expect_cq_data(c, DATA);
		expect_length(c, 0);
	}
}

#define MESSAGE_RULE                                                                               \
	"a message of 0 bytes takes one receive, whose length is 0 and buffer unchanged"
#define MESSAGE empty_message_arrives, "fi_msg(3)", MESSAGE_RULE, FI_MSG
#define TAGGED_MESSAGE empty_message_arrives, "fi_tagged(3)", MESSAGE_RULE, FI_TAGGED
#define ACCESS                                                                                     \
	empty_access_completes, "fi_rma(3)",                                                       \
		"an RMA of 0 bytes completes like any other, and changes neither buffer",          \
		.endpoints = ON_RELIABLE
#define EARLY RETRIED, .endpoints = ON_RELIABLE

static const struct test_case cases[] = {
	{ "send", MESSAGE },
	{ "send-unexpected", MESSAGE, EARLY, .variant = UNEXPECTED },
	{ "send-no-segments", MESSAGE, .variant = CALL_VECTOR },
	{ "inject", MESSAGE, .variant = CALL_INJECT },
	{ "senddata", MESSAGE, .cq_data = true, .variant = CALL_DATA },
	{ "tsend", TAGGED_MESSAGE, .variant = TAGGED },
	{ "tsend-unexpected", TAGGED_MESSAGE, EARLY, .variant = TAGGED | UNEXPECTED },
	{ "tsend-no-segments", TAGGED_MESSAGE, .variant = TAGGED | CALL_VECTOR },
	{ "tinject", TAGGED_MESSAGE, .variant = TAGGED | CALL_INJECT },
	{ "write", ACCESS, .caps = FI_RMA },
	{ "write-no-segments", ACCESS, .caps = FI_RMA, .variant = CALL_VECTOR },
	{ "inject-write", ACCESS, .caps = FI_RMA, .variant = CALL_INJECT },
	{ "writedata", ACCESS, .caps = FI_MSG | FI_RMA, .cq_data = true, .variant = CALL_DATA },
	{ "read", ACCESS, .caps = FI_RMA, .variant = READS },
	{ "read-no-segments", ACCESS, .caps = FI_RMA, .variant = READS | CALL_VECTOR },
};

static const struct test test = {
	.name = "fi_zero_length",
	.summary = "Transfers of no bytes",
	.description =
		"Makes an empty transfer through each kind of call, and then one with bytes, "
		"which shows that the first left nothing behind.",
	.options = OPTS_PAIR | OPTS_DATA,
	CASES(cases),
};

int main(int argc, char **argv)
{
	return test_main(&test, argc, argv);
}
