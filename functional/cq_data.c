#include "conform/test.h"

#define SIZE 200
#define SEED 1
#define TAG 0x5a5a
#define DATA UINT64_C(0x8123456789abcdef)

enum {
	OP
}; /* -o */
enum {
	SENDDATA,
	WRITEDATA
};

enum call {
	CALL_PLAIN,
	CALL_MSG,
	CALL_INJECT,
	CALL_TAGGED,
	CALL_TAGGED_INJECT
};

static bool injects(const struct trial *t)
{
	return t->variant == CALL_INJECT || t->variant == CALL_TAGGED_INJECT;
}

static size_t size_for(struct trial *t, struct port *port, size_t prefix)
{
	size_t room = t->info->tx_attr->inject_size;

	if (!injects(t))
		return fitting(port, SIZE);
	if (room <= prefix)
		trial_skip(t, "the provider's inject_size is %zu", room);
	return min_u64(SIZE, room - prefix);
}

static void send_with_data(struct trial *t, struct port *port, size_t size)
{
	struct block *b = block_planned(port, size, &(struct block_plan){ .on_host = injects(t) });
	struct iovec iov = send_iov(b, size);

	block_fill(b, 0, size, SEED);
	if (t->variant == CALL_INJECT)
		POST(t, fi_injectdata(port->ep, iov.iov_base, iov.iov_len, DATA, port->peer));
	if (t->variant == CALL_TAGGED_INJECT)
		POST(t, fi_tinjectdata(port->ep, iov.iov_base, iov.iov_len, DATA, port->peer, TAG));
	if (injects(t))
		return;

	struct op *op =
		op_on(b, FI_SEND | (t->variant == CALL_TAGGED ? FI_TAGGED : FI_MSG), "the send");
	struct fi_msg msg = { &iov, &b->desc, 1, port->peer, op, DATA };

	if (t->variant == CALL_PLAIN)
		POST(t, fi_senddata(port->ep, SEND_ARGS(b, size), DATA, port->peer, op));
	else if (t->variant == CALL_TAGGED)
		POST(t, fi_tsenddata(port->ep, SEND_ARGS(b, size), DATA, port->peer, TAG, op));
	else
		POST(t, fi_sendmsg(port->ep, &msg, FI_REMOTE_CQ_DATA | FI_COMPLETION));
	await_done(op);
}

static void message_carries_data(struct trial *t)
{
	struct port *port = port_open(t, NULL);
	size_t size = size_for(t, port, provider_prefix(t->info, FI_SEND));

	if (t->is_client) {
		trial_barrier(t, "the receive is posted");
		send_with_data(t, port, size);
		return;
	}

	struct block *b = block_new(port, size);
	struct op *op = t->test_case->caps & FI_TAGGED ? post_trecv(b, TAG, 0) : post_recv(b);

	trial_barrier(t, "the receive is posted");
	expect_cq_data(await_message(op, size, SEED), DATA);
}

static void plain_message_carries_none(struct trial *t)
{
	struct port *port = port_open(t, NULL);
	size_t size = fitting(port, SIZE);
	struct block *b = block_new(port, size);

	/* The first message has data, which must not stick to the second. */
	for (int i = 0; i < 2; i++) {
		struct op *op = t->is_client ? NULL : post_recv(b);

		trial_barrier(t, "the receive is posted");
		if (op)
			expect_flags(await_message(op, size, SEED + i), 0,
				     i ? FI_REMOTE_CQ_DATA : 0);
		else if (i)
			await_done(post_send(b, size, SEED + i));
		else
			send_with_data(t, port, size);
	}
}

