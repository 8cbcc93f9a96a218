#include "conform/transfer.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/arith.h"
#include "base/clock.h"
#include "conform/expect.h"

/* An entry has one of each group, so those that an operation is not must be absent. */
#define DIRECTIONS (FI_SEND | FI_RECV | FI_READ | FI_WRITE)
#define FAMILIES (FI_TAGGED | FI_RMA | FI_ATOMIC)

struct op *op_on(struct block *block, uint64_t kind, const char *what, ...)
{
	struct op *op = op_new(block->port->trial, "%s", "");
	va_list args;

	va_start(args, what);
	vsnprintf(op->what, sizeof(op->what), what, args);
	va_end(args);
	op->block = block;
	op->kind = kind;
	return op;
}

struct op *post_send(struct block *block, size_t size, uint64_t seed)
{
	struct port *port = block->port;
	struct op *op = op_on(block, FI_SEND | FI_MSG, "the send of %zu bytes", size);

	block_fill(block, 0, size, seed);
	POST(port->trial, fi_send(port->ep, SEND_ARGS(block, size), port->peer, op));
	return op;
}

struct op *post_tsend(struct block *block, size_t size, uint64_t seed, uint64_t tag)
{
	struct port *port = block->port;
	struct op *op = op_on(block, FI_SEND | FI_TAGGED, "the tagged send of %zu bytes", size);

	block_fill(block, 0, size, seed);
	POST(port->trial, fi_tsend(port->ep, SEND_ARGS(block, size), port->peer, tag, op));
	return op;
}

struct op *post_write(struct block *block, size_t size, uint64_t seed, struct remote to)
{
	struct port *port = block->port;
	struct op *op = op_on(block, FI_WRITE | FI_RMA, "the write of %zu bytes", size);

	block_fill(block, 0, size, seed);
	POST(port->trial, fi_write(port->ep, block->data, size, block->desc, port->peer, to.address,
				   to.key, op));
	return op;
}

struct op *post_read(struct block *block, size_t size, struct remote from)
{
	struct port *port = block->port;
	struct op *op = op_on(block, FI_READ | FI_RMA, "the read of %zu bytes", size);

	POST(port->trial, fi_read(port->ep, block->data, size, block->desc, port->peer,
				  from.address, from.key, op));
	return op;
}

struct op *post_recv(struct block *block)
{
	struct port *port = block->port;
	struct op *op = op_on(block, FI_RECV | FI_MSG, "the receive into buffer %u", block->number);

	POST(port->trial,
	     fi_recv(port->receiver, RECV_ARGS(block, block->size), FI_ADDR_UNSPEC, op));
	return op;
}

struct op *post_trecv(struct block *block, uint64_t tag, uint64_t ignore)
{
	struct port *port = block->port;
	struct op *op = op_on(block, FI_RECV | FI_TAGGED, "the tagged receive into buffer %u",
			      block->number);

	POST(port->trial, fi_trecv(port->receiver, RECV_ARGS(block, block->size), FI_ADDR_UNSPEC,
				   tag, ignore, op));
	return op;
}

struct op *post_notice(struct port *port)
{
	struct trial *t = port->trial;
	struct op *op = op_new(t, "the inbound write with CQ data");

	if (provider_demands(t->info, FI_RX_CQ_DATA)) {
		struct block *empty = block_new(port, 0);

		POST(t, fi_recv(port->receiver, RECV_ARGS(empty, 0), FI_ADDR_UNSPEC, op));
	} else {
		queue_expect_notice(port->rx, op);
	}
	return op;
}

const struct completion *await_done(struct op *op)
{
	const struct completion *c = await(op);
	struct port *port = op->block->port;
	bool is_receive = op->kind & FI_RECV;
	struct fid_cntr *counter = is_receive ? port->rx_count : port->tx_count;

	/* fi_cq(3) says only that FI_MSG may go with FI_SEND and FI_RECV. */
	expect_flags(c, op->kind & ~FI_MSG, (DIRECTIONS | FAMILIES) & ~op->kind);
	/* With a shared context, the entry goes to the endpoint that the message came in on. */
	if (is_receive && port->receiver != port->ep)
		return c;
	if (c->queue != (is_receive ? port->rx : port->tx))
		trial_fail(op->trial, "%s: expected its entry on the %s queue, found it on another",
			   op->what, is_receive ? "receive" : "transmit");
	if (counter) {
		uint64_t due = ++*(is_receive ? &port->rx_due : &port->tx_due);

		trial_step(op->trial, "waiting for the counter to count %s", op->what);
		while (fi_cntr_read(counter) < due)
			trial_poll(op->trial);
	}
	return c;
}

const struct completion *await_message(struct op *op, size_t size, uint64_t seed)
{
	const struct completion *c = await_done(op);

	expect_length(c, size + op->block->recv_prefix);
	block_expect(op->block, 0, size, seed);
	return c;
}

void pass_message(struct port *port, bool from_client, size_t size, uint64_t seed)
{
	struct trial *t = port->trial;
	bool alone = !(t->cfg->program->options & OPTS_PAIR), sends = t->is_client == from_client;
	bool tagged = !(t->info->caps & FI_MSG);
	struct op *receive = NULL;

	if (alone || !sends) {
		struct block *sink = block_new(port, size);

		receive = tagged ? post_trecv(sink, 0, 0) : post_recv(sink);
	}
	trial_barrier(t, "the receive is posted");
	if (alone || sends) {
		struct block *source = block_new(port, size);

		await_done(tagged ? post_tsend(source, size, seed, 0)
				  : post_send(source, size, seed));
	}
	if (receive)
		await_message(receive, size, seed);
}

void await_pattern(struct block *block, size_t at, size_t size, uint64_t seed)
{
	struct trial *t = block->port->trial;

	trial_step(t, "waiting for %zu bytes to land in buffer %u", size, block->number);
	/* Wrong data never becomes right, so the wait ends with naming the first wrong byte. */
	for (uint64_t end = now_ns() + t->cfg->timeout_ns;
	     !block_holds(block, at, size, seed) && now_ns() < end; trial_poll(t))
		t->slate->steps++;
	block_expect(block, at, size, seed);
}

size_t fitting(const struct port *port, size_t size)
{
	const struct fi_info *info = port->trial->info;

	return min_u64(size, info->ep_attr->max_msg_size - provider_prefix(info, FI_SEND));
}
