/* One endpoint joined to the peer's, with its buffers. A session has one per thread. */
#pragma once

#include "base/arith.h"
#include "fabric/completion.h"
#include "fabric/provider.h"
#include "fabric/scatter.h"

#define CACHE_LINE 64

/* The least credit of a side that has few transfers outstanding. */
#define AHEAD_CREDIT 64

struct link {
	_Alignas(2 * CACHE_LINE) struct endpoint ep;
	struct flow out; /* this side's transfers */
	struct flow in;  /* receives, if they are messages */
	/* Signals are empty messages; only their number means anything. */
	struct flow signal_out, signal_in;
	struct flow marker_out; /* signals that are never injected */
	uint64_t messages_due;  /* how many the protocol has accounted for so far */
	bool is_streaming;      /* a receive stands ready for the next round's first signal */

	/* Set by the session before link_open. */
	const struct config *cfg;
	const struct fi_info *info;
	const struct device_set *devices;
	unsigned index;
	bool is_client;
	bool posts, peer_posts; /* who starts transfers */
	bool any_staging;       /* on either side */
	bool overlaps_staging;  /* and transfers stream meanwhile */
	enum proof proof;
	uint64_t credit; /* transfers that may be unacknowledged */

	uint64_t round_trip_ns;    /* of a signal, as the client saw it at set-up */
	uint64_t core_distance_ns; /* before the previous pass; 0 if unknown */

	struct slots slots;
	uint64_t size_index;
	_Atomic uint64_t transfer; /* how many were done at this size; the progress line reads it */
	uint64_t lost;             /* datagrams, since the link was opened */
	struct bank source, sink;
	struct scatter scatter;
	struct region scratch; /* for signals */
	struct region trial;   /* the one whose registration is being timed */

	struct arrival *arrivals; /* the endpoint's log while checking */
	bool *claimed;            /* by transfer, while checking */
};

/* The bank that RMA works on from afar, and the one at the end that posts. */
static inline struct bank *link_remote_bank(struct link *link)
{
	return link->cfg->op == OP_READ ? &link->source : &link->sink;
}

static inline struct bank *link_local_bank(struct link *link)
{
	return link->cfg->op == OP_READ ? &link->sink : &link->source;
}

/* Whether inbound transfers show up as remote CQ data. */
static inline bool link_has_notices(const struct link *link)
{
	return link->proof == PROOF_CQ_DATA;
}

/* Whether the receiver sees each transfer come in. */
static inline bool link_is_counted(const struct link *link)
{
	return link->proof == PROOF_CQ_DATA || link->proof == PROOF_RECEIPT;
}

/* Whether transfers are reads or fetches, which have landed once they complete. */
static inline bool link_fetches(const struct link *link)
{
	return link->proof == PROOF_COMPLETION;
}

/* A slot cannot be reused before it is checked. A batch of blocks is checked whole. */
static inline uint64_t link_checked_at_once(const struct link *link)
{
	return link->slots.guarded ? link->slots.count
				   : min_u64(link->cfg->window, link->slots.count);
}

/* The host memory that the link will take for these sizes. */
uint64_t link_bytes(const struct link *link, const struct size_list *sizes);

/* `widest` is the largest window that it may later be given, or 0. */
int link_open(struct link *link, struct channel *ch, uint64_t widest, bool has_notices);

/* Allocates and registers buffers, trades keys, and sends signals each way. */
int link_equip(struct link *link, const struct size_list *sizes);

/* Between measurements, on both sides: follows the variables now in force, but for the buffers. */
int link_retune(struct link *link);
void link_drop_buffers(struct link *link);

/* Lays out the slots for the next size, and numbers transfers from 0 again. */
int link_set_size(struct link *link, uint64_t size);

void link_close(struct link *link);
