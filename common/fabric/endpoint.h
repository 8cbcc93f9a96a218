/* One endpoint with all that it needs, used by one thread. */
#pragma once

#include "fabric/name.h"
#include "fabric/region.h"

/* What the provider may use until an operation completes (FI_CONTEXT2, FI_ASYNC_IOV). */
struct operation {
	struct fi_context2 context;
	union {
		struct {
			struct iovec local;
			struct fi_rma_iov remote;
		};
		struct {
			struct fi_ioc planes[3];
			struct fi_rma_ioc remote;
		} atomic;
	};
	void *descriptor;
};

/* The operations of one direction. Completions return them, in any order. */
struct pool {
	struct operation **free;
	uint64_t available, capacity;
	struct operation *all;
	size_t bytes;           /* of `all` */
	uintptr_t context_mask; /* 0 with a counter: no entry will carry the context */

	struct fid_cntr *counter;
	uint64_t counted;
	int fd; /* the counter's, for -c fd */
};

/* Whether this can be the context of an outstanding operation. */
static inline bool pool_owns(const struct pool *pool, const void *context)
{
	return (uintptr_t)context - (uintptr_t)pool->all < pool->bytes &&
	       pool->available < pool->capacity;
}

static inline void pool_release(struct pool *pool, void *context)
{
	pool->free[pool->available++] = context;
}

static inline void *pool_context(const struct pool *pool, struct operation *op)
{
	return (void *)((uintptr_t)op & pool->context_mask);
}

/* A message or a remote CQ data entry that came in. */
struct arrival {
	const char *buffer; /* NULL for CQ data */
	uint64_t length, data;
};

struct endpoint {
	struct fid_ep *ep, *receiver; /* these differ with a shared receive context */
	struct fid_cq *cq;
	fi_addr_t peer;
	struct pool sends, receives;

	uint64_t messages, notices; /* arrived so far; a notice is a remote CQ data entry */
	bool notice_takes_receive;  /* FI_RX_CQ_DATA */
	uint64_t cq_data_mask;
	struct arrival *log; /* kept only while checking */
	size_t log_count, log_capacity;

	bool congested; /* no completion need be coming, so the next wait must not sleep */
	unsigned idle_polls, patience, batch;
	unsigned rest_ns; /* after a poll that found nothing */
	enum wait_method wait;
	int cq_fd;

	struct channel *channel;
	struct error *err;
	const struct config *cfg;
	struct fi_info *info;
	struct fi_info *request; /* a connection request; it may leave out much of the above */
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct fid_eq *eq;
	struct fid_av *av;
	struct fid_pep *listener;
	size_t send_prefix, receive_prefix, size_limit;
	size_t inject_max, inject_limit; /* the provider's, and that in force */
	struct registrar registrar;
	char shm_name[TEXT_MAX];

	/* If set, takes the completions that are not of the pools above. */
	int (*claim)(void *claimant, const struct fi_cq_data_entry *entry);
	void *claimant;
};

struct endpoint_plan {
	const struct config *cfg;
	const struct fi_info *info;
	struct channel *channel;
	struct error *err;
	bool is_client;
	bool has_notices;         /* then receives cannot go by a counter */
	uint64_t sends, receives; /* most outstanding */
	uint64_t addresses;       /* in its address vector, if more than two */
	bool has_events;          /* it needs an event queue though it has no connection */
};

/* Opens the endpoint and joins it to the peer's, which is being opened at the same time. */
int endpoint_open(struct endpoint *ep, const struct endpoint_plan *plan);

/* Its two halves, for endpoints that need no connection. Joining keeps in step even if it fails. */
int endpoint_open_unjoined(struct endpoint *ep, const struct endpoint_plan *plan,
			   struct name *name);
int endpoint_join(struct endpoint *ep, const struct name *ours, bool is_client);

/* Puts a name in the address vector. */
int endpoint_insert(struct endpoint *ep, const struct name *name, fi_addr_t *address);

/*
 * Follows the variables in force, and lets this many operations be outstanding, up to those of the
 * plan. A number can change only while none of its operations is outstanding.
 */
void endpoint_tune(struct endpoint *ep, uint64_t sends, uint64_t receives);

/* The largest transfer of this operation; 0 for an atomic that the provider lacks. */
size_t endpoint_size_limit(const struct endpoint *ep, uint64_t op);

/*
 * Removes the shm provider's file. Once the peer has mapped it, that is harmless, and then not
 * even SIGKILL leaves anything in /dev/shm. May be called from another thread.
 */
void endpoint_unlink(const struct endpoint *ep);

/* Ends all transfers; regions can then be closed, and after them the rest. */
void endpoint_stop(struct endpoint *ep);
void endpoint_close(struct endpoint *ep);

enum fi_datatype atomic_datatype(const struct config *cfg);

/* Between endpoint.c and connect.c. */
int endpoint_create(struct endpoint *ep, const struct endpoint_plan *plan);
