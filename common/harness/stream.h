/* A pass over one link: a single round (round.h), or several with checks or copies in between. */
#pragma once

#include "harness/bench.h"
#include "harness/stopwatch.h"

struct stream {
	struct link *link;
	uint64_t iterations;
	bool checked;
	struct stopwatch *each; /* if set, transfers go one at a time, timed to their completion */
	uint64_t landed_ns;     /* on the client: when the last data was known to have landed */

	/* The current round. */
	uint64_t first, count;
	uint64_t acks; /* signals that grant credit */
	uint64_t markers_sent;
	uint64_t receives_end, signals_end; /* post receives up to these numbers */
	uint64_t messages_before, notices_before;
};

/* Returns when the clock may start: the peer is ready and nothing is in flight. */
int stream_prepare(struct stream *stream, struct link *link, const struct pass *pass);

int stream_run(struct stream *stream);

/* The most transfers that measured passes can have outstanding: -W, or a round if that is less. */
uint64_t stream_window(struct link *link);
