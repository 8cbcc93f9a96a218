/*
 * A pass of back-to-back transfers over one link, for any operation and direction.
 *
 * It runs as rounds: one for a plain pass, and one per window for a checked pass. In a round,
 *
 *   1. the server signals that its receives and buffers are ready;
 *   2. if the server posts too, it waits for the client's signal to go;
 *   3. the data flows. Where the receiver sees each transfer, the sender may be `credit` ahead
 *      of what it knows to have arrived. It learns that from a signal per half window or, if
 *      data flows both ways, from the peer's data;
 *   4. the client signals that its writes are out, unless the server can count them, and the
 *      server signals once all has landed.
 *
 * So everything happens between two readings of the client's clock.
 */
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
	uint64_t acks;                      /* signals that grant credit */
	uint64_t receives_end, signals_end; /* post receives up to these numbers */
	uint64_t messages_before, notices_before;
};

/* Returns when the clock may start: the peer is ready and nothing is in flight. */
int stream_prepare(struct stream *stream, struct link *link, const struct pass *pass);

int stream_run(struct stream *stream);
