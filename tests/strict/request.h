/* The one description that every data call is turned into. */
#pragma once

#include <stdbool.h>
#include <sys/uio.h>

#include <rdma/fi_atomic.h>
#include <rdma/fi_rma.h>

#pragma GCC visibility push(hidden)

#define MAX_SEGMENTS 4

enum action {
	DO_SEND,
	DO_RECV,
	DO_WRITE,
	DO_READ,
	DO_ATOMIC,
	DO_FETCH,
	DO_COMPARE
};

enum trait {
	TAGGED = 1 << 0,
	INJECTS = 1 << 1,   /* an fi_inject call: no context, no entry on success */
	WITH_DATA = 1 << 2, /* carries remote CQ data */
	OWN_FLAGS = 1 << 3, /* its flags replace the endpoint's op_flags */
};

#define CALLS(X)                                                                                   \
	X(SEND, "fi_send", SEND, 0)                                                                \
	X(SENDV, "fi_sendv", SEND, 0)                                                              \
	X(SENDMSG, "fi_sendmsg", SEND, OWN_FLAGS)                                                  \
	X(SENDDATA, "fi_senddata", SEND, WITH_DATA)                                                \
	X(INJECT, "fi_inject", SEND, INJECTS)                                                      \
	X(INJECTDATA, "fi_injectdata", SEND, INJECTS | WITH_DATA)                                  \
	X(RECV, "fi_recv", RECV, 0)                                                                \
	X(RECVV, "fi_recvv", RECV, 0)                                                              \
	X(RECVMSG, "fi_recvmsg", RECV, OWN_FLAGS)                                                  \
	X(TSEND, "fi_tsend", SEND, TAGGED)                                                         \
	X(TSENDV, "fi_tsendv", SEND, TAGGED)                                                       \
	X(TSENDMSG, "fi_tsendmsg", SEND, TAGGED | OWN_FLAGS)                                       \
	X(TSENDDATA, "fi_tsenddata", SEND, TAGGED | WITH_DATA)                                     \
	X(TINJECT, "fi_tinject", SEND, TAGGED | INJECTS)                                           \
	X(TINJECTDATA, "fi_tinjectdata", SEND, TAGGED | INJECTS | WITH_DATA)                       \
	X(TRECV, "fi_trecv", RECV, TAGGED)                                                         \
	X(TRECVV, "fi_trecvv", RECV, TAGGED)                                                       \
	X(TRECVMSG, "fi_trecvmsg", RECV, TAGGED | OWN_FLAGS)                                       \
	X(WRITE, "fi_write", WRITE, 0)                                                             \
	X(WRITEV, "fi_writev", WRITE, 0)                                                           \
	X(WRITEMSG, "fi_writemsg", WRITE, OWN_FLAGS)                                               \
	X(WRITEDATA, "fi_writedata", WRITE, WITH_DATA)                                             \
	X(INJECT_WRITE, "fi_inject_write", WRITE, INJECTS)                                         \
	X(INJECT_WRITEDATA, "fi_inject_writedata", WRITE, INJECTS | WITH_DATA)                     \
	X(READ, "fi_read", READ, 0)                                                                \
	X(READV, "fi_readv", READ, 0)                                                              \
	X(READMSG, "fi_readmsg", READ, OWN_FLAGS)                                                  \
	X(ATOMIC, "fi_atomic", ATOMIC, 0)                                                          \
	X(ATOMICV, "fi_atomicv", ATOMIC, 0)                                                        \
	X(ATOMICMSG, "fi_atomicmsg", ATOMIC, OWN_FLAGS)                                            \
	X(INJECT_ATOMIC, "fi_inject_atomic", ATOMIC, INJECTS)                                      \
	X(FETCH_ATOMIC, "fi_fetch_atomic", FETCH, 0)                                               \
	X(FETCH_ATOMICV, "fi_fetch_atomicv", FETCH, 0)                                             \
	X(FETCH_ATOMICMSG, "fi_fetch_atomicmsg", FETCH, OWN_FLAGS)                                 \
	X(COMPARE_ATOMIC, "fi_compare_atomic", COMPARE, 0)                                         \
	X(COMPARE_ATOMICV, "fi_compare_atomicv", COMPARE, 0)                                       \
	X(COMPARE_ATOMICMSG, "fi_compare_atomicmsg", COMPARE, OWN_FLAGS)

#define CALL_ENUMERATOR(id, name, action, traits) CALL_##id,
enum call {
	CALLS(CALL_ENUMERATOR) CALL_COUNT
};

struct call_kind {
	const char *name;
	enum action action;
	unsigned traits;
};

extern const struct call_kind call_kinds[CALL_COUNT];

struct buffer {
	void *base;
	size_t len; /* bytes, for atomics too */
	void *desc;
};

struct segments {
	struct buffer at[MAX_SEGMENTS];
	size_t count;
};

struct targets {
	struct fi_rma_iov at[MAX_SEGMENTS];
	size_t count;
};

struct request {
	enum call call;
	struct buffer local, compare, result;
	/* Empty, or the local segments. `local` then has their total length and first address. */
	struct segments several;
	fi_addr_t peer;
	uint64_t addr, key; /* a call's one target, which post() moves into `targets` */
	struct targets targets;
	uint64_t tag, ignore;
	uint64_t data, flags;
	enum fi_datatype datatype;
	enum fi_op atomic_op;
	void *context;
};

static inline const char *name_of(const struct request *request)
{
	return call_kinds[request->call].name;
}

static inline enum action action_of(const struct request *request)
{
	return call_kinds[request->call].action;
}

static inline bool has_trait(const struct request *request, enum trait trait)
{
	return call_kinds[request->call].traits & trait;
}

static inline bool is_message(const struct request *request)
{
	return action_of(request) == DO_SEND || action_of(request) == DO_RECV;
}

static inline bool is_atomic(const struct request *request)
{
	return action_of(request) >= DO_ATOMIC;
}

static inline struct buffer buffer_at(const void *base, size_t len, void *desc)
{
	return (struct buffer){ (void *)base, len, desc };
}

/* request.c */
void require_one_segment(enum call call, size_t count);
void require_same_length(enum call call, size_t local, size_t remote);
struct buffer buffer_from_iov(enum call call, const struct iovec *iov, void **desc, size_t count);
size_t datatype_size(enum fi_datatype datatype);
uint64_t completion_flags(const struct request *request);

/* segments.c */
struct segments segments_of(const struct request *request);
struct targets targets_of(const struct request *request);
size_t segments_length(const struct segments *segments);
void segments_gather(char *to, const struct segments *from);
void segments_scatter(const struct segments *to, const char *from);

/* post.c */
ssize_t post(struct fid_ep *fid, struct request request);

#pragma GCC visibility pop
