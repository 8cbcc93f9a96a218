#include "control/meet.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "base/arith.h"
#include "base/clock.h"
#include "base/text.h"
#include "control/signals.h"

/* Seven letters that name the role, then the version of the protocol. */
#define CLIENT_GREETING "fabmarC\2"
#define SERVER_GREETING "fabmarS\2"
#define NAME_SIZE 7
#define GREETING_SIZE 8

static int open_socket(int family)
{
	int fd = socket(family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int));
	return fd;
}

/* Returns an errno. */
static int listen_on(struct listener *listener, struct address address, uint16_t port)
{
	int fd = open_socket(address.any.sa_family);

	if (fd < 0)
		return errno;
	address = address_with_port(address, port);
	setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){ 0 }, sizeof(int));
	if (bind(fd, &address.any, address_size(&address)) || listen(fd, SOMAXCONN)) {
		int code = errno;

		close(fd);
		return code;
	}
	listener->sockets[listener->socket_count++] = fd;
	return 0;
}

static bool listed_before(const struct address_list *list, size_t index)
{
	for (size_t i = 0; i < index; i++)
		if (!memcmp(&list->items[i].any, &list->items[index].any,
			    address_size(&list->items[index])))
			return true;
	return false;
}

int listener_open(struct listener *listener, const struct address_list *where, uint16_t port,
		  struct error *err)
{
	int code = 0;

	if (!where->count) {
		code = listen_on(listener, (struct address){ .in6 = { AF_INET6 } }, port);
		if (code == EAFNOSUPPORT)
			code = listen_on(listener, (struct address){ .in = { AF_INET } }, port);
	}
	for (size_t i = 0; i < where->count && code != EADDRINUSE; i++)
		if (!listed_before(where, i))
			code = listen_on(listener, where->items[i], port);
	if (code == EADDRINUSE)
		return fail(err, code, "port %u is taken; end its server or choose another port",
			    port);
	if (!listener->socket_count)
		return fail_errno(
			err, code, "cannot listen on %s port %u",
			where->count ? address_text(&where->items[0]).text : "any address,", port);
	return 0;
}

static int take_caller(struct listener *listener, size_t index)
{
	struct caller *caller = &listener->callers[index];
	int fd = caller->fd;

	memmove(caller, caller + 1, (--listener->caller_count - index) * sizeof(*caller));
	return fd;
}

static void admit(struct listener *listener, int socket)
{
	int fd = accept4(socket, NULL, NULL, SOCK_CLOEXEC);

	if (fd < 0)
		return;
	if (listener->caller_count == CALLERS_MAX)
		close(take_caller(listener, 0));
	listener->callers[listener->caller_count++] = (struct caller){ .fd = fd };
}

/* Returns the caller's socket once it has proved to be a client, else -1. */
static int hear(struct listener *listener, size_t index)
{
	struct caller *caller = &listener->callers[index];
	ssize_t got = recv(caller->fd, caller->greeting + caller->heard,
			   GREETING_SIZE - caller->heard, MSG_DONTWAIT);

	if (got > 0 && (caller->heard += (size_t)got) < GREETING_SIZE)
		return -1;
	if (got > 0 && !memcmp(caller->greeting, CLIENT_GREETING, NAME_SIZE)) {
		/* A client of another version learns ours, and explains to its user. */
		send(caller->fd, SERVER_GREETING, GREETING_SIZE, MSG_NOSIGNAL);
		if (caller->greeting[NAME_SIZE] == CLIENT_GREETING[NAME_SIZE])
			return take_caller(listener, index);
		say("dropped a client of another fabmark version");
	}
	close(take_caller(listener, index));
	return -1;
}

int listener_accept(struct listener *listener, int *fd, struct error *err)
{
	return listener_accept_until(listener, UINT64_MAX, fd, err);
}

int listener_accept_until(struct listener *listener, uint64_t deadline_ns, int *fd,
			  struct error *err)
{
	int signals = signals_open();

	for (*fd = -1; *fd < 0 && !signals_check(err) && now_ns() < deadline_ns;) {
		struct pollfd fds[CALLERS_MAX + LISTENERS_MAX + 1];
		size_t callers = listener->caller_count, count = 0;

		for (size_t i = 0; i < callers; i++)
			fds[count++] = (struct pollfd){ listener->callers[i].fd, POLLIN, 0 };
		for (size_t i = 0; i < listener->socket_count; i++)
			fds[count++] = (struct pollfd){ listener->sockets[i], POLLIN, 0 };
		fds[count] = (struct pollfd){ signals, POLLIN, 0 };
		poll(fds, count + 1, deadline_ns == UINT64_MAX ? -1 : ms_until(deadline_ns));

		/* Backwards, since hearing a caller can remove it. */
		for (size_t i = callers; i-- > 0 && *fd < 0;)
			if (fds[i].revents)
				*fd = hear(listener, i);
		for (size_t i = callers; i < count && *fd < 0; i++)
			if (fds[i].revents)
				admit(listener, fds[i].fd);
	}
	close(signals);
	return err->status;
}

