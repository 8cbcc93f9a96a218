/* How a client and a server find each other. Each knows the other by an 8-byte greeting. */
#pragma once

#include "control/address.h"

#define LISTENERS_MAX ADDRESSES_MAX
#define CALLERS_MAX 32

struct caller {
	int fd;
	size_t heard;
	char greeting[8];
};

/* Callers that have not greeted yet wait here, so that a silent one holds up nobody. */
struct listener {
	size_t socket_count, caller_count;
	int sockets[LISTENERS_MAX];
	struct caller callers[CALLERS_MAX];
};

/* Listens on each address of the list, or on all the host's if it is empty. */
int listener_open(struct listener *listener, const struct address_list *where, uint16_t port,
		  struct error *err);

/* Waits without limit for a real client, and drops every other caller. */
int listener_accept(struct listener *listener, int *fd, struct error *err);

/* The same until a deadline, at which `*fd` is -1. */
int listener_accept_until(struct listener *listener, uint64_t deadline_ns, int *fd,
			  struct error *err);

/* Frees the port now, even if another thread or process still has the sockets open. */
void listener_stop(struct listener *listener);

void listener_close(struct listener *listener);

struct call {
	const char *host; /* for messages */
	struct address_list to, from;
	uint16_t port, from_port;
	uint64_t timeout_ns;
};

/* Tries again until a server answers or the time is up. */
int call_server(const struct call *call, int *fd, struct error *err);
