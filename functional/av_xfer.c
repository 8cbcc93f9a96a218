#include "shared/traffic.h"

#define SIZE 200
#define ROUNDS 2

static void remove_peer(struct port *port)
{
	struct trial *t = port->trial;

	/* What becomes of transfers to an address that is removed is undefined. */
	trial_settle(t);
	RETURNS(t, 0, fi_av_remove(port->av, &port->peer, 1, 0));
}

static void pass_each_way(struct port *port, uint64_t seed)
{
	pass_message(port, true, fitting(port, SIZE), 2 * seed + 1);
	pass_message(port, false, fitting(port, SIZE), 2 * seed + 2);
}

static void reinsert_peer(struct port *port)
{
	struct trial *t = port->trial;

	remove_peer(port);

	struct name name = trial_trade_names(t, &port->ep->fid);

	port->peer = av_insert(t, port->av, &name);
	trial_barrier(t, "both addresses are inserted again");
}

static void reinserted_address_works(struct trial *t)
{
	struct port *port = port_open(t, NULL);

	pass_each_way(port, 0);
	for (uint64_t round = 1; round <= ROUNDS; round++) {
		reinsert_peer(port);
		pass_each_way(port, round);
	}
}

static void unused_address_is_reinserted(struct trial *t)
{
	struct port *port = port_open(t, NULL);

	reinsert_peer(port);
	pass_each_way(port, 0);
}

/* The server sends to `address`, which must be the client's second endpoint and not its first. */
static void send_to_sibling(struct port *port, const struct sibling *sibling, fi_addr_t address)
{
	struct trial *t = port->trial;
	size_t size = fitting(port, SIZE);
	struct op *receives[2] = { 0 };

	if (t->is_client) {
		receives[0] = post_recv(block_new(port, size));
		receives[1] = post_recv(block_new(sibling->port, size));
		receives[0]->is_dismissed = true;
	}
	trial_barrier(t, "the receives are posted");
	if (t->is_client) {
		await_match(receives, 2, 1, size, 3);
		return;
	}
	port->peer = address;
	await_done(post_send(block_new(port, size), size, 3));
}

/* The new address most likely gets the slot of the old one, with whatever was cached there. */
static void new_address_replaces_old(struct trial *t)
{
	struct port *port = port_open(t, NULL);
	struct sibling sibling = sibling_open(port);

	pass_each_way(port, 0);
	if (t->is_client) {
		trial_settle(t);
	} else {
		remove_peer(port);
		port->peer = av_insert(t, port->av, &sibling.name);
	}
	send_to_sibling(port, &sibling, port->peer);
}

static void other_address_stays(struct trial *t)
{
	struct port *port = port_open(t, NULL);
	struct sibling sibling = sibling_open(port);
	fi_addr_t other = t->is_client ? FI_ADDR_UNSPEC : av_insert(t, port->av, &sibling.name);

	pass_each_way(port, 0);
	if (t->is_client)
		trial_settle(t);
	else
		remove_peer(port);
	send_to_sibling(port, &sibling, other);
}

static const struct test_case cases[] = {
	{ "reinsert", reinserted_address_works, "fi_av(3)",
	  "an address that carried messages can be removed, inserted again and used" },
	{ "reinsert-unused", unused_address_is_reinserted, "fi_av(3)",
	  "an address that was never used can be removed, inserted again and used" },
	{ "replace", new_address_replaces_old, "fi_av(3)",
	  "an address inserted after a removal leads to its own endpoint, not the removed one" },
	{ "remove-other", other_address_stays, "fi_av(3)",
	  "removing one address leaves the others as they were" },
};

static const struct test test = {
	.name = "fi_av_xfer",
	.summary = "Messages while addresses come and go",
	.description =
		"Removes and inserts addresses between messages, and checks where each arrives.",
	.options = OPTS_PAIR | OPTS_DATA,
	SETTINGS({ "endpoint", "rdm|dgram" }),
	.caps = FI_MSG,
	CASES(cases),
};

int main(int argc, char **argv)
{
	return test_main(&test, argc, argv);
}
