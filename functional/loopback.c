#include "conform/test.h"

#define TAG 0x10

/* On either side of the sizes at which providers change protocol. */
static const size_t sizes[] = { 0, 1, 200, 4097, 70000 };

static void message_returns(struct trial *t)
{
	struct port *port = port_open(t, NULL);

	for (size_t i = 0; i < LENGTH(sizes); i++)
		pass_message(port, true, fitting(port, sizes[i]), i);
}

static void tags_match(struct trial *t)
{
	struct port *port = port_open(t, NULL);
	size_t size = fitting(port, 200);
	struct op *receives[2];

	for (int i = 0; i < 2; i++)
		receives[i] = post_trecv(block_new(port, size), TAG + i, 0);
	for (int i = 1; i >= 0; i--) {
		await_done(post_tsend(block_new(port, size), size, i, TAG + i));
		expect_tag(await_message(receives[i], size, i), TAG + i);
	}
}

static void early_message_waits(struct trial *t)
{
	struct port *port = port_open(t, NULL);

	for (size_t i = 0; i < LENGTH(sizes); i++) {
		size_t size = fitting(port, sizes[i]);
		struct op *send = post_send(block_new(port, size), size, i);

		trial_settle(t);
		await_message(post_recv(block_new(port, size)), size, i);
		await_done(send);
	}
}

static void manage_resources(struct fi_info *hints, const struct config *cfg)
{
	(void)cfg;
	hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
}

static void rma_reaches_self(struct trial *t)
{
	struct port *port = port_open(t, NULL);

	for (size_t i = 1; i < LENGTH(sizes); i++) {
		size_t size = fitting(port, sizes[i]);
		struct block *target = block_new(port, size), *copy = block_new(port, size);
		struct remote remote = block_trade(port, target);

		await_done(post_write(block_new(port, size), size, i, remote));
		await_pattern(target, 0, size, i);
		await_done(post_read(copy, size, remote));
		block_expect(copy, 0, size, i);
	}
}

static void sibling_is_reached(struct trial *t)
{
	struct port *ports[] = { port_create(t, NULL), port_create(t, NULL) };
	size_t size = fitting(ports[0], 200);
	struct op *receives[2];

	for (int i = 0; i < 2; i++) {
		struct name name = trial_trade_names(t, &ports[!i]->ep->fid);

		ports[i]->peer = av_insert(t, ports[i]->av, &name);
		receives[i] = post_recv(block_new(ports[i], size));
	}
	for (int i = 0; i < 2; i++) {
		await_done(post_send(block_new(ports[i], size), size, i));
		await_message(receives[!i], size, i);
	}
}

static const struct test_case cases[] = {
	{ "message", message_returns, "fi_msg(3)",
	  "a message to the endpoint's own address arrives intact", FI_MSG },
	{ "tagged", tags_match, "fi_tagged(3)",
	  "a tagged message to the endpoint's own address goes to the receive with its tag",
	  FI_TAGGED },
	{ "unexpected", early_message_waits, "fi_domain(3)",
	  "with FI_RM_ENABLED, a message to oneself waits for its receive", FI_MSG,
	  .feature = "FI_RM_ENABLED", .refine = manage_resources, .endpoints = ON_RDM },
	{ "rma", rma_reaches_self, "fi_rma(3)", "an endpoint writes and reads its own regions",
	  FI_RMA, .endpoints = ON_RDM },
	{ "sibling", sibling_is_reached, "fi_getinfo(3)",
	  "with FI_LOCAL_COMM, two endpoints of one process reach each other", FI_MSG },
};

/* clang-format off */
static const struct test test = {
	.name = "fi_loopback",
	.summary = "Transfers within one process",
	.description = "An endpoint sends to, writes to and reads from itself.",
	.options = OPTS_DATA,
	.caps = FI_LOCAL_COMM,
	SETTINGS({ "endpoint", "rdm|dgram" }),
	CASES(cases),
};
/* clang-format on */

int main(int argc, char **argv)
{
	return test_main(&test, argc, argv);
}
