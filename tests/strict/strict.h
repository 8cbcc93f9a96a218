/* The types of the strict provider and the functions its files share. See README.md. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <rdma/fabric.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>

#include "bug.h"
#include "list.h"
#include "request.h"
#include "settings.h"

/* A preloaded library would otherwise share these names with the program under test. */
#pragma GCC visibility push(hidden)

#define PREFIX_SIZE 40
#define RAW_KEY_SIZE 16
#define NS_PER_MS 1000000ULL
#define COMPLETION_LEVELS                                                                          \
	(FI_INJECT_COMPLETE | FI_TRANSMIT_COMPLETE | FI_DELIVERY_COMPLETE | FI_COMMIT_COMPLETE |   \
	 FI_MATCH_COMPLETE)
#define MATCH_FLAGS (FI_PEEK | FI_CLAIM | FI_DISCARD)
#define RECEIVE_FLAGS (MATCH_FLAGS | FI_MULTI_RECV)
#define MAX_REGIONS 65536

/* Why a target turns an RMA or atomic down. It is the entry's prov_errno, so above any errno. */
enum refusal {
	ACCEPTED,
	REFUSED_KEY = 0x5000,
	REFUSED_UNMAPPED,
	REFUSED_RANGE,
	REFUSED_ACCESS
};

/* The first member of every wrapper. The program holds `as`, the real provider knows `real`. */
struct object {
	union {
		struct fid fid;
		struct fid_fabric fabric;
		struct fid_domain domain;
		struct fid_eq eq;
		struct fid_pep pep;
		struct fid_ep ep;
		struct fid_cq cq;
		struct fid_cntr cntr;
		struct fid_mr mr;
	} as;
	union {
		struct fid *fid;
		struct fid_fabric *fabric;
		struct fid_domain *domain;
		struct fid_eq *eq;
		struct fid_pep *pep;
		struct fid_ep *ep;
		struct fid_cq *cq;
		struct fid_cntr *cntr;
		struct fid_mr *mr;
	} real;
	struct fi_ops ops;
	struct fabric *fabric;
	struct link in_fabric;
};

struct fabric {
	struct object object;
	pthread_mutex_t lock;
	struct link connectors; /* active and passive endpoints, which events name */
};

/* One lock covers a domain and everything opened from it. */
struct domain {
	struct object object;
	pthread_mutex_t lock;
	struct link endpoints, cqs, regions, mappings;
	struct link ops;             /* oldest first */
	struct link remains;         /* what bugs keep of closed regions */
	struct directory *directory; /* its own, from the first key that it chooses */
	struct link directories;     /* that and its peers' */
	bool has_hmem, protects_cqs;
};

/* The memory of a region. */
struct extent {
	struct iovec span; /* as the program addresses it */
	char *alias;       /* where the host reaches it; NULL for host memory */
};

struct cq {
	struct object object;
	struct domain *domain;
	struct link in_domain;
	struct link ready; /* operations whose entries the program has yet to read */
	size_t size, pending, entry_size;
	bool can_wait;
	atomic_bool signalled;
};

struct counter {
	struct object object;
	struct domain *domain;
	/* Added to the real counter, which sees remote events only. */
	_Atomic uint64_t successes, errors;
	bool can_wait;
};

/* One direction of an endpoint. */
struct side {
	struct cq *cq;
	bool selective;
	uint64_t op_flags;
	size_t iov_limit;
};

struct tally {
	uint64_t calls[CALL_COUNT], signals, more, delivery, fence;
	uint64_t outstanding, max_outstanding, max_segments, buffers;
	void *addresses; /* a tsearch tree */
};

enum counted {
	COUNT_SEND,
	COUNT_RECV,
	COUNT_WRITE,
	COUNT_READ,
	COUNT_KINDS
};

/* An endpoint or a shared receive context. */
struct endpoint {
	struct object object;
	struct domain *domain;
	struct link in_domain;
	struct endpoint *receiver; /* where its receives are posted: itself or a shared context */
	struct side tx, rx;
	struct counter *counters[COUNT_KINDS];
	size_t inject_size, tx_size, cq_data_size, rma_iov_limit;
	bool can_fence, rx_cq_data;
	bool has_real_rx_cq; /* a shared context's may only be borrowed */
	bool closed;         /* its buffers may be gone */

	struct link held;      /* transmits that the real provider has not seen yet */
	struct link displaced; /* messages whose receive went to a writedata */
	size_t held_count, copied_bytes;
	uint64_t sends;

	uint64_t payloads; /* the number that the next payload operation gets */
	uint64_t stalled;  /* one more than the number of the last that a fault stalled */
	char *previous;    /* the last payload, for the stale fault */
	size_t previous_len;
	bool saw_cq_data;
	struct tally tally;
};

