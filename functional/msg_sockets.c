#include <errno.h>

#include "shared/dial.h"
#include "shared/sockaddr.h"

#define UNTOUCHED 0x5a

static struct name own_name(struct trial *t, struct fid *object)
{
	struct name name = { .size = NAME_MAX_BYTES };

	CALL(t, fi_getname(object, name.bytes, &name.size));
	return name;
}

static struct name peer_name(struct port *port)
{
	struct name name = { .size = NAME_MAX_BYTES };

	CALL(port->trial, fi_getpeer(port->ep, name.bytes, &name.size));
	return name;
}

static void expect_name(struct trial *t, const char *what, const struct name *expected,
			struct name found)
{
	expect_bytes(t, what, expected->bytes, found.bytes, expected->size);
	expect_number(t, "addrlen", expected->size, found.size);
}

/* Both sides call it. */
static void check_connection(struct port *port)
{
	struct trial *t = port->trial;
	struct name theirs = trial_trade_names(t, &port->ep->fid);

	expect_name(t, "the address from fi_getpeer", &theirs, peer_name(port));
	pass_message(port, true, fitting(port, 100), 1);
	pass_message(port, false, fitting(port, 100), 2);
}

static void names_agree(struct trial *t)
{
	check_connection(port_open(t, NULL));
}

static void short_name_is_cut(struct trial *t)
{
	struct port *port = port_open(t, NULL);
	struct name whole = t->variant ? peer_name(port) : own_name(t, &port->ep->fid);
	size_t room = whole.size / 2;
	struct name cut = { .size = room };

	memset(cut.bytes, UNTOUCHED, whole.size);
	if (t->variant)
		RETURNS(t, -FI_ETOOSMALL, fi_getpeer(port->ep, cut.bytes, &cut.size));
	else
		RETURNS(t, -FI_ETOOSMALL, fi_getname(&port->ep->fid, cut.bytes, &cut.size));
	memset(whole.bytes + room, UNTOUCHED, whole.size - room);
	expect_name(t, "the truncated address and the memory behind it", &whole, cut);
}

/* As a socket after bind(2): it has an address, and neither listens nor connects. */
static struct fid_pep *reserve_address(struct trial *t)
{
	struct fid_fabric *fabric = trial_fabric(t);
	struct fi_info *info = must(fi_dupinfo(t->info));
	struct fid_pep *pep;

	info->src_addr = NULL;
	info->src_addrlen = 0;
	OPEN(t, pep, fi_passive_ep(fabric, info, &pep, NULL));
	OPTIONAL(t, "fi_setname", fi_setname(&pep->fid, t->info->src_addr, t->info->src_addrlen));
	return pep;
}

static struct port *accept_next(struct trial *t)
{
	struct event request = await_event(t, trial_eq(t), FI_CONNREQ);
	struct port *port = dial_answerer(t, &request);

	CALL(t, fi_accept(port->ep, NULL, 0));
	dial_connected(port);
	return port;
}

static void address_passes_on(struct trial *t)
{
	struct name listener = dial_listener_name(t);

	if (!t->is_client) {
		check_connection(accept_next(t));
		return;
	}

	struct fid_pep *pep = reserve_address(t);
	struct name reserved = own_name(t, &pep->fid);
	struct fi_info *info = info_toward(t, &listener);

	info->handle = &pep->fid;

	struct port *port = port_create(t, &(struct port_plan){ .info = info });

	trial_close(t, &pep->fid);
	CALL(t, fi_connect(port->ep, listener.bytes, NULL, 0));
	dial_connected(port);
	expect_name(t, "the address of the active endpoint", &reserved,
		    own_name(t, &port->ep->fid));
	check_connection(port);
}

static void deaf_address_refuses(struct trial *t)
{
	struct name deaf;

	need_ip(t);
	if (!t->is_client) {
		/* A plain socket keeps others off the port. A passive endpoint might listen early.
		 */
		struct address own = host_address(t, "");
		int fd = socket(own.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);

		if (bind(fd, &own.any, address_size(&own)))
			trial_try(t, fail_errno(&t->err, errno, "cannot reserve a port"));
		deaf = name_from(address_of_socket(fd));
		trial_try(t, name_send(&t->channel, &deaf));
		return;
	}
	trial_try(t, name_receive(&t->channel, &deaf));

	struct port *port = dial_caller(t, &deaf);

	/* On one host, the refusal may be known at once. */
	if (RESULT(t, fi_connect(port->ep, deaf.bytes, NULL, 0)) >= 0)
		dial_refused(port);
}

/* The variant says whether the client closes its endpoint without fi_shutdown. */
static void peer_learns_of_end(struct trial *t)
{
	struct port *port = port_open(t, NULL);

	pass_message(port, true, fitting(port, 100), 1);
	trial_barrier(t, "the message has arrived");
	if (!t->is_client)
		expect_pointer(t, "fid of FI_SHUTDOWN", &port->ep->fid,
			       await_event(t, trial_eq(t), FI_SHUTDOWN).object);
	else if (t->variant)
		port_close(port);
	else
		CALL(t, fi_shutdown(port->ep, 0));
}

#define SHORT_RULE                                                                                 \
	"an address that does not fit is truncated, with -FI_ETOOSMALL and the size needed"

static const struct test_case cases[] = {
	{ "names", names_agree, "fi_cm(3)",
	  "fi_getpeer gives the address that fi_getname gives at the other end" },
	{ "short-getname", short_name_is_cut, "fi_cm(3)", SHORT_RULE },
	{ "short-getpeer", short_name_is_cut, "fi_cm(3)", SHORT_RULE, .variant = true },
	{ "inherit", address_passes_on, "fi_endpoint(3)",
	  "an endpoint opened with a passive one as its handle takes over that one's address" },
	{ "refused", deaf_address_refuses, "fi_cm(3)",
	  "a connection to an address where nothing listens ends in an error" },
	{ "shutdown", peer_learns_of_end, "fi_cm(3)", "fi_shutdown gives the peer FI_SHUTDOWN" },
	{ "close", peer_learns_of_end, "fi_cm(3)",
	  "closing a connected endpoint gives the peer FI_SHUTDOWN", .variant = true },
};

/* clang-format off */
static const struct test test = {
	.name = "fi_msg_sockets",
	.summary = "Connections used as sockets are",
	.description = "Reserves an address before connecting, asks for both ends' names, and "
		       "disconnects.",
	.options = OPTS_PAIR | OPTS_DATA,
	.caps = FI_MSG,
	SETTINGS({ "endpoint", "msg" }),
	CASES(cases),
};
/* clang-format on */

int main(int argc, char **argv)
{
	return test_main(&test, argc, argv);
}
