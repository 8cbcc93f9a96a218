/* One endpoint joined to the peer's, with its buffers. A session has one per thread. */
#pragma once

#include "base/arith.h"
#include "fabric/completion.h"
#include "fabric/flow.h"
#include "fabric/provider.h"

struct link {
	_Alignas(128) struct endpoint ep;
	struct flow out; /* this side's transfers */
	struct flow in;  /* receives, if they are messages */
	/* Signals are empty messages; only their number means anything. */
	struct flow signal_out, signal_in;
	uint64_t messages_due; /* how many the protocol has accounted for so far */
	bool is_streaming;     /* a receive stands ready for the next round's first signal */

	/* Set by the session before link_open. */
	unsigned index;
	bool is_client;
	bool posts, peer_posts; /* who starts transfers */
	enum proof proof;
	uint64_t credit; /* transfers that may be unacknowledged */

	uint64_t round_trip_ns; /* of a signal, as the client saw it at set-up */

	struct slots slots;
	uint64_t size_index;
	_Atomic uint64_t transfer; /* how many were done at this size; the progress line reads it */
	uint64_t lost;             /* datagrams, since the link was opened */
	struct region source, sink, scratch;
	struct region trial; /* the one whose registration is being timed */
	struct remote_region remote;
	struct arrival *arrivals; /* the endpoint's log while checking */
	bool *claimed;            /* by transfer, while checking */
};

/* Data flows from one side's source to the other's sink, whoever starts the transfer. */
static inline bool link_has_source(const struct link *link, uint64_t op)
{
	return op == OP_READ ? link->peer_posts : link->posts;
}

static inline bool link_has_sink(const struct link *link, uint64_t op)
{
	return op == OP_READ ? link->posts : link->peer_posts;
}

/* Whether inbound transfers show up as remote CQ data. */
static inline bool link_has_notices(const struct link *link)
{
	return link->proof == PROOF_CQ_DATA;
}

/* A slot cannot be reused before it is checked. */
static inline uint64_t link_checked_at_once(const struct link *link)
{
	return min_u64(link->ep.cfg->window, link->ep.cfg->slots);
}

/* The host memory that the link will take for sizes up to `largest`. */
uint64_t link_bytes(const struct link *link, const struct config *cfg, const struct fi_info *info,
		    uint64_t largest);

int link_open(struct link *link, const struct config *cfg, const struct fi_info *info,
	      struct channel *ch);

/* Allocates and registers buffers, trades keys, and sends a signal each way. */
int link_equip(struct link *link, uint64_t largest);

/* Lays out the slots for the next size, and numbers transfers from 0 again. */
void link_set_size(struct link *link, uint64_t size);

void link_close(struct link *link);
