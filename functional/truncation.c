#include <stdlib.h>

#include "shared/traffic.h"

#define SEED 1
#define TAG 0x5a5a
#define NEXT_SIZE 24

/* The bits of a variant. */
enum {
	TAGGED = 1,
	UNEXPECTED = 2,
	LARGE = 4,
	MEDIUM = 8,
};

struct overrun {
	struct port *port;
	size_t size, room; /* of the message and of its receive */
	struct block *block;
	const struct completion *entry; /* of the receive; NULL on the client, or if it has none */
	bool has_send_failed;
};

/* The block has room for the whole message, so a provider that takes it all is found out. */
static struct op *post_short_receive(struct trial *t, const struct overrun *o)
{
	struct fid_ep *ep = o->port->receiver;
	bool tagged = t->variant & TAGGED;
	struct op *op = op_on(o->block, FI_RECV | (tagged ? FI_TAGGED : FI_MSG),
			      "the receive of %zu bytes into %zu", o->size, o->room);

	block_ignore(o->block, 0, o->room);
	if (tagged)
		POST(t, fi_trecv(ep, RECV_ARGS(o->block, o->room), FI_ADDR_UNSPEC, TAG, 0, op));
	else
		POST(t, fi_recv(ep, RECV_ARGS(o->block, o->room), FI_ADDR_UNSPEC, op));
	return op;
}

static struct op *post_message(struct trial *t, struct block *block, size_t size)
{
	return t->variant & TAGGED ? post_tsend(block, size, SEED, TAG)
				   : post_send(block, size, SEED);
}

static const struct completion *entry_if_any(struct op *receive)
{
	receive->is_dismissed = !receive->unread;
	return receive->unread ? await_entry(receive) : NULL;
}

/* A datagram may be dropped instead, and then its receive takes the one that follows. */
static void overrun_by_datagram(struct trial *t, struct overrun *o, struct op *op)
{
	struct block *next = block_new(o->port, NEXT_SIZE);

	if (!t->is_client) {
		block_ignore(next, 0, NEXT_SIZE);
		(t->variant & TAGGED ? post_trecv(next, TAG, 0) : post_recv(next))->is_dismissed =
			true;
	}
	trial_barrier(t, "the second receive is posted");
	if (t->is_client) {
		await_entry(op);
		await_done(post_message(t, next, NEXT_SIZE));
		return;
	}
	o->entry = await_entry(op);
	if (!o->entry->err && o->entry->len == NEXT_SIZE + next->recv_prefix)
		o->entry = NULL;
}

/* The send may succeed or fail. If it fails, the receive need not have been used. */
static void overrun_reliably(struct trial *t, struct overrun *o, struct op *op)
{
	o->has_send_failed = trial_trade(t, t->is_client && await_entry(op)->err);
	trial_settle(t);
	if (!t->is_client)
		o->entry = o->has_send_failed ? entry_if_any(op) : await_entry(op);
}

/* It does this once, as a connection may not survive it. */
static struct overrun overrun(struct trial *t)
{
	struct overrun o = { port_open(t, NULL) };
	struct op *op = NULL;

	o.size = fitting(o.port, t->variant & LARGE ? 300000 : t->variant & MEDIUM ? 3000 : 100);
	o.room = o.size * 2 / 3 + 1;
	o.block = block_new(o.port, o.size);
	if (!t->is_client && !(t->variant & UNEXPECTED))
		op = post_short_receive(t, &o);
	trial_barrier(t, "the receiver is ready");
	if (t->is_client)
		op = post_message(t, o.block, o.size);
	if (t->variant & UNEXPECTED)
		trial_settle(t);
	op = op ? op : post_short_receive(t, &o);
	(t->info->ep_attr->type == FI_EP_DGRAM ? overrun_by_datagram : overrun_reliably)(t, &o, op);
	block_audit(o.block);
	return o;
}

static void stays_in_bounds(struct trial *t)
{
	overrun(t);
}

/* Else the transfer was dropped or failed as a whole, or this is the sender. */
static bool is_truncated(const struct overrun *o)
{
	const struct completion *c = o->entry;

	return c && !(o->has_send_failed && c->err && abs(c->err) != FI_ETRUNC);
}

static size_t placed(const struct overrun *o)
{
	return o->entry->len - min_u64(o->entry->len, o->block->recv_prefix);
}

