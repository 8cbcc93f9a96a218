/*
 * One end of the transfers from one rank to another. A pass goes in steps: the receiver
 * acknowledges each once it has landed, and the sender stays at most `ahead` transfers beyond
 * that. Writes are not seen to arrive, so a marker follows each step of them. Tags keep the
 * lanes apart, so a slow one holds up no other.
 */
#pragma once

#include "cluster/job.h"

/* Receives for markers or acknowledgements: no more steps than this are ever under way. */
#define SIGNALS_AHEAD 2

/* What all the lanes of a pass have in common. */
struct itinerary {
	struct job *job;
	struct slots slots;
	const struct region *scratch;
	struct slots signal; /* one in the scratch region to receive, and the next to send */
	uint64_t count, step, ahead, steps;
	bool writes, checked;
	bool in_rounds; /* each step's slots are filled, checked or staged before the next */
};

struct lane {
	/* The job's endpoint as flows see it, but with this lane's peer and its share of the pools.
	 */
	struct endpoint view;
	struct flow data, signal_out, signal_in;
	unsigned from, to;
	bool is_outbound, is_done;
	size_t at;                   /* of its slots, in this rank's source or sink */
	struct remote_region target; /* its slots in the peer's sink */

	uint64_t heard; /* receives completed */
	uint64_t ready; /* outbound: transfers that were filled; inbound: steps that have landed */
	uint64_t doubt_ns; /* since when the bytes of a step have been awaited */
	uint64_t measured_ns;
};

/* Readies the lane for a pass, and posts its first receives. */
int lane_prepare(struct lane *lane, const struct itinerary *it);

/* Does what can be done now. */
int lane_advance(struct lane *lane, const struct itinerary *it);

/* Takes a completion of one of its operations. */
int lane_absorb(struct lane *lane, const struct itinerary *it,
		const struct fi_cq_data_entry *entry);
