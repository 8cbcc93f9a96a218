/* How long each pass of one size is, and when there have been enough. Arithmetic only. */
#pragma once

#include "base/stats.h"
#include "config/config.h"

enum phase {
	PHASE_WARMUP,
	PHASE_MEASURE,
	PHASE_CHECK,
	PHASE_COUNT
};

static inline const char *phase_name(enum phase phase)
{
	static const char *const names[PHASE_COUNT] = { "warming up", "measuring", "checking" };

	return names[phase];
}

#define ITERATIONS_MAX UINT64_C(1000000000000)

struct step {
	enum phase phase;
	uint64_t iterations;
};

/* What the options leave open about one size. */
struct course {
	uint64_t lap;         /* the fewest iterations that fill the window and visit every slot */
	uint64_t check;       /* iterations of the closing check */
	uint64_t overhead_ns; /* at the start and end of each pass, at a guess */
};

struct schedule {
	const struct config *cfg;
	struct course course;
	uint64_t pass_ns;
	struct step step;
	struct series before; /* the current phase's totals when this step began */
	double last_pace;     /* nanoseconds per iteration in the previous warm-up pass */
};

struct step schedule_start(struct schedule *schedule, const struct config *cfg,
			   struct course course);

/* The step after one that was not the closing check, given the totals so far. */
struct step schedule_next(struct schedule *schedule, const struct series *warmup,
			  const struct series *measured);

/* Whether the options allow this step now. A server asks this of every step it is sent. */
bool schedule_allows(const struct schedule *schedule, struct step step, const struct series *warmup,
		     const struct series *measured);

/* Whether sampling was meant to go on until steady, and ran out of time. */
bool schedule_fell_short(const struct config *cfg, const struct series *measured);