static void is_reported(struct trial *t)
{
	struct overrun o = overrun(t);
	const struct completion *c = o.entry;

	if (!is_truncated(&o))
		return;
	if (c->err != FI_ETRUNC)
		trial_fail(t, "%s: expected the error FI_ETRUNC, found %s%s", c->op->what,
			   c->err < 0 ? "the negative " : "",
			   c->err ? code_text(-abs(c->err)).text + (c->err > 0) : "success");
	block_expect(o.block, 0, min_u64(o.room, placed(&o)), SEED);
	expect_flags(c, c->op->kind & ~FI_MSG, FI_SEND);
	if (t->variant & TAGGED)
		expect_tag(c, TAG);
}

static void len_is_what_fitted(struct trial *t)
{
	struct overrun o = overrun(t);

	if (!is_truncated(&o))
		return;
	/* A provider may place fewer bytes than fit, if it says so. */
	if (placed(&o) > o.room || block_holds(o.block, 0, o.room, SEED))
		expect_length(o.entry, o.room + o.block->recv_prefix);
	block_expect(o.block, 0, placed(&o), SEED);
}

static void olen_is_the_rest(struct trial *t)
{
	struct overrun o = overrun(t);

	if (is_truncated(&o))
		expect_number(t, "olen of the truncated receive", o.size - o.room, o.entry->olen);
}

static void next_message_arrives(struct trial *t)
{
	struct overrun o = overrun(t);
	/* A receive that is still posted would take the message. */
	bool is_posted = !t->is_client && !o.entry;

	if (!trial_trade(t, is_posted) && !is_posted)
		pass_message(o.port, true, NEXT_SIZE, SEED + 1);
}

/* Until then, the manual let any such error disable the endpoint. */
static bool is_from_2_0(const struct test_case *c, const struct config *cfg)
{
	(void)c, (void)cfg;
	return fi_version() >= FI_VERSION(2, 0);
}

#define REPORTED                                                                                   \
	is_reported, "fi_cq(3)",                                                                   \
		"a truncated receive gets an error entry with FI_ETRUNC, its context, flags and "  \
		"tag"
#define LEN                                                                                        \
	len_is_what_fitted, "fi_cq(3)", "len is the number of bytes that were placed in the buffer"
#define OLEN olen_is_the_rest, "fi_cq(3)", "olen is the number of bytes that did not fit"
#define EARLY RETRIED, .endpoints = ON_RELIABLE

static const struct test_case cases[] = {
	{ "bounds", stays_in_bounds, "fi_domain(3)",
	  "a message that overruns its receive is truncated, dropped or failed", FI_MSG,
	  .variant = MEDIUM },
	{ "small", REPORTED, FI_MSG },
	{ "large", REPORTED, FI_MSG, .variant = LARGE },
	{ "small-unexpected", REPORTED, FI_MSG, EARLY, .variant = UNEXPECTED },
	{ "large-unexpected", REPORTED, FI_MSG, EARLY, .variant = LARGE | UNEXPECTED },
	{ "tagged-small", REPORTED, FI_TAGGED, .variant = TAGGED },
	{ "tagged-large", REPORTED, FI_TAGGED, .variant = TAGGED | LARGE },
	{ "tagged-small-unexpected", REPORTED, FI_TAGGED, EARLY, .variant = TAGGED | UNEXPECTED },
	{ "tagged-large-unexpected", REPORTED, FI_TAGGED, EARLY,
	  .variant = TAGGED | LARGE | UNEXPECTED },
	{ "len-small", LEN, FI_MSG },
	{ "len-large", LEN, FI_MSG, .variant = LARGE },
	{ "olen-small", OLEN, FI_MSG },
	{ "olen-large", OLEN, FI_MSG, .variant = LARGE },
	{ "next-message", next_message_arrives, "fi_domain(3)",
	  "a connectionless endpoint remains enabled after a receive is overrun", FI_MSG,
	  .endpoints = ON_RDM, .is_chosen = is_from_2_0 },
};

static const struct test test = {
	.name = "fi_truncation",
	.summary = "Messages that are longer than their receives",
	.description = "Sends more than a receive has room for, and checks its error entry, what "
		       "it holds and the bytes behind it.",
	.options = OPTS_PAIR | OPTS_DATA,
	CASES(cases),
};

int main(int argc, char **argv)
{
	return test_main(&test, argc, argv);
}
