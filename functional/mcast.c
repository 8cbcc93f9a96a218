#include <stdlib.h>
#include <unistd.h>

#include "shared/sockaddr.h"

/* From the range that stays within a site. */
#define USUAL_GROUP "239.255.92.28"
#define USUAL_PORT 9228
#define MESSAGES 4
#define SIZE 200

enum {
	LISTEN
}; /* -M */

struct member {
	struct port *port;
	struct fid_mc *group;
};

static bool is_alone(const struct config *cfg)
{
	return cfg->local || !cfg->host[0];
}

/* With the port that the options give it, or `port`. */
static struct address group_address(struct trial *t, uint64_t port)
{
	const struct config *cfg = t->cfg;

	need_ip(t);

	struct address group = host_address(t, cfg->host[0] ? cfg->host : USUAL_GROUP);

	if (group.any.sa_family == AF_INET ? !IN_MULTICAST(ntohl(group.in.sin_addr.s_addr))
					   : !IN6_IS_ADDR_MULTICAST(&group.in6.sin6_addr))
		trial_fail(t, "'%s' is not a multicast group", cfg->host);
	if (cfg->peer_port != UNSET)
		port = cfg->peer_port;
	else if (cfg->port != UNSET && (is_alone(cfg) || cfg->own[LISTEN].flag))
		port = cfg->port;
	return address_with_port(group, port);
}

/* The address by which the group is reached. Providers leave the interface to the routes. */
static struct address route_to(struct trial *t, struct address group)
{
	struct address_text text = address_text(&group);
	struct address source;
	bool is_routed = !address_toward(&group, &source, &(struct error){ 0 });

	if (is_alone(t->cfg) && !(is_routed && address_is_loopback(&source)))
		trial_skip(
			t,
			"this host does not route %s over loopback; in a network namespace, run: "
			"ip route add %s dev lo src 127.0.0.1",
			text.text, text.text);
	if (!is_routed)
		trial_fail(t, "this host has no route to the group %s", text.text);
	return t->cfg->source[0] ? host_address(t, "") : source;
}

static void bind_eq(struct port *port, void *eq)
{
	CALL(port->trial, fi_ep_bind(port->ep, eq, 0));
}

static struct port *port_at(struct trial *t, struct address address)
{
	struct fi_info *info = must(fi_dupinfo(t->info));

	free(info->src_addr);
	info->src_addrlen = address_size(&address);
	info->src_addr = memcpy(trial_alloc(sizeof(address)), &address, info->src_addrlen);
	return port_create(t, &(struct port_plan){ .info = info,
						   .before_enable = bind_eq,
						   .context = &trial_eq(t)->fid });
}

static struct member join(struct port *port, struct address group, uint64_t flags)
{
	struct trial *t = port->trial;
	struct member member = { port };
	struct fi_eq_err_entry entry = { 0 };
	uint32_t type = 0;

	OPEN(t, member.group, fi_join(port->ep, &group, flags, &member.group, port));

	ssize_t size = ATTEMPT(t, fi_eq_read(trial_eq(t), &type, &entry, sizeof(entry), 0));

	if (size == -FI_EAVAIL)
		CALL(t, fi_eq_readerr(trial_eq(t), &entry, 0));
	/* udp reports a failed join as an ordinary event that holds an error entry. */
	if (entry.err)
		trial_fail(t, "joining the group: expected success, found %s",
			   code_text(-abs(entry.err)).text);
	expect_code(t, "fi_eq_read", sizeof(struct fi_eq_entry), size);
	expect_number(t, "type of the event", FI_JOIN_COMPLETE, type);
	expect_pointer(t, "fid of FI_JOIN_COMPLETE", &member.group->fid, entry.fid);
	expect_pointer(t, "context of FI_JOIN_COMPLETE", port, entry.context);
	return member;
}

/* It is bound to the group, and so hears nothing else. Fills in a port of 0. */
static struct member listener_open(struct trial *t, struct address *group)
{
	struct port *port = port_at(t, *group);
	struct name name = trial_trade_names(t, &port->ep->fid);

	*group = address_with_port(*group, address_port((struct address *)name.bytes));
	return join(port, *group, FI_RECV);
}

static void send_one(struct member sender, uint64_t seed)
{
	struct port *port = sender.port;
	struct block *block = block_new(port, SIZE);
	struct op *op = op_on(block, FI_SEND | FI_MSG, "the send to the group");
	struct iovec iov = send_iov(block, SIZE);
	struct fi_msg msg = { &iov, &block->desc, 1, fi_mc_addr(sender.group), op };

	block_fill(block, 0, SIZE, seed);
	POST(port->trial, fi_sendmsg(port->ep, &msg, FI_MULTICAST | FI_COMPLETION));
	await_done(op);
}

static void post_receives(struct port *port, struct op *receives[MESSAGES])
{
	for (int i = 0; i < MESSAGES; i++)
		receives[i] = post_recv(block_new(port, 2 * (size_t)SIZE));
}

