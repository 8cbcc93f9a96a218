/*
 * A round of back-to-back transfers over one link, for any operation and direction:
 *
 *   1. the server signals that its receives and buffers are ready;
 *   2. if the server posts too, it waits for the client's signal to go;
 *   3. the data flows. Where the receiver sees each transfer, the sender may be `credit` ahead
 *      of what it knows to have arrived. It learns that from a signal per half window or, if
 *      data flows both ways, from the peer's data. Plain writes have a signal among every 1024;
 *   4. the client signals that its writes are out, unless the server can count them, and the
 *      server signals once all has landed.
 *
 * So everything happens between two readings of the client's clock.
 */
#pragma once

#include "harness/stream.h"

/* Step 1. An empty round is only the two sides meeting. */
int round_open(struct stream *stream, uint64_t count);

/* The rest. It leaves nothing in flight. */
int round_finish(struct stream *stream);
