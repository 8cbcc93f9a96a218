/* The first exchange on the control channel. */
#pragma once

#include "control/channel.h"
#include "session/rendezvous.h"

struct peer {
	bool same_host;
	struct home home; /* where this side's endpoint should be, to reach it */
};

/* Checks that both run the same program, and makes `cfg` the options of both sides. */
int hello_trade(struct channel *ch, const struct rendezvous *r, struct config *cfg,
		struct peer *peer);