/* Each must come once, in any order. */
static void await_messages(struct op *receives[MESSAGES])
{
	bool has_come[MESSAGES] = { false };

	for (int i = 0; i < MESSAGES; i++) {
		struct block *block = receives[i]->block;
		int seed = 0;

		expect_length(await_done(receives[i]), SIZE + block->recv_prefix);
		while (seed < MESSAGES && !block_holds(block, 0, SIZE, seed))
			seed++;
		seed = seed < MESSAGES ? seed : i;
		block_expect(block, 0, SIZE, seed);
		if (has_come[seed])
			trial_mismatch(block->port->trial,
				       "message %d: expected it once, found it twice", seed);
		has_come[seed] = true;
	}
}

static void member_receives(struct trial *t)
{
	struct address group = group_address(t, 0), source = route_to(t, group);
	struct member listener = listener_open(t, &group);
	struct member sender = join(port_at(t, source), group, FI_SEND);
	struct op *receives[MESSAGES];

	post_receives(listener.port, receives);
	for (int i = 0; i < MESSAGES; i++)
		send_one(sender, i);
	await_messages(receives);
}

/* The variant says whether a message is sent while the listener is out of the group. */
static void leaves_and_joins(struct trial *t)
{
	struct address group = group_address(t, 0), source = route_to(t, group);
	struct member listener = listener_open(t, &group);
	struct member sender = join(port_at(t, source), group, FI_SEND);
	struct op *receive = post_recv(block_new(listener.port, SIZE));

	trial_close(t, &listener.group->fid);
	if (t->variant) {
		send_one(sender, 1);
		trial_settle(t);
		expect_pending(receive);
	}
	join(listener.port, group, FI_RECV);
	send_one(sender, 2);
	await_message(receive, SIZE, 2);
}

static void sends(struct trial *t)
{
	struct address group = group_address(t, USUAL_PORT);
	struct address source =
		address_with_port(route_to(t, group), t->cfg->port == UNSET ? 0 : t->cfg->port);
	struct member sender = join(port_at(t, source), group, FI_SEND);

	for (int i = 0; i < MESSAGES; i++)
		send_one(sender, i);
}

static void listens(struct trial *t)
{
	if (is_alone(t->cfg))
		trial_fail(t, "-M listens for another process, so it needs a GROUP and no --local");

	struct address group = group_address(t, USUAL_PORT);
	struct op *receives[MESSAGES];

	route_to(t, group);
	post_receives(listener_open(t, &group).port, receives);
	trial_step(t, "waiting for the first message to the group");
	/* The sender may start at any time, so waiting counts as a sign of life. */
	for (; !t->entries; t->slate->steps++) {
		trial_poll(t);
		usleep(1000);
	}
	await_messages(receives);
}

static bool is_chosen(const struct test_case *c, const struct config *cfg)
{
	if (cfg->own[LISTEN].flag)
		return c->run == listens;
	return c->run != listens && (c->run == sends) != is_alone(cfg);
}

#define DELIVERY_RULE "an endpoint that has joined a group receives what is sent to it"

static const struct test_case cases[] = {
	{ "deliver", member_receives, "fi_cm(3)", DELIVERY_RULE, .is_chosen = is_chosen },
	{ "rejoin", leaves_and_joins, "fi_cm(3)",
	  "an endpoint that has closed a group can join it again", .is_chosen = is_chosen },
	{ "leave", leaves_and_joins, "fi_cm(3)",
	  "an endpoint that has closed a group receives nothing from it", .is_chosen = is_chosen,
	  .variant = true },
	{ "send", sends, "fi_cm(3)", "after FI_JOIN_COMPLETE, sends to fi_mc_addr complete",
	  .is_chosen = is_chosen },
	{ "listen", listens, "fi_cm(3)", DELIVERY_RULE, .is_chosen = is_chosen },
};

/* clang-format off */
static const struct test test = {
	.name = "fi_mcast",
	.summary = "Multicast groups",
	.description = "Without a GROUP, or with --local, checks delivery between endpoints of its "
		       "own, on loopback. With a GROUP it sends; start -M GROUP first to listen.",
	.options = OPTS_DATA,
	.operand = "GROUP",
	.caps = FI_MSG | FI_MULTICAST,
	SETTINGS({ "endpoint", "dgram" },
		 { "port", NULL, "this side's port, which for a listener is the group's" },
		 { "peer-port", NULL, "the group's port; with a GROUP the default is 9228" }),
	OWN_OPTIONS({ "listen", "M", TYPE_FLAG, SCOPE_SIDE, OWN(LISTEN),
		      "receive from GROUP, waiting without limit for the first message" }),
	CASES(cases),
};
/* clang-format on */

int main(int argc, char **argv)
{
	return test_main(&test, argc, argv);
}
