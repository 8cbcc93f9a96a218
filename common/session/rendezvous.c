#include "session/rendezvous.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>

#include "base/clock.h"
#include "base/text.h"
#include "control/child.h"

#define DEFAULT_PORT 9228
#define DEFAULT_OOB_PORT 3000

static uint64_t first_set(uint64_t a, uint64_t b)
{
	return a != UNSET ? a : b;
}

/* Whether the control socket has a port of its own, which leaves -B and -P to the provider. */
static bool meets_apart(const struct config *cfg)
{
	return cfg->oob_port != UNSET || cfg->oob_address[0];
}

/* Scripts often give both sides the same flag, so either names the server's port. */
static uint64_t server_port(const struct config *cfg)
{
	return first_set(cfg->peer_port, cfg->port);
}

/* A client has a port of its own only if told two different ones. */
static uint16_t client_port(const struct config *cfg)
{
	return cfg->port != UNSET && cfg->port != server_port(cfg) ? (uint16_t)cfg->port : 0;
}

static uint16_t control_port(const struct config *cfg)
{
	if (meets_apart(cfg))
		return (uint16_t)first_set(cfg->oob_port, DEFAULT_OOB_PORT);
	return (uint16_t)first_set(server_port(cfg), cfg->local ? 0 : DEFAULT_PORT);
}

static int own_or_loopback(const struct address_list *own, const struct config *cfg,
			   struct address *address, struct error *err)
{
	address_parse(config_family(cfg) == AF_INET6 ? "::1" : "127.0.0.1", address);
	if (own->count)
		*address = own->items[0];
	if (cfg->local && !address_is_loopback(address))
		return fail(err, STATUS_FAILED, "-s '%s': --local uses loopback only", cfg->source);
	return 0;
}

static int start_local_server(struct rendezvous *r, const struct config *cfg, struct error *err)
{
	struct address_list *where = &r->call.to;

	where->count = 1;
	TRY(own_or_loopback(&r->own, cfg, &where->items[0], err));
	TRY(listener_open(&r->listener, where, r->call.port, err));

	struct address bound = address_of_socket(r->listener.sockets[0]);

	r->call.port = address_port(&bound);
	r->call.host = "loopback";
	TRY(child_fork(&r->local_server, err));
	r->is_client = r->local_server;
	r->is_local_server = !r->local_server;
	if (!r->is_client)
		return 0;
	listener_close(&r->listener);
	/* Yama lets a parent attach to its child's memory, but shm needs the reverse too. */
	prctl(PR_SET_PTRACER, (unsigned long)r->local_server);
	return 0;
}

static int prepare_call(struct rendezvous *r, const struct config *cfg, struct error *err)
{
	int family = r->own.count == 1 ? r->own.items[0].any.sa_family : config_family(cfg);

	r->call.host = cfg->oob_address[0] ? cfg->oob_address : cfg->host;
	r->call.from_port = meets_apart(cfg) ? 0 : client_port(cfg);
	if (cfg->oob_address[0]) {
		TRY(address_resolve(cfg->host, family, &r->server, err));
		return address_resolve(cfg->oob_address, AF_UNSPEC, &r->call.to, err);
	}
	r->call.from = r->own;
	return address_resolve(cfg->host, family, &r->call.to, err);
}

int rendezvous_prepare(struct rendezvous *r, const struct config *cfg, struct error *err)
{
	*r = (struct rendezvous){ .is_client = config_is_client(cfg),
				  .call = { .port = control_port(cfg),
					    .timeout_ns = cfg->timeout_ns } };
	if (cfg->source[0])
		TRY(address_resolve(cfg->source, config_family(cfg), &r->own, err));
	if (cfg->local)
		return start_local_server(r, cfg, err);
	if (r->is_client)
		return prepare_call(r, cfg, err);

	struct address_list where = r->own;

	if (cfg->oob_address[0])
		TRY(address_resolve(cfg->oob_address, AF_UNSPEC, &where, err));
	return listener_open(&r->listener, &where, r->call.port, err);
}

