#include "shared/traffic.h"

#define SIZE 200
#define RECEIVES 4

static uint64_t kind_of(const struct trial *t)
{
	return t->test_case->caps & (FI_MSG | FI_TAGGED);
}

static void cancel(struct port *port, struct op *op)
{
	OPTIONAL(port->trial, "fi_cancel", fi_cancel(&port->receiver->fid, op));
	await_first(port->trial, &op, 1, "the cancelled receive, with FI_ECANCELED");
	expect_flags(await_error(op, FI_ECANCELED), FI_RECV, FI_SEND);
}

static void pass_to(struct port *port, struct op **receives, size_t match)
{
	struct trial *t = port->trial;
	size_t size = fitting(port, SIZE);

	trial_barrier(t, "the next message is due");
	if (t->is_client)
		await_done(post_send_as(block_new(port, size), kind_of(t), size, match + 1));
	else
		await_match(receives, RECEIVES, match, size, match + 1);
}

static void post_receives(struct port *port, struct op **receives)
{
	struct trial *t = port->trial;
	fi_addr_t source = t->test_case->caps & FI_DIRECTED_RECV ? port->peer : FI_ADDR_UNSPEC;

	for (size_t i = 0; !t->is_client && i < RECEIVES; i++)
		receives[i] =
			post_recv_from(block_new(port, fitting(port, SIZE)), kind_of(t), source);
}

/* One from the middle of the queue, then its head. */
static void cancelled_receives_are_gone(struct trial *t)
{
	struct port *port = port_open(t, NULL);
	struct op *receives[RECEIVES] = { 0 };

	post_receives(port, receives);
	if (!t->is_client) {
		cancel(port, receives[2]);
		cancel(port, receives[0]);
	}
	pass_to(port, receives, 1);
	pass_to(port, receives, 3);
}

static void late_cancel_does_nothing(struct trial *t)
{
	struct port *port = port_open(t, NULL);
	struct op *receives[RECEIVES] = { 0 };

	post_receives(port, receives);

	struct op *done = receives[0];

	pass_to(port, receives, 0);
	if (!t->is_client) {
		ssize_t code = RESULT(t, fi_cancel(&port->receiver->fid, done));

		/* The manual does not say what a search that finds nothing returns. */
		if (code != -FI_ENOENT)
			expect_optional(t, "fi_cancel", "fi_cancel", code);
	}
	for (size_t i = 1; i < RECEIVES; i++)
		pass_to(port, receives, i);
}

static void bind_counter(struct port *port, void *context)
{
	struct fid_cntr **counter = context;

	*counter = counter_open(port->trial, port->domain);
	OPTIONAL(port->trial, "counters", fi_ep_bind(port->ep, &(*counter)->fid, FI_RECV));
}

static void cancel_is_no_success(struct trial *t)
{
	struct fid_cntr *counter = NULL;
	struct port *port = port_open(
		t, &(struct port_plan){ .before_enable = bind_counter, .context = &counter });

	cancel(port, post_recv(block_new(port, fitting(port, SIZE))));
	trial_settle(t);
	expect_number(t, "successes on the FI_RECV counter after a receive has failed", 0,
		      fi_cntr_read(counter));
}

#define RULE "a cancelled receive gives one FI_ECANCELED entry, and messages pass it by"

/* With -e msg, tagged receives go to a shared context, which has no queue for the error. */
static const struct test_case cases[] = {
	{ "tagged", cancelled_receives_are_gone, "fi_endpoint(3)", RULE, FI_TAGGED,
	  .endpoints = ON_RDM | ON_DGRAM },
	{ "untagged", cancelled_receives_are_gone, "fi_endpoint(3)", RULE, FI_MSG },
	{ "directed", cancelled_receives_are_gone, "fi_endpoint(3)", RULE,
	  FI_TAGGED | FI_DIRECTED_RECV, .endpoints = ON_RDM | ON_DGRAM },
	{ "too-late", late_cancel_does_nothing, "fi_endpoint(3)",
	  "cancelling a receive that has completed makes no entry, and touches no other", FI_MSG },
	{ "counter", cancel_is_no_success, "fi_cntr(3)",
	  "an operation that ends in an error does not add to a counter's success value", FI_MSG },
};

static const struct test test = {
	.name = "fi_recv_cancel",
	.summary = "Cancelling receives",
	.description =
		"Cancels some of several receives, and checks that messages go to the others.",
	.options = OPTS_PAIR | OPTS_DATA,
	CASES(cases),
};

int main(int argc, char **argv)
{
	return test_main(&test, argc, argv);
}
