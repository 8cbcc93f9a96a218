/*
 * Short round trips that show which of a server's addresses a client can reach. The server answers
 * each caller with a token, so that a stranger at the same address does not pass for it.
 */
#pragma once

#include "base/clock.h"
#include "control/channel.h"
#include "control/meet.h"

/* Two round trips of any real network fit, and a dead link costs well under a second. */
#define KNOCK_NS (700 * NS_PER_MS)

struct door {
	struct listener listener;
	uint16_t port;
	uint64_t token;
};

/* Listens on a free port, at this address or else at all. */
int door_open(struct door *door, const struct address *only, struct error *err);

/* Answers knocks until a message comes on the channel, or it stops. */
int door_attend(const struct door *door, struct channel *ch);

struct knock {
	struct address from, to; /* `to` has the door's port */
	int fd;
	bool is_answered;
	const char *failure; /* neither is set if a better one answered first */

	size_t heard;
	uint64_t token;
};

/* Knocks on all at once, until the first in the list that will ever answer has, or time is up. */
void knock_all(struct knock *knocks, size_t count, uint64_t token, struct channel *ch);