enum fate {
	FATE_SENT,
	FATE_DROPPED,
	FATE_HUNG,
	FATE_FAILED,
	FATE_REFUSED
};

/*
 * An operation from its post until both the provider and the program are done with it. Its address
 * is the context that the real provider sees. An entry that answers no post is one too.
 */
struct op {
	struct fi_context2 scratch; /* the real provider's, which may keep a claim here */
	struct request request;     /* what the real provider gets */
	struct domain *domain;
	struct endpoint *ep; /* NULL if it has none, or that has closed */
	struct link in_domain, in_cq, in_endpoint;
	bool with_provider; /* posted to it, or held until it can be */
	bool with_program;  /* the program has yet to learn the outcome */
	bool completed;     /* for a delayed write, before the provider is done */

	bool holds_claim; /* kept for the FI_CLAIM receive, which needs the same context */
	size_t prefix;    /* taken off the request, and added to a received length */
	char *start;      /* the first buffer, as the program addresses it */

	bool reports;     /* success makes a CQ entry */
	bool outstanding; /* counted in the tally */
	bool scribbled, is_payload, can_cancel;
	struct cq *charged; /* the CQ whose size it counts against */
	uint64_t due;       /* when it may be sent on; 0 is as soon as possible */

	char *copy; /* stands in for the program's buffer */
	size_t copy_len;
	struct segments destination; /* where a read into `copy` belongs */
	const struct fault *fault;
	uint64_t fault_arg;
	bool ends_early; /* completes at its post, and is due once the program knows */
	enum fate fate;
	struct arrival *claimant; /* what this receive has been promised to */

	struct fi_cq_tagged_entry entry;
	fi_addr_t source;
	size_t overflow;
	int error, provider_error;
};

/* A row of the table of faults. Every hook is optional. */
struct fault {
	const char *name;
	uint64_t default_arg;
	void (*stall)(uint64_t arg);                /* runs first, without the lock */
	void (*alter)(struct op *op, uint64_t arg); /* changes the request */
	void (*spoil)(struct op *op, uint64_t arg); /* changes op->copy */
	enum fate fate;
	bool needs_previous, sends_twice;
};

/* An offset from below the start has wrapped around to a huge number, and does not fit. */
static inline bool fits(size_t offset, size_t len, size_t room)
{
	return offset <= room && len <= room - offset;
}

static inline size_t prefix_size(const struct request *request)
{
	bool has_room = request->local.count || ignores_buffers(request);

	return demands(DEMAND_MSG_PREFIX) && is_message(request) && has_room ? PREFIX_SIZE : 0;
}

/* Packed messages leave no room for prefixes, and a writedata could not use up part of a buffer. */
static inline bool can_multi_recv(void)
{
	return !demands(DEMAND_MSG_PREFIX) && !demands(DEMAND_RX_CQ_DATA);
}

/*
 * An entry does not say which endpoint a writedata came to. Where CQ data has bits to spare, they
 * carry the target's key, whose region is bound to that endpoint.
 */
static inline bool cq_data_carries_key(void)
{
	return demands(DEMAND_RX_CQ_DATA) && demands(DEMAND_CQ_DATA4) &&
	       demands(DEMAND_MR_ENDPOINT);
}

static inline const struct side *side_of(const struct endpoint *ep, const struct request *request)
{
	return action_of(request) == DO_RECV ? &ep->rx : &ep->tx;
}

/* support.c */
_Noreturn void violation(const char *format, ...) __attribute__((format(printf, 1, 2)));
_Noreturn void fatal(const char *format, ...) __attribute__((format(printf, 1, 2)));
void *allocate(size_t size);
uint64_t now_ns(void);
uint64_t deadline_after(int timeout_ms);
void sleep_ns(uint64_t duration);
bool nap_before(uint64_t deadline);

/* object.c */
void object_init(struct object *object, size_t fclass, void *context, int (*close)(struct fid *));
int object_close(struct fid *fid);
int object_bind(struct fid *fid, struct fid *other, uint64_t flags);
int object_control(struct fid *fid, int command, void *arg);
bool is_wrapper(const struct fid *fid);
struct fid *unwrap(struct fid *fid);

/* info.c */
bool hints_acceptable(const struct fi_info *hints);
struct fi_info *hints_for_provider(const struct fi_info *hints);
struct fi_info *info_for_provider(const struct fi_info *info);
struct fi_info *keep_suitable(struct fi_info *list, const struct fi_info *hints);
void info_for_program(struct fi_info *info, const struct fi_info *hints);

/* fabric.c */
struct fid_fabric *fabric_wrap(struct fid_fabric *real, void *context);