void listener_stop(struct listener *listener)
{
	for (size_t i = 0; i < listener->socket_count; i++)
		shutdown(listener->sockets[i], SHUT_RDWR);
}

void listener_close(struct listener *listener)
{
	while (listener->caller_count)
		close(take_caller(listener, 0));
	while (listener->socket_count)
		close(listener->sockets[--listener->socket_count]);
}

/* Returns false at the deadline or on a stop signal. */
static bool await(int fd, short events, uint64_t deadline)
{
	struct pollfd fds[] = { { fd, events, 0 }, { signals_open(), POLLIN, 0 } };

	poll(fds, LENGTH(fds), ms_until(deadline));
	close(fds[1].fd);
	return fds[0].revents;
}

static int bind_source(const struct call *call, int fd, int family, struct error *err)
{
	struct address source = { .in6 = { (sa_family_t)family } };

	for (size_t i = call->from.count; i-- > 0;)
		if (call->from.items[i].any.sa_family == family)
			source = call->from.items[i];
	source = address_with_port(source, call->from_port);
	if ((call->from.count || call->from_port) && bind(fd, &source.any, address_size(&source)))
		return fail_errno(err, errno, "cannot use %s port %u as this side's address",
				  address_text(&source).text, call->from_port);
	return 0;
}

/* Returns NULL once greeted, or why not; sets `err` where trying again cannot help. */
static const char *attempt(const struct call *call, int fd, struct address to, uint64_t deadline,
			   struct error *err)
{
	/* A dead address must leave time for the host's other ones. */
	uint64_t patience = call->to.count > 1 ? min_u64(deadline, now_ns() + NS_PER_S) : deadline;
	char greeting[GREETING_SIZE];
	int code = 0;

	to = address_with_port(to, call->port);
	if (fd < 0 || bind_source(call, fd, to.any.sa_family, err) ||
	    (connect(fd, &to.any, address_size(&to)) && errno != EINPROGRESS))
		return strerror(errno);
	if (!await(fd, POLLOUT, patience))
		return "nothing came back";
	getsockopt(fd, SOL_SOCKET, SO_ERROR, &code, &(socklen_t){ sizeof(code) });
	/* Test runners take the usual wording of this one for a fault of ssh. */
	if (code)
		return code == ECONNREFUSED ? "nothing listens there" : strerror(code);

	send(fd, CLIENT_GREETING, GREETING_SIZE, MSG_NOSIGNAL);
	for (size_t heard = 0; heard < GREETING_SIZE;) {
		if (!await(fd, POLLIN, deadline))
			return "what listens there is busy with another client, frozen, or not "
			       "fabmark";

		ssize_t got = recv(fd, greeting + heard, GREETING_SIZE - heard, 0);

		if (got <= 0)
			return "what listens there hung up";
		heard += (size_t)got;
	}
	/* On loopback, TCP can connect a socket to itself. */
	if (!memcmp(greeting, CLIENT_GREETING, GREETING_SIZE))
		return "nothing listens there";
	if (!memcmp(greeting, SERVER_GREETING, GREETING_SIZE))
		return NULL;
	error_set(err, EPROTO, "the server on %s port %u is %s", call->host, call->port,
		  memcmp(greeting, SERVER_GREETING, NAME_SIZE) ? "not fabmark"
							       : "another version of fabmark");
	return err->text;
}

int call_server(const struct call *call, int *fd, struct error *err)
{
	uint64_t deadline = now_ns() + call->timeout_ns, pause = NS_PER_MS;

	for (;; pause = min_u64(2 * pause, 50 * NS_PER_MS)) {
		const char *why = "";

		for (size_t i = 0; i < call->to.count; i++) {
			*fd = open_socket(call->to.items[i].any.sa_family);
			why = attempt(call, *fd, call->to.items[i], deadline, err);
			if (!why) {
				fcntl(*fd, F_SETFL, 0);
				return 0;
			}
			close(*fd);
			if (err->status || signals_check(err))
				return error_status(err);
		}
		await(-1, 0, min_u64(deadline, now_ns() + pause));
		if (now_ns() >= deadline)
			return fail(err, STATUS_TIMEOUT,
				    "no server answered on %s port %u within %g s: %s", call->host,
				    call->port, seconds_of(call->timeout_ns), why);
	}
}
