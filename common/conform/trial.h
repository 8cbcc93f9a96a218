/*
 * One side of one case. It has a process to itself, so a check that fails does not return, and a
 * case frees nothing. A case that returns is then checked for entries that nothing accounts for and
 * for bytes that should not have changed, and all that it opened must close.
 */
#pragma once

#include "conform/verdict.h"
#include "fabric/name.h"
#include "fabric/provider.h"
#include "fabric/region.h"

struct trial {
	const struct config *cfg;
	const struct test_case *test_case;
	uint64_t variant;
	void *context;        /* the program's */
	bool is_client;       /* also in a program without a peer */
	struct needs needs;   /* needs_hints() gives the hints that `info` came from */
	struct fi_info *info; /* has all that the case needs */
	void *kept;           /* for the next case of a series */

	/* The harness's own. */
	struct channel channel; /* without a peer, it gives back what was sent */
	struct error err, omission;
	struct slate *slate;
	struct device_set devices;
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct fid_eq *eq;
	struct fid_pep *listener;
	struct owned *owned;
	struct queue *queues;
	struct block *blocks;
	struct op *ops;
	void *op_index;
	uint64_t entries, unchecked_bytes;
	uint32_t keys, idle_polls;
};

#define PRINTF(at) __attribute__((format(printf, at, (at) + 1)))

/* Says what was expected and what was found. */
PRINTF(2) _Noreturn void trial_fail(struct trial *t, const char *format, ...);
/* The same for data. */
PRINTF(2) _Noreturn void trial_mismatch(struct trial *t, const char *format, ...);
/* Only for what the provider does not advertise, which this names. */
PRINTF(2) _Noreturn void trial_skip(struct trial *t, const char *format, ...);
/* Skips this case of a series alone. It returns, and so must the case, on both sides. */
PRINTF(2) void trial_omit(struct trial *t, const char *format, ...);

/* Takes the status of a function that leaves its reason in `t->err`. */
void trial_try(struct trial *t, int status);

/* Names what comes next, for -V and in case it hangs or crashes. It counts as a sign of life. */
PRINTF(2) void trial_step(struct trial *t, const char *format, ...);

/* These keep the provider going while they wait. */
void trial_barrier(struct trial *t, const char *what);
uint64_t trial_trade(struct trial *t, uint64_t ours); /* the peer's number, up to INT64_MAX */
struct name trial_trade_names(struct trial *t, struct fid *ours);

/* Gives what is under way the time to show, before a check that nothing has. Both sides call it. */
void trial_settle(struct trial *t);

/* Zeroed memory that lasts as long as the case. */
void *trial_alloc(size_t size);

/* Opened on first use. */
struct fid_fabric *trial_fabric(struct trial *t);
struct fid_domain *trial_domain(struct trial *t);
struct fid_eq *trial_eq(struct trial *t);

/* Has an object closed at the end, in the order that its class needs; or closes such a one now. */
void trial_own(struct trial *t, struct fid *object);
void trial_close(struct trial *t, struct fid *object);

/* Has a file of /dev/shm removed, however the case ends. */
void trial_note_file(struct trial *t, const char *name);

/* For the harness. */
void trial_own_key(struct trial *t, struct fid_domain *domain, uint64_t key);
void trial_close_all(struct trial *t);
