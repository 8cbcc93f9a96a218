/* The first exchange on the control channel. */
#pragma once

#include "control/channel.h"
#include "session/rendezvous.h"

struct peer {
	bool is_client; /* this side is */
	bool is_absent; /* the program has none */
	bool same_host, same_network;
	bool is_attach_denied; /* to both sides; known once shm is chosen */
	struct home home;      /* where this side's endpoint should be, to reach it */

	char provider[64];         /* of an automatic choice */
	json_t *providers, *paths; /* each candidate and its fate, once they are chosen among */
};

void peer_free(struct peer *peer);

/* Checks that both run the same program, and makes `cfg` the options of both sides. */
int hello_trade(struct channel *ch, const struct rendezvous *r, struct config *cfg,
		struct peer *peer);
