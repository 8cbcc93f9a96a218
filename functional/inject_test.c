#include "shared/burst.h"

/* Messages under way at once; few enough for datagrams. */
#define BURST 4

/* The pattern that a buffer gets as soon as it is free, and that no message has. */
#define SPOILT 0

enum {
	FLAG,   /* -A */
	SENDMSG /* -N */
};
enum {
	INJECT,
	INJECT_COMPLETE
};

/* A case's variant is one of these with the flag that it is about. */
enum call {
	CALL_INJECT,
	CALL_DEFAULT, /* the endpoint has the flag */
	CALL_MSG
};

static enum call call_of(const struct test_case *c)
{
	return (enum call)(c->variant & ~(FI_INJECT | FI_INJECT_COMPLETE));
}

static uint64_t flag_of(const struct config *cfg)
{
	return cfg->own[FLAG].number == INJECT ? FI_INJECT : FI_INJECT_COMPLETE;
}

static void inject(const struct burst *burst, struct block *b)
{
	struct port *port = burst->port;
	struct iovec iov = send_iov(b, burst->size);

	if (burst->kind == FI_TAGGED)
		POST(port->trial, fi_tinject(port->ep, iov.iov_base, iov.iov_len, port->peer, 0));
	else
		POST(port->trial, fi_inject(port->ep, iov.iov_base, iov.iov_len, port->peer));
}

static struct op *send_flagged(const struct burst *burst, struct block *b)
{
	struct port *port = burst->port;
	struct trial *t = port->trial;
	struct op *op = op_on(b, FI_SEND | burst->kind, "the send of %zu bytes", burst->size);
	struct iovec *iov = trial_alloc(sizeof(*iov));
	struct fi_msg msg = { iov, &b->desc, 1, port->peer, op };
	struct fi_msg_tagged tmsg = { iov, &b->desc, 1, port->peer, 0, 0, op };
	uint64_t flags = flag_of(t->cfg) | FI_COMPLETION | t->needs.level;

	*iov = send_iov(b, burst->size);
	if (call_of(t->test_case) == CALL_MSG && burst->kind == FI_TAGGED)
		POST(t, fi_tsendmsg(port->ep, &tmsg, flags));
	else if (call_of(t->test_case) == CALL_MSG)
		POST(t, fi_sendmsg(port->ep, &msg, flags));
	else if (burst->kind == FI_TAGGED)
		POST(t, fi_tsend(port->ep, SEND_ARGS(b, burst->size), port->peer, 0, op));
	else
		POST(t, fi_send(port->ep, SEND_ARGS(b, burst->size), port->peer, op));
	return op;
}

/* Any further read of a queue would give the provider the time to finish with the buffer. */
static void await_promptly(struct op *op)
{
	struct queue *queue = op->block->port->tx;
	struct fi_cq_tagged_entry entry = { 0 };
	ssize_t code;

	trial_step(op->trial, "waiting for the completion of %s", op->what);
	queue->is_unread = true;
	while ((code = fi_cq_read(queue->cq, &entry, 1)) == -FI_EAGAIN)
		trial_poll(op->trial);
	queue->is_unread = false;
	if (code == 1)
		queue_deliver(op->trial, queue, &entry);
	await_done(op);
}

/* All messages leave from one buffer. An entry for an inject call fails the case when it is read.
 */
static void send_and_reuse(const struct burst *burst, struct block *b)
{
	struct trial *t = burst->port->trial;
	bool is_free_on_return = flag_of(t->cfg) == FI_INJECT;
	struct op *unfinished[BURST] = { 0 };

	for (size_t i = 0; i < BURST; i++) {
		block_fill(b, 0, burst->size, burst->seed + i);
		if (call_of(t->test_case) == CALL_INJECT)
			inject(burst, b);
		else if (is_free_on_return)
			unfinished[i] = send_flagged(burst, b);
		else
			await_promptly(send_flagged(burst, b));
	}
	block_fill(b, 0, burst->size, SPOILT);
	for (size_t i = 0; i < BURST && unfinished[i]; i++)
		await_done(unfinished[i]);
}

static const struct size_list *sizes_for(struct port *port)
{
	struct trial *t = port->trial;

	if (flag_of(t->cfg) != FI_INJECT)
		return message_sizes(port);
	if (!inject_room(port))
		trial_skip(t, "the provider's inject_size is %zu", t->info->tx_attr->inject_size);
	return sizes_within(t, inject_room(port), "inject_size");
}

