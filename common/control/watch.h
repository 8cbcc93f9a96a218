/*
 * A thread that keeps the time, so that no loop has to. It stops the channel when the peer
 * dies or falls silent, when neither side makes progress, and on a stop signal. It has to be a
 * thread because a provider can spin for ever on a lock that a dead peer holds.
 */
#pragma once

#include "control/channel.h"

#define TICK_MS 100

/* For how long each of these has been going on. */
struct vigil {
	uint64_t silent, stalled, ignored, closing;
	uint64_t before;
	bool at_end;
};

/*
 * One tick of the watch, for a process that never waits inside a provider and so needs no thread.
 * Returns false once nothing more can come from the peer.
 */
bool vigil_keep(struct vigil *spans, struct channel *ch);

/* The same for several peers, with a vigil each. Progress at any of them counts for all. */
void vigil_keep_all(struct vigil *spans, struct channel *channels, size_t count);

struct watch {
	/* Both are called on the watch thread, which has only the descriptors of its start. */
	void (*tick)(void *context); /* ten times a second */
	/* The main thread did not come back. Must end the process. */
	void (*give_up)(void *context, const struct error *why);
	void *context;

	struct channel *channel; /* the first of `count` */
	size_t count;
	pthread_t thread;
	int quit_fd, signal_fd;
};

int watch_start(struct watch *watch, struct channel *channel);
int watch_start_all(struct watch *watch, struct channel *channels, size_t count);

/* Does nothing unless started. */
void watch_end(struct watch *watch);
