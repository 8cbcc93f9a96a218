#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "shared/traffic.h"

#define TAG 0x5a
#define OTHER_TAG 0x5b
#define DATA UINT64_C(0x8123456789abcdef)

/* The server's view of one message, and of the one with the same tag that may follow it. */
struct round {
	struct port *port;
	struct block *first, *second;
	size_t size;
	uint64_t seed;
};

/* A search of the messages that have come. It offers no buffer. */
static void search(struct port *port, struct op *op, uint64_t tag, uint64_t flags)
{
	struct fi_msg_tagged msg = { .addr = FI_ADDR_UNSPEC, .tag = tag, .context = op };

	POST(port->trial, fi_trecvmsg(port->receiver, &msg, flags | FI_COMPLETION));
}

static void expect_no_message(struct port *port, uint64_t tag, const char *what)
{
	struct op *op = op_new(port->trial, "the peek %s", what);

	search(port, op, tag, FI_PEEK);
	await_error(op, FI_ENOMSG);
}

/* Each try is a sign of life, so it keeps the time itself. */
static const struct completion *peek_until_found(const struct round *r, uint64_t flags)
{
	struct trial *t = r->port->trial;
	struct op *op = op_on(r->first, FI_RECV | FI_TAGGED, "the peek at %zu bytes", r->size);
	uint64_t deadline = now_ns() + t->cfg->timeout_ns;
	const struct completion *c;

	for (;; trial_poll(t)) {
		search(r->port, op, TAG, FI_PEEK | flags);
		c = await_entry(op);
		if (abs(c->err) != FI_ENOMSG)
			break;
		if (now_ns() > deadline)
			trial_fail(t, "%s: expected the message, found FI_ENOMSG for %g s",
				   op->what, seconds_of(t->cfg->timeout_ns));
	}
	if (c->err)
		trial_fail(t, "%s: expected success or FI_ENOMSG, found %s", op->what,
			   code_text(-abs(c->err)).text);
	return c;
}

static const struct completion *describes(const struct round *r, const struct completion *c)
{
	expect_flags(c, FI_RECV | FI_TAGGED, FI_SEND);
	expect_length(c, r->size + r->first->recv_prefix);
	expect_tag(c, TAG);
	return c;
}

static const struct completion *find(const struct round *r, uint64_t flags)
{
	return describes(r, peek_until_found(r, flags));
}

static void look(const struct round *r)
{
	find(r, 0);
	expect_no_message(r->port, OTHER_TAG, "for another tag");
	find(r, 0);
	await_message(post_trecv(r->first, TAG, 0), r->size, r->seed);
	expect_no_message(r->port, TAG, "for a message that was received");
}

static void look_at_data(const struct round *r)
{
	expect_cq_data(find(r, 0), DATA);
	expect_cq_data(await_message(post_trecv(r->first, TAG, 0), r->size, r->seed), DATA);
}

static void look_at_source(const struct round *r)
{
	expect_hex(r->port->trial, "source address of the peek", r->port->peer, find(r, 0)->source);
	await_message(post_trecv(r->first, TAG, 0), r->size, r->seed);
}

/* An ordinary receive must wait for the second message, which is sent after this barrier. */
static struct op *pass_over_first(const struct round *r, const char *what)
{
	expect_no_message(r->port, TAG, what);

	struct op *receive = post_trecv(r->second, TAG, 0);

	trial_barrier(r->port->trial, "the second message is due");
	return receive;
}

static void claim(const struct round *r)
{
	struct op *op = find(r, FI_CLAIM)->op;
	struct op *other = pass_over_first(r, "for a message that was claimed");
	struct iovec iov = recv_iov(r->first, r->first->size);
	struct fi_msg_tagged msg = { &iov, &r->first->desc, 1, FI_ADDR_UNSPEC, TAG, 0, op };

	snprintf(op->what, sizeof(op->what), "the claim of %zu bytes", r->size);
	POST(op->trial, fi_trecvmsg(r->port->receiver, &msg, FI_CLAIM | FI_COMPLETION));
	expect_tag(await_message(op, r->size, r->seed), TAG);
	await_message(other, r->size, r->seed + 1);
}

static void discard(const struct round *r)
{
	const struct completion *c = peek_until_found(r, FI_DISCARD);

	await_message(pass_over_first(r, "for a message that was discarded"), r->size, r->seed + 1);
	describes(r, c);
}

