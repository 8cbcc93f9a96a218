/* When a stream polls. These change how well a provider's queues and the caches work, and all of it
 * is inside the clock. */
#pragma once

#include "session/link.h"

#define POSTS_PER_TURN 2
#define POLLS_PER_TURN 4

/* Whether to post in turns of that size, and not a window at a time. */
bool pacing_takes_turns(const struct link *link);

/* How long to rest after an empty poll, in a round of `count` transfers. */
unsigned pacing_rest_ns(const struct link *link, uint64_t count);
