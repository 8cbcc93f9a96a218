/*
 * Completion queues, and the operations that their entries are for. Every wait reads every queue,
 * and hands each entry to the operation that its context names. An entry for none fails the case.
 */
#pragma once

#include "conform/trial.h"

struct queue {
	struct fid_cq *cq;
	bool is_unread;             /* the case reads it itself for now; no wait then touches it */
	bool allows_general_errors; /* error entries without a context are passed over */
	bool has_no_flags;          /* its format is FI_CQ_FORMAT_CONTEXT */

	int fd; /* for -c fd */
	struct op *notices;
	struct queue *next;
};

/* An entry of a queue. */
struct completion {
	struct op *op;
	uint64_t flags, data, tag;
	size_t len; /* with any prefix */
	void *buf;
	fi_addr_t source; /* with FI_SOURCE */
	int err;          /* of an error entry, as reported */
	size_t olen;
	struct queue *queue;
	uint64_t number; /* its place among all entries of this side */

	struct completion *next;
};

/* A pointer to one is the context to post with. Each must be awaited, or else be one of these. */
struct op {
	struct fi_context2 context;
	bool is_silent;       /* it must make no entry */
	bool is_dismissed;    /* it may make any, or none */
	bool is_retired;      /* it was an earlier case's */
	struct queue *due_on; /* if known; a wait then sleeps on no other */

	struct trial *trial;
	char what[96];
	struct completion *unread, **last;
	uint64_t awaited;
	struct op *next, *next_notice;

	/* For transfer.h. */
	struct block *block;
	uint64_t kind; /* the flags that its entry must have */
};

/* With no `attr`: the richest format that the capabilities call for, and the wait object of -c. */
struct queue *queue_open(struct trial *t, struct fid_domain *domain, struct fi_cq_attr *attr);

/* `what` reads like "the second send". */
PRINTF(2) struct op *op_new(struct trial *t, const char *what, ...);

/* Its next entry, of either kind; or one that must be a success; or this error, if not 0. */
const struct completion *await_entry(struct op *op);
const struct completion *await(struct op *op);
const struct completion *await_error(struct op *op, int err);

/* It has no entry yet. Call trial_settle first. */
void expect_pending(const struct op *op);

#define NAP_NS 30000

/* Reads each queue until it is empty. Loops call the second, which lets others run now and then. */
void trial_read_queues(struct trial *t);
void trial_poll(struct trial *t);

/* Hands over an entry that the case has read from a queue itself. */
void queue_deliver(struct trial *t, struct queue *queue, const struct fi_cq_tagged_entry *entry);

/* For the harness. Remote CQ data that has no context goes to such operations in turn. */
void queue_expect_notice(struct queue *queue, struct op *op);
void queue_forget(struct trial *t, const struct fid *object);
void ops_audit(struct trial *t);
void ops_retire(struct trial *t);
