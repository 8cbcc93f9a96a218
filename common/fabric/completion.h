/* Driving the provider and collecting what has completed. */
#pragma once

#include "fabric/endpoint.h"

/* What a wait is for. A queue reports everything anyway; counters are read only as needed. */
enum awaited {
	AWAIT_SENDS = 1,
	AWAIT_ARRIVALS = 2,
	AWAIT_ANY = AWAIT_SENDS | AWAIT_ARRIVALS,
};

/* Collects once, and never sleeps or yields. */
int endpoint_poll(struct endpoint *ep);

/*
 * Collects once, in the way that -c asks for; callers loop until their condition holds. Fails
 * when the run is stopped, saying that it waited for `what`.
 */
int endpoint_wait(struct endpoint *ep, enum awaited awaited, const char *what);

/* The same without ever sleeping, for things that no completion will announce. */
int endpoint_spin(struct endpoint *ep, const char *what);

/* The same for loops that watch memory, where the time between two looks adds to a latency. */
static inline int endpoint_nudge(struct endpoint *ep, const char *what)
{
	if (ep->idle_polls + 1 >= ep->patience || channel_stopped(ep->channel))
		return endpoint_spin(ep, what);
	ep->idle_polls++;
	fi_cq_read(ep->cq, NULL, 0);
	return 0;
}

static inline void endpoint_note_progress(struct endpoint *ep)
{
	ep->idle_polls = 0;
	channel_note_progress(ep->channel);
}

/* Waits until every send, write and read has completed. */
int endpoint_drain(struct endpoint *ep);

/* Waits until `tally`, the endpoint's count of messages or of notices, reaches `count`. */
int endpoint_await(struct endpoint *ep, const uint64_t *tally, uint64_t count, const char *what);

/* Fails with a libfabric error of the data path, or with the peer's end if that caused it. */
int endpoint_failed(struct endpoint *ep, ssize_t code, const char *what);

static inline bool endpoint_drained(const struct endpoint *ep)
{
	return ep->sends.available == ep->sends.capacity;
}

/* Takes in an entry that the caller has read from the queue. */
int endpoint_absorb(struct endpoint *ep, const struct fi_cq_data_entry *entry);

/*
 * endpoint_await for an endpoint that spins on its queue, keeps no log, and has no receives for
 * notices.
 * Most waits of a ping-pong end within the first stretch of polls, which needs no upkeep; errors
 * stay in the queue until that stretch is over.
 */
static inline int endpoint_await_plainly(struct endpoint *ep, const uint64_t *tally, uint64_t count,
					 const char *what)
{
	struct fi_cq_data_entry entry;

	for (unsigned polls = ep->patience; polls && *tally < count; polls--) {
		if (fi_cq_read(ep->cq, &entry, 1) <= 0)
			continue;
		if (__builtin_expect(!pool_owns(&ep->receives, entry.op_context), 0)) {
			TRY(endpoint_absorb(ep, &entry));
			continue;
		}
		pool_release(&ep->receives, entry.op_context);
		ep->messages++;
		return 0;
	}
	if (*tally >= count)
		return 0;
	ep->idle_polls = ep->patience;
	return endpoint_await(ep, tally, count, what);
}
