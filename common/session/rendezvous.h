/* What the address options mean, and getting from them to a connected control socket. */
#pragma once

#include <jansson.h>
#include <sys/types.h>

#include "config/config.h"
#include "control/meet.h"
#include "fabric/provider.h"

struct rendezvous {
	bool is_client;
	pid_t local_server; /* --local: the child, in the parent */
	bool is_local_server;
	struct listener listener;
	struct call call;
	struct address_list own;    /* -s */
	struct address_list server; /* the host operand, with -O */
};

/* Resolves names, and listens or prepares to call. With --local it returns in two processes. */
int rendezvous_prepare(struct rendezvous *r, const struct config *cfg, struct error *err);

int rendezvous_connect(struct rendezvous *r, int *fd, struct error *err);

/* Where a client's options say that the server's endpoint should be. */
json_t *rendezvous_wish(const struct rendezvous *r, const struct config *cfg);

/* Where this side's endpoint should be, given the control socket and the peer's wish. */
int rendezvous_home(const struct rendezvous *r, const struct config *cfg, int fd, json_t *wish,
		    struct home *home, struct error *err);

/* The same for a program without a peer: at -s, or else on loopback if the provider can. */
int rendezvous_lone_home(const struct config *cfg, struct home *home, struct error *err);

/* Also collects the local server, whose failure becomes ours. */
void rendezvous_close(struct rendezvous *r, const struct config *cfg, struct error *err);