int rendezvous_connect(struct rendezvous *r, int *fd, struct error *err)
{
	return r->is_client ? call_server(&r->call, fd, err)
			    : listener_accept(&r->listener, fd, err);
}

json_t *rendezvous_wish(const struct rendezvous *r, const struct config *cfg)
{
	json_t *wish = json_object();

	if (r->server.count)
		json_object_set_new(wish, "address",
				    json_string(address_text(&r->server.items[0]).text));
	if (r->is_client && meets_apart(cfg) && server_port(cfg) != UNSET)
		json_object_set_new(wish, "port", json_integer((json_int_t)server_port(cfg)));
	return wish;
}

static int server_home(const struct config *cfg, json_t *wish, struct home *home, struct error *err)
{
	const char *address = NULL;
	int port = 0;

	if (json_unpack(wish, "{s?s,s?i}", "address", &address, "port", &port) || port < 0 ||
	    port > UINT16_MAX)
		return fail(err, EPROTO, "the client asked for a malformed address");
	if ((address || port) && !meets_apart(cfg))
		return fail(err, STATUS_FAILED,
			    "the peers disagree: only the client was given -E or -O");
	/* -s confines a server, whatever its client would like. */
	if (address && !cfg->source[0]) {
		if (!address_parse(address, &home->address))
			return fail(err, EPROTO, "the client asked for a malformed address");
		home->required = true;
	}
	if (meets_apart(cfg) && server_port(cfg) != UNSET) {
		if (port && (uint64_t)port != server_port(cfg))
			return fail(
				err, STATUS_FAILED,
				"the peers disagree: the provider's port is %u on the server and "
				"%d on the client",
				(unsigned)server_port(cfg), port);
		port = (int)server_port(cfg);
	}
	home->address = address_with_port(home->address, (uint16_t)port);
	return 0;
}

int rendezvous_home(const struct rendezvous *r, const struct config *cfg, int fd, json_t *wish,
		    struct home *home, struct error *err)
{
	bool named = r->own.count && !address_is_wildcard(&r->own.items[0]);

	/* The address that carries the control socket is known to reach the peer. */
	*home = (struct home){ address_of_socket(fd), cfg->local || (named && !meets_apart(cfg)) };
	if (cfg->oob_address[0] && named)
		*home = (struct home){ r->own.items[0], true };
	else if (r->server.count)
		TRY(address_toward(&r->server.items[0], &home->address, err));

	if (r->is_client)
		home->address =
			address_with_port(home->address, meets_apart(cfg) ? client_port(cfg) : 0);
	else
		TRY(server_home(cfg, wish, home, err));
	home->is_named = home->required || r->server.count;
	home->required |= address_port(&home->address) != 0;
	return 0;
}

int rendezvous_lone_home(const struct config *cfg, struct home *home, struct error *err)
{
	struct address_list own = { 0 };

	if (cfg->source[0])
		TRY(address_resolve(cfg->source, config_family(cfg), &own, err));
	home->required = cfg->local || own.count;
	return own_or_loopback(&own, cfg, &home->address, err);
}

void rendezvous_close(struct rendezvous *r, const struct config *cfg, struct error *err)
{
	bool vanished = err->status == ECONNRESET;
	struct error fate = { 0 };

	listener_close(&r->listener);
	if (r->local_server <= 0)
		return;
	/* After a failure it may be frozen, or still waiting for this client. */
	if (err->status && !vanished)
		kill(r->local_server, SIGTERM);
	if (!child_reap(r->local_server,
			err->status ? NS_PER_S / 2 : 2 * cfg->timeout_ns + NS_PER_S,
			"the local server", &fate))
		return;
	if (vanished)
		text_join(err->text, sizeof(err->text), "; ", fate.text);
	error_set(err, fate.status, "%s", fate.text);
}