static void write_with_data(struct trial *t, struct block *b, struct remote to)
{
	struct port *port = b->port;

	block_fill(b, 0, b->size, SEED);
	if (t->variant == CALL_INJECT) {
		POST(t, fi_inject_writedata(port->ep, b->data, b->size, DATA, port->peer,
					    to.address, to.key));
		return;
	}

	struct op *op = op_on(b, FI_WRITE | FI_RMA, "the write");
	struct iovec iov = { b->data, b->size };
	struct fi_rma_iov target = { to.address, b->size, to.key };
	struct fi_msg_rma msg = { &iov, &b->desc, 1, port->peer, &target, 1, op, DATA };

	if (t->variant == CALL_PLAIN)
		POST(t, fi_writedata(port->ep, b->data, b->size, b->desc, DATA, port->peer,
				     to.address, to.key, op));
	else
		POST(t, fi_writemsg(port->ep, &msg, FI_REMOTE_CQ_DATA | FI_COMPLETION));
	await_done(op);
}

static void write_carries_data(struct trial *t)
{
	struct port *port = port_open(t, NULL);
	struct block *b = block_planned(
		port, size_for(t, port, 0),
		&(struct block_plan){ .on_host = t->is_client && t->variant == CALL_INJECT });
	struct op *notice = t->is_client ? NULL : post_notice(port);
	struct remote remote = block_trade(port, b);

	if (!notice) {
		write_with_data(t, b, remote);
		return;
	}

	const struct completion *c = await(notice);

	/* fi_cq(3) says only that FI_RMA may go with it. */
	expect_flags(c, FI_REMOTE_WRITE, FI_SEND | FI_WRITE);
	expect_cq_data(c, DATA);
	block_expect(b, 0, b->size, SEED);
}

static bool is_chosen(const struct test_case *c, const struct config *cfg)
{
	return (cfg->own[OP].number == WRITEDATA) == (c->run == write_carries_data);
}

#define WITH_DATA .cq_data = true, .is_chosen = is_chosen
#define SEND_RULE "the receiver's entry has the message, FI_REMOTE_CQ_DATA and the data"
#define WRITE_RULE                                                                                 \
	"the target gets an entry with FI_REMOTE_CQ_DATA and the data once the bytes are there"

static const struct test_case cases[] = {
	{ "senddata", message_carries_data, "fi_msg(3)", SEND_RULE, FI_MSG, WITH_DATA },
	{ "sendmsg", message_carries_data, "fi_msg(3)", SEND_RULE, FI_MSG, WITH_DATA,
	  .variant = CALL_MSG },
	{ "injectdata", message_carries_data, "fi_msg(3)", SEND_RULE, FI_MSG, WITH_DATA,
	  .variant = CALL_INJECT },
	{ "tsenddata", message_carries_data, "fi_tagged(3)", SEND_RULE, FI_TAGGED, WITH_DATA,
	  .variant = CALL_TAGGED },
	{ "tinjectdata", message_carries_data, "fi_tagged(3)", SEND_RULE, FI_TAGGED, WITH_DATA,
	  .variant = CALL_TAGGED_INJECT },
	{ "no-data", plain_message_carries_none, "fi_cq(3)",
	  "FI_REMOTE_CQ_DATA marks only the entries that carry data", FI_MSG, WITH_DATA },
	{ "writedata", write_carries_data, "fi_rma(3)", WRITE_RULE, FI_MSG | FI_RMA, WITH_DATA },
	{ "writemsg", write_carries_data, "fi_rma(3)", WRITE_RULE, FI_MSG | FI_RMA, WITH_DATA,
	  .variant = CALL_MSG },
	{ "inject-writedata", write_carries_data, "fi_rma(3)", WRITE_RULE, FI_MSG | FI_RMA,
	  WITH_DATA, .variant = CALL_INJECT },
};

/* clang-format off */
static const struct test test = {
	.name = "fi_cq_data",
	.summary = "Remote CQ data on messages and writes",
	.description = "Sends or writes with CQ data through each call that can carry it.",
	.options = OPTS_PAIR | OPTS_DATA,
	OWN_OPTIONS({ "op", "o", TYPE_WORD, SCOPE_BOTH, OWN(OP),
		      "what carries the data",
		      WORDS("senddata", "writedata"), .fallback = "senddata" }),
	CASES(cases),
};
/* clang-format on */

int main(int argc, char **argv)
{
	return test_main(&test, argc, argv);
}
