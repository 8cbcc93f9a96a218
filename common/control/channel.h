/*
 * The control channel: JSON messages over TCP, each after its length. The main thread trades
 * messages on it, and the watch thread (watch.h) sends heartbeats and stops the run.
 */
#pragma once

#include <jansson.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>

#include "base/error.h"

#define MESSAGE_MAX ((size_t)256 * 1024)

struct channel {
	/* Every wait loop reads these two; what changes often comes further down. */
	atomic_bool stopped; /* `verdict` says why */
	atomic_bool active;  /* work advanced since the last heartbeat */

	int fd;
	char peer[64]; /* "the server", "rank 3" */
	struct error *err;
	uint64_t timeout_ns;
	_Atomic uint64_t allowance_ns;
	atomic_bool hung_up;

	/* Called while waiting for a message, to keep the provider going. */
	int (*idle)(void *context);
	void *idle_context;
	uint64_t spin_ns; /* such a wait spins for this long, and then naps between calls */
	long nap_ns;

	pthread_mutex_t lock; /* guards the socket and all below */
	char *inbox;
	size_t filled;
	json_t *mail;
	bool heard, peer_active, at_end;
	bool verdict_is_whole; /* it would not help to add what was being waited for */
	atomic_bool passes_on; /* it is about another process, and names it */
	struct error verdict;
};

/* Takes over the socket. `peer` is "server" or "client". */
void channel_open(struct channel *ch, int fd, const char *peer, uint64_t timeout_ns,
		  struct error *err);

/* Sends `body`, an object, and gives up the reference to it. */
int channel_send(struct channel *ch, const char *type, json_t *body);

/* The same on each of `count` channels. */
int channels_send(struct channel *ch, size_t count, const char *type, json_t *body);

/* Waits for the next message, which must be of this type. The caller owns `*body`. */
int channel_receive(struct channel *ch, const char *type, json_t **body);

/* The next message of any type, which the caller then owns; NULL if none has come. */
json_t *channel_take(struct channel *ch);

/* Receives a message and reads it as json_unpack would. For numbers and booleans only. */
int channel_unpack(struct channel *ch, const char *type, const char *format, ...);

int channel_exchange(struct channel *ch, const char *type, json_t *ours, json_t **theirs);
/* Each side gives `count` numbers and gets the other's. They top out at INT64_MAX. */
int channel_trade_numbers(struct channel *ch, const char *type, const uint64_t *ours,
			  uint64_t *theirs, size_t count);

int channel_barrier(struct channel *ch, const char *type);

/* Fails because the peer's message of this type made no sense. */
int channel_malformed(struct channel *ch, const char *type);

/* Makes the peer stop with the same status and reason. */
void channel_abort(struct channel *ch, const struct error *why);

/* Aborts if the run failed, and waits for the peer to let go. */
void channel_hang_up(struct channel *ch);
void channel_close(struct channel *ch);

/* Ends every wait with this failure, unless an earlier one did. */
__attribute__((format(printf, 3, 4))) void channel_stop(struct channel *ch, int status,
							const char *format, ...);

/* The same with a failure of this side's that is complete as it stands. */
void channel_stop_for(struct channel *ch, const struct error *why);

/*
 * For a process with several peers: once one channel has stopped, stops all for the same reason.
 * Returns that channel, or NULL. A lost peer comes before a complaint, which may be its echo.
 */
struct channel *channels_stop_together(struct channel *channels, size_t count);

/* Whether channel_receive would return a message at once. */
bool channel_has_mail(struct channel *ch);

/* Fails with the reason that the run was stopped, and what it was then waiting for. */
int channel_verdict(struct channel *ch, const char *waiting_for, struct error *err);

/*
 * Whether the run stops within a moment. A fabric error is often only the echo of the peer's
 * end, which explains more.
 */
bool channel_stops_soon(struct channel *ch);

/* Work on this many bytes may show no progress for a second per MB, on top of the timeout. */
void channel_allow_for(struct channel *ch, uint64_t bytes);

static inline bool channel_stopped(const struct channel *ch)
{
	return __builtin_expect(atomic_load_explicit(&ch->stopped, memory_order_relaxed), 0);
}

static inline void channel_note_progress(struct channel *ch)
{
	if (!atomic_load_explicit(&ch->active, memory_order_relaxed))
		atomic_store_explicit(&ch->active, true, memory_order_relaxed);
}

/* For the watch thread: what came in since the last call. */
struct pulse {
	bool heard, progress, at_end;
};
struct pulse channel_pulse(struct channel *ch);