static void buffer_is_reusable(struct trial *t)
{
	struct port *port = port_open(t, NULL);
	const struct size_list *sizes = sizes_for(port);
	struct burst burst = { port, BURST, t->test_case->caps };
	struct block_plan plan = { .on_host = flag_of(t->cfg) == FI_INJECT };
	struct block *source =
		t->is_client ? block_planned(port, largest_size(sizes), &plan) : NULL;

	if (!source)
		burst_equip(&burst, largest_size(sizes));
	for (uint64_t round = 0; round < sizes->count * t->cfg->iterations; round++) {
		burst_begin(&burst, sizes->bytes[round % sizes->count]);
		if (!source)
			burst_post(&burst);
		trial_barrier(t, "the receives are posted");
		if (source)
			send_and_reuse(&burst, source);
		else
			burst_await(&burst);
	}
	trial_barrier(t, "all messages have arrived");
}

static bool is_chosen(const struct test_case *c, const struct config *cfg)
{
	return (c->variant & flag_of(cfg)) && (call_of(c) == CALL_MSG) == cfg->own[SENDMSG].flag;
}

static void make_flag_default(struct fi_info *hints, const struct config *cfg)
{
	hints->tx_attr->op_flags |= flag_of(cfg);
}

#define CALL_RULE "the buffer may be reused as soon as the call returns, and no entry is written"
#define INJECT_RULE "with FI_INJECT, the buffer may be reused as soon as the call returns"
#define COMPLETE_RULE "with FI_INJECT_COMPLETE, the buffer may be reused once the send completes"
#define BY(call, flag) .is_chosen = is_chosen, .variant = (call) | (flag)
#define BY_DEFAULT(flag)                                                                           \
	BY(CALL_DEFAULT, flag), .feature = #flag " in op_flags", .refine = make_flag_default

static const struct test_case cases[] = {
	{ "inject", buffer_is_reusable, "fi_msg(3)", CALL_RULE, FI_MSG,
	  BY(CALL_INJECT, FI_INJECT) },
	{ "tinject", buffer_is_reusable, "fi_tagged(3)", CALL_RULE, FI_TAGGED,
	  BY(CALL_INJECT, FI_INJECT) },
	{ "send-inject", buffer_is_reusable, "fi_endpoint(3)", INJECT_RULE, FI_MSG,
	  BY_DEFAULT(FI_INJECT) },
	{ "tsend-inject", buffer_is_reusable, "fi_endpoint(3)", INJECT_RULE, FI_TAGGED,
	  BY_DEFAULT(FI_INJECT) },
	{ "sendmsg-inject", buffer_is_reusable, "fi_msg(3)", INJECT_RULE, FI_MSG,
	  BY(CALL_MSG, FI_INJECT) },
	{ "tsendmsg-inject", buffer_is_reusable, "fi_tagged(3)", INJECT_RULE, FI_TAGGED,
	  BY(CALL_MSG, FI_INJECT) },
	{ "send-complete", buffer_is_reusable, "fi_endpoint(3)", COMPLETE_RULE, FI_MSG,
	  BY_DEFAULT(FI_INJECT_COMPLETE) },
	{ "tsend-complete", buffer_is_reusable, "fi_endpoint(3)", COMPLETE_RULE, FI_TAGGED,
	  BY_DEFAULT(FI_INJECT_COMPLETE) },
	{ "sendmsg-complete", buffer_is_reusable, "fi_msg(3)", COMPLETE_RULE, FI_MSG,
	  BY(CALL_MSG, FI_INJECT_COMPLETE) },
	{ "tsendmsg-complete", buffer_is_reusable, "fi_tagged(3)", COMPLETE_RULE, FI_TAGGED,
	  BY(CALL_MSG, FI_INJECT_COMPLETE) },
};

/* clang-format off */
static const struct test test = {
	.name = "fi_inject_test",
	.summary = "Early reuse of a send buffer",
	.description = "Overwrites each send buffer as soon as the manual allows, and checks that "
		       "the earlier bytes arrive.",
	.options = OPTS_PAIR | OPTS_DATA,
	SETTINGS({ "size", "l:1,64,1k,20k,257k" },
		 { "iterations", "2", "bursts of each size" }),
	OWN_OPTIONS({ "flag", "A", TYPE_WORD, SCOPE_BOTH, OWN(FLAG),
		      "FI_INJECT or FI_INJECT_COMPLETE",
		      WORDS("inject", "inj_complete"), .fallback = "inject" },
		    { "sendmsg", "N", TYPE_FLAG, SCOPE_BOTH, OWN(SENDMSG),
		      "pass the flag to fi_sendmsg, and do not make it the endpoint's default" }),
	CASES(cases),
};
/* clang-format on */

int main(int argc, char **argv)
{
	return test_main(&test, argc, argv);
}
