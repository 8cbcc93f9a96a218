/*
 * The processes that a case starts: the server, and clients. Each has threads, and each thread an
 * endpoint. The case's own process only watches them, and puts the seed before what they report.
 */
#pragma once

#include "desk.h"

#define HANDS_MAX 8

/* What the server has in use. */
enum {
	USE_FILES,
	USE_MAPPINGS,
	USE_HEAP,
	USE_COUNT
};

/* One thread. It is in memory that the watching process shares. */
struct hand {
	struct crew *crew;
	unsigned index;
	struct trial trial;
	struct desk desk;
	struct slate slate;
	struct name name;
	atomic_bool is_finished;

	/* Of a client. */
	struct script script;
	const struct name *server;
	uint32_t guest;

	/* Of the server. */
	_Atomic uint32_t holds;                                  /* requests, so far */
	_Atomic uint32_t has_released, has_retired, has_audited; /* the latest such round */
	atomic_bool is_owed; /* a client waits only for its completions */
	uint64_t use[USE_COUNT];
};

/* One process, in the same memory. */
struct crew {
	unsigned count;
	struct hand hands[HANDS_MAX];
	atomic_bool is_open;                     /* every hand has its name */
	atomic_bool must_stop;                   /* every hand is to return */
	atomic_bool is_suicide;                  /* the process is then to kill itself */
	atomic_bool is_parked;                   /* or to wait until it is killed */
	atomic_bool must_close;                  /* before that, and to reuse its buffers */
	atomic_bool closes_domain;               /* and not only its endpoints */
	_Atomic uint32_t release, retire, audit; /* orders to the server, by round */

	pid_t pid; /* 0 once it has ended */
	struct channel channel;
	char title[24];
	struct crew *next;
};

/* The watching process. */
struct foreman {
	struct trial *trial;
	uint64_t seed, steps;
	uint32_t round;
	const char *phase; /* what the round is about */
	struct crew *crews;
	struct commons *commons;
};

void foreman_start(struct foreman *f, struct trial *t, uint64_t seed);

/* Passes on what the crews are doing, and ends the case if one has failed. For `channel->idle`. */
int foreman_watch(void *foreman);

/* The same, and then a short nap. */
void foreman_wait(struct foreman *f);

/* "--seed 1, round 2", which every failure starts with. */
struct words foreman_place(const struct foreman *f);

/* Waits until every crew has ended, and removes what they have left. */
void foreman_collect(struct foreman *f);

PRINTF(3) struct crew *crew_new(struct foreman *f, unsigned count, const char *title, ...);
void crew_start(struct foreman *f, struct crew *crew, void (*work)(struct hand *hand));
void crew_kill(struct crew *crew);

/* Their work. */
void stress_serve(struct hand *hand);
void stress_visit(struct hand *hand);
