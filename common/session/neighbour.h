/*
 * A page that peers on one host share. It proves that they can share memory, and it times a
 * cache line's trip between their cores, which shared-memory rates follow closely.
 */
#pragma once

#include "control/channel.h"

struct neighbour {
	_Atomic uint64_t *line; /* NULL if the peers share no memory */
	uint64_t probes;
};

int neighbour_open(struct neighbour *n, struct channel *ch, bool is_client);
void neighbour_close(struct neighbour *n);

/* Both sides call this together. The client gets the one-way time, or NAN. */
double neighbour_distance_ns(struct neighbour *n, struct channel *ch, bool is_client);