/* options.c */
extern struct fi_ops_ep option_ops;

/* connection.c */
extern struct fi_ops_cm connection_ops;
void connector_add(struct fabric *fabric, struct object *object);
void connector_remove(struct object *object);
int passive_open(struct fid_fabric *fid, struct fi_info *info, struct fid_pep **out, void *context);
int eq_open(struct fid_fabric *fid, struct fi_eq_attr *attr, struct fid_eq **out, void *context);

/* domain.c */
int domain_open(struct fid_fabric *fid, struct fi_info *info, struct fid_domain **out,
		void *context);
void domain_progress(struct domain *domain);

/* region.c */
extern struct fi_ops_mr region_ops;
void region_check_local(struct endpoint *ep, const char *call, const struct buffer *buffer,
			uint64_t access);
void region_check_unbound(struct endpoint *ep);
char *region_stale_alias(struct domain *domain, const struct buffer *buffer);
struct endpoint *region_endpoint(struct domain *domain, uint32_t key);

/* device.c */
int device_locate(const struct domain *domain, const struct fi_mr_attr *attr, uint64_t flags,
		  struct extent *extent);
bool device_check_use(const char *call, const struct buffer *buffer, bool injected);
void device_translate(struct request *request);

/* keys.c */
int key_export(uint64_t key, uint64_t base, struct fi_mr_raw_attr *attr);
int key_map(struct domain *domain, struct fi_mr_map_raw *map);
int key_unmap(struct domain *domain, uint64_t key);
enum refusal key_admit(struct domain *domain, struct fi_rma_iov *target, uint64_t access);
const char *refusal_text(int provider_error);

/* directory.c */
int directory_add(struct domain *domain, uint64_t base, size_t len, uint64_t access, uint64_t *key);
void directory_remove(struct domain *domain, uint64_t key);
enum refusal directory_check(struct domain *domain, const struct fi_rma_iov *target,
			     uint64_t access);
void directory_close_all(struct domain *domain);

/* endpoint.c */
int endpoint_open(struct fid_domain *fid, struct fi_info *info, struct fid_ep **out, void *context);
int shared_receiver_open(struct fid_domain *fid, struct fi_rx_attr *attr, struct fid_ep **out,
			 void *context);
ssize_t endpoint_cancel(struct fid *fid, void *context);

/* calls_*.c */
extern struct fi_ops_msg msg_calls;
extern struct fi_ops_tagged tagged_calls;
extern struct fi_ops_rma rma_calls;
extern struct fi_ops_atomic atomic_calls;

/* rules.c */
void check_counts(const struct endpoint *ep, const struct request *request);
void check_request(struct endpoint *ep, const struct request *request, bool reports);
void context_scribble(struct op *op);
void context_check(const struct op *op);

/* forward.c */
ssize_t forward(struct op *op);

/* hold.c */
ssize_t hold_or_forward(struct op *op);
void hold_or_forward_again(const struct op *op);
void hold_release(struct endpoint *ep);
void hold_flush_sends(struct endpoint *ep);

/* op.c */
struct op *op_new(struct domain *domain, struct endpoint *ep);
struct op *op_resume_claim(struct endpoint *ep, const struct request *request);
void op_use_copy(struct op *op);
void op_extend_copy(struct op *op, size_t extra, int byte);
void op_free(struct op *op);
void op_complete_locally(struct op *op, int error);
void op_provider_done(struct op *op, struct cq *cq);
void op_report_part(struct op *op, struct cq *cq);
void op_program_done(struct op *op);
void op_report(struct op *op, struct cq *cq);
void op_detach(struct op *op);

/* drain.c */
void cq_drain(struct cq *cq);

/* arrival.c */
bool consume_receive(struct cq *cq, const struct fi_cq_tagged_entry *entry, fi_addr_t source,
		     struct endpoint *target);
void receive_done(struct op *op, struct cq *cq);
void take_displaced(struct op *receive);
void discard_displaced(struct endpoint *ep);

/* cq.c */
int cq_open(struct fid_domain *fid, struct fi_cq_attr *attr, struct fid_cq **out, void *context);
bool cq_has_work(struct cq *cq);

/* counter.c */
int counter_open(struct fid_domain *fid, struct fi_cntr_attr *attr, struct fid_cntr **out,
		 void *context);

/* fault.c */
const struct fault *fault_find(const char *name, size_t len);
const struct fault *fault_due(const struct endpoint *ep);
void fault_remember(struct endpoint *ep, const struct segments *payload);

/* tally.c */
void tally_post(struct tally *tally, const struct request *request, bool is_payload,
		const void *payload);
void tally_close(struct tally *tally, bool write_line);

#pragma GCC visibility pop
