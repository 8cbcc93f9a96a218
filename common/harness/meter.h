/* What surrounds every pass: the conditions that it ran under, and its entry in the result. */
#pragma once

#include "harness/bench.h"

struct meter {
	struct usage start;
	uint64_t worst_queued_ns; /* of the other threads */
	double core_distance_ns;
};

/* A pass by the client's clock. The server's is not looked at. */
struct timing {
	uint64_t ns;
	uint64_t elapsed_ns;    /* if only parts of the pass were timed */
	uint64_t clock_cost_ns; /* taken off each timed span */
	uint64_t release_ns;    /* the part of `ns` spent releasing registrations */
	uint64_t lost;
};

void meter_start(struct meter *meter, struct session *s);

/* For passes that have no signals: the client returns once the server has called this too. */
int meter_await_server(struct link *link);

/* The sides trade their figures here, after draining, so it is also the next pass's barrier. */
int meter_stop(struct meter *meter, struct session *s, const struct pass *pass,
	       struct timing timing, bool is_warmup);

/* The clocks whose differences make a usage. */
struct usage usage_now(void);

/* For how long the calling thread has been ready to run but kept from a core. */
uint64_t thread_queued_ns(void);

static inline struct histogram *pass_histogram(const struct pass *pass, bool is_warmup)
{
	return is_warmup ? NULL : pass->histogram;
}
