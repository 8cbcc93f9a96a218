/*
 * Runs each case in a child, and watches it. The referee never enters the provider's data path, so
 * it outlives a crash or a hang, and the next case runs. It passes the child's control messages to
 * the peer's referee, so one connection serves every case and none sees an earlier one's.
 */
#pragma once

#include "conform/known.h"
#include "conform/test.h"
#include "control/watch.h"
#include "session/hello.h"

/* The child, which may outlast a case. */
struct player {
	const struct test_case *first; /* NULL if there is no child */
	pid_t pid;                     /* 0 once reaped */
	struct channel channel;
	struct slate *slate;
};

struct referee {
	const struct test *test;
	const struct config *cfg; /* of the case in hand */
	const struct config *options;
	struct config configured;
	struct error *err;
	struct known_list known;
	bool is_quiet; /* the server of --local */
	struct peer peer;
	bool direct;      /* either side has device memory */
	bool remote_peer; /* the peers share no memory */

	struct channel *channel; /* to the peer; NULL if there is none */
	struct vigil vigil;

	struct player player;
	uint64_t skipped_series;
	struct verdict skip;
};

/* For `channel->idle`: heartbeats, and the time limits of the whole run. */
int referee_keep_watch(void *referee);

/* Fails only if the run cannot go on. With `has_sequel`, the next case is of the same series. */
int referee_run(struct referee *r, const struct test_case *c, bool has_sequel,
		struct verdict *verdict);

/* Ends a child that still waits for a sequel. */
void referee_dismiss(struct referee *r);

/* The child's part. `fd` leads to the referee. */
_Noreturn void play(const struct referee *r, const struct test_case *c, bool has_sequel, int fd,
		    struct slate *slate);
