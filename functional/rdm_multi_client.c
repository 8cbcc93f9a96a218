#include <netinet/in.h>
#include <stdlib.h>

#include "conform/test.h"
#include "shared/ports.h"

/* Enough for one address to stay, one to go, and one to take its place. */
#define SOURCE_CLIENTS 3

enum {
	CLIENTS,
	REUSE
}; /* -C, -R */

static void set_name(struct port *port, void *context)
{
	struct name *name = context;

	OPTIONAL(port->trial, "choosing an address (-R)",
		 fi_setname(&port->ep->fid, name->bytes, name->size));
}

/* The addresses that clients have had. */
struct history {
	struct name first;
	bool has_port[UINT16_MAX + 1];
};

static struct port *client_at(struct trial *t, struct name *address)
{
	struct port_plan plan = { .info = info_for_another(t) };
	struct name name;

	if (provider_uses_ip(t->info)) {
		free(plan.info->src_addr);
		plan.info->src_addr =
			memcpy(must(malloc(address->size)), address->bytes, address->size);
		plan.info->src_addrlen = address->size;
	} else {
		plan.before_enable = set_name;
		plan.context = address;
	}

	struct port *port = port_create(t, &plan);

	trial_try(t, name_of(&port->ep->fid, &name, &t->err));
	expect_bytes(t, "the reused address", address->bytes, name.bytes, address->size);
	return port;
}

static struct port *new_client(struct trial *t, struct history *history)
{
	bool is_first = !history->first.size;
	struct name name;

	if (!is_first && t->cfg->own[REUSE].flag)
		return client_at(t, &history->first);
	/* An IP port that comes round again by chance would make it the case of -R. */
	for (;;) {
		struct port *port = port_create(
			t, &(struct port_plan){ .info = is_first ? NULL : info_for_another(t) });
		struct sockaddr_in address;

		trial_try(t, name_of(&port->ep->fid, &name, &t->err));
		if (is_first)
			history->first = name;
		memcpy(&address, name.bytes, sizeof(address));
		if (!provider_uses_ip(t->info) || !history->has_port[address.sin_port]) {
			history->has_port[address.sin_port] = true;
			return port;
		}
		/* That endpoint stays open, so that the next one gets another port. */
	}
}

/* The client asks and the server answers, -I times in each size. */
static void converse(struct block *source, struct block *sink, uint64_t *seed)
{
	struct port *port = source->port;
	struct trial *t = port->trial;
	const struct size_list *sizes = &t->cfg->sizes;

	for (uint64_t i = 0; i < sizes->count * t->cfg->iterations; i++, *seed += 2) {
		size_t size = fitting(port, sizes->bytes[i / t->cfg->iterations]);
		struct op *receive = post_recv(sink);

		if (t->is_client)
			await_done(post_send(source, size, *seed));

		const struct completion *c = await_message(receive, size, *seed + t->is_client);

		if (t->test_case->caps & FI_SOURCE)
			expect_hex(t, "the source of the message", port->peer, c->source);
		if (!t->is_client)
			await_done(post_send(source, size, *seed + 1));
	}
}

static struct block *block_for_all_sizes(struct port *port)
{
	const struct size_list *sizes = &port->trial->cfg->sizes;
	size_t largest = 0;

	for (uint64_t i = 0; i < sizes->count; i++)
		largest = max_u64(largest, sizes->bytes[i]);
	if (!sizes->is_preset && fitting(port, largest) < largest)
		trial_skip(port->trial, "-S %zu is above the provider's max_msg_size", largest);
	return block_new(port, largest);
}

/* The server forgets each client that has left, but for the first `kept`. */
static void serve_in_turn(struct trial *t, uint64_t clients, uint64_t kept)
{
	struct history *history = trial_alloc(sizeof(*history));
	struct block *source = NULL, *sink = NULL;
	struct port *port = NULL;
	uint64_t seed = 0;

	for (uint64_t i = 0; i < clients; i++) {
		if (t->is_client || !port) {
			port = t->is_client ? new_client(t, history) : port_create(t, NULL);
			source = block_for_all_sizes(port);
			sink = block_for_all_sizes(port);
		}

		struct name peer = trial_trade_names(t, &port->ep->fid);

		port->peer = av_insert(t, port->av, &peer);
		trial_barrier(t, "the server knows the client");
		converse(source, sink, &seed);
		trial_barrier(t, "the client is served");
		if (t->is_client)
			port_dismantle(port);
		trial_settle(t);
		if (!t->is_client && i >= kept)
			CALL(t, fi_av_remove(port->av, &port->peer, 1, 0));
	}
	/* The end of a case settles only where there are queues, and both sides must agree on it.
	 */
	if (t->is_client)
		queue_open(t, t->domain, NULL);
}

static void successive(struct trial *t)
{
	serve_in_turn(t, t->cfg->own[CLIENTS].number, 0);
}

static void sources(struct trial *t)
{
	serve_in_turn(t, SOURCE_CLIENTS, 1);
}

static bool is_chosen(const struct test_case *c, const struct config *cfg)
{
	return c->variant == cfg->own[REUSE].flag;
}

static const struct test_case cases[] = {
	{ "successive", successive, "fi_av(3)",
	  "one endpoint serves client after client, as their addresses are inserted and removed",
	  .is_chosen = is_chosen },
	{ "source", sources, "fi_cq(3)",
	  "the source of a message is the present client's address, and never an earlier one's",
	  FI_SOURCE, .is_chosen = is_chosen },
	{ "same-address", successive, "fi_av(3)",
	  "an address that was removed and inserted again reaches the endpoint that now has it",
	  .is_chosen = is_chosen, .variant = true },
};

/* clang-format off */
static const struct test test = {
	.name = "fi_rdm_multi_client",
	.summary = "One server, and clients that come and go",
	.description = "Each client is a new endpoint that trades messages and then closes.",
	.options = OPTS_PAIR | OPTS_DATA,
	.caps = FI_MSG,
	SETTINGS({ "endpoint", "rdm" },
		 { "size", "200" },
		 { "iterations", "5", "round trips for each client and size" }),
	OWN_OPTIONS({ "connections", "C", TYPE_COUNT, SCOPE_BOTH, OWN(CLIENTS),
		      "clients, one after another; the case 'source' always has 3",
		      .fallback = "3", .min = 1, .max = 1000 },
		    { "reuse-address", "R", TYPE_FLAG, SCOPE_BOTH, OWN(REUSE),
		      "every client takes the address of the first" }),
	CASES(cases),
};
/* clang-format on */

int main(int argc, char **argv)
{
	return test_main(&test, argc, argv);
}
