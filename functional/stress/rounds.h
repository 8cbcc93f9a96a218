/*
 * A case is a series of rounds, each with clients of its own. The client's side leads, and the
 * server's does as it is told, so the server needs neither the script nor the plan.
 */
#pragma once

#include "crew.h"
#include "mix.h"

struct rounds {
	struct foreman foreman;
	struct mix mix;
	unsigned threads;
	unsigned clients, endpoints; /* of this round, so far */
	uint32_t held;               /* requests that the server has been told to await */
	struct name servers[HANDS_MAX];
};

/* Both sides call it. On the server's, it returns NULL when the case is over. */
struct rounds *rounds_open(struct trial *t, uint64_t seed, unsigned threads);

/* The server closes its endpoints and regions, and all the rest if asked. */
void rounds_close(struct rounds *r, bool with_domain);

void round_begin(struct rounds *r, const char *phase);

/* Starts a client, with a thread for each script. It takes the scripts over. */
struct crew *round_add(struct rounds *r, const struct script *scripts, unsigned count);

/* Waits until its clients are gone, and lets the server know. */
void round_end(struct rounds *r);

/* A whole round, of one well-behaved client that asks all of each of the server's endpoints. */
void round_of_witness(struct rounds *r);

/*
 * Whole rounds, of a client that asks for these services (a bit for each) and is killed: once the
 * server has posted its transfers, or well before.
 */
void round_of_death_during(struct rounds *r, unsigned services);
void round_of_death_before(struct rounds *r, unsigned services);

/* The same of one that closes its endpoint and overwrites its buffers, but lives on. */
void round_of_close_before(struct rounds *r, unsigned services);

/* What the server has in use, once all its transfers have ended. */
void rounds_audit(struct rounds *r, uint64_t use[USE_COUNT]);