static void claim_and_discard(const struct round *r)
{
	struct op *op = find(r, FI_CLAIM)->op;

	snprintf(op->what, sizeof(op->what), "the discard of %zu claimed bytes", r->size);
	search(r->port, op, TAG, FI_CLAIM | FI_DISCARD);
	await(op);
	await_message(pass_over_first(r, "for a message that was discarded"), r->size, r->seed + 1);
}

enum plan {
	LOOK,
	LOOK_AT_DATA,
	LOOK_AT_SOURCE,
	CLAIM, /* from here on, a second message follows */
	DISCARD,
	CLAIM_AND_DISCARD
};

static void send_round(const struct round *r)
{
	struct port *port = r->port;
	struct trial *t = port->trial;
	struct op *first;

	if (t->variant == LOOK_AT_DATA) {
		first = op_on(r->first, FI_SEND | FI_TAGGED, "the send of %zu bytes", r->size);
		block_fill(r->first, 0, r->size, r->seed);
		POST(t, fi_tsenddata(port->ep, SEND_ARGS(r->first, r->size), DATA, port->peer, TAG,
				     first));
	} else {
		first = post_tsend(r->first, r->size, r->seed, TAG);
	}
	if (t->variant >= CLAIM) {
		trial_barrier(t, "the second message is due");
		await_done(post_tsend(r->second, r->size, r->seed + 1, TAG));
	}
	await_done(first);
}

static void play_rounds(struct trial *t)
{
	static void (*const receive_round[])(const struct round *) = {
		look, look_at_data, look_at_source, claim, discard, claim_and_discard
	};
	struct port *port = port_open(t, NULL);
	const struct size_list *sizes = message_sizes(port);
	struct round r = { port, block_new(port, largest_size(sizes)),
			   block_new(port, largest_size(sizes)) };

	for (uint64_t i = 0; i < sizes->count * t->cfg->iterations; i++) {
		r.size = sizes->bytes[i % sizes->count];
		r.seed = 2 * i + 1;
		/* A peek that stayed queued would take the message that follows. */
		if (!t->is_client && t->variant == LOOK)
			expect_no_message(port, TAG, "before anything was sent");
		trial_barrier(t, "the first message is due");
		(t->is_client ? send_round : receive_round[t->variant])(&r);
	}
}

static const struct test_case cases[] = {
	{ "peek", play_rounds, "fi_tagged(3)",
	  "a peek gives a message's length and tag and leaves it there, or else gives FI_ENOMSG",
	  RETRIED, .variant = LOOK },
	{ "peek-data", play_rounds, "fi_tagged(3)", "a peek gives a message's CQ data", RETRIED,
	  .cq_data = true, .variant = LOOK_AT_DATA },
	{ "peek-source", play_rounds, "fi_tagged(3)", "a peek gives a message's source address",
	  FI_SOURCE, RETRIED, .variant = LOOK_AT_SOURCE },
	{ "claim", play_rounds, "fi_tagged(3)",
	  "a claimed message goes only to the FI_CLAIM receive with the same context", RETRIED,
	  .variant = CLAIM },
	{ "discard", play_rounds, "fi_tagged(3)",
	  "a peek with FI_DISCARD drops the message that it finds, and no other", RETRIED,
	  .variant = DISCARD },
	{ "claim-discard", play_rounds, "fi_tagged(3)",
	  "FI_CLAIM with FI_DISCARD drops the claimed message, and no other", RETRIED,
	  .variant = CLAIM_AND_DISCARD },
};

static const struct test test = {
	.name = "fi_rdm_tagged_peek",
	.summary = "Peeking at, claiming and discarding tagged messages",
	.description =
		"Searches for messages that have no receive yet, and checks what becomes of them.",
	.options = OPTS_PAIR | OPTS_DATA,
	/* A discard at 20k can corrupt ofi_rxm in many ways, so its plain failure at 257k is first.
	 */
	SETTINGS({ "endpoint", "rdm" }, { "size", "l:64,3k,257k,20k" },
		 { "iterations", "1", "rounds of each size" }),
	.caps = FI_TAGGED,
	CASES(cases),
};

int main(int argc, char **argv)
{
	return test_main(&test, argc, argv);
}
