/* The one description that every data call is turned into. */
#pragma once

#include <stdbool.h>
#include <sys/uio.h>

#include <rdma/fi_atomic.h>
#include <rdma/fi_rma.h>

#pragma GCC visibility push(hidden)

#define MAX_SEGMENTS 4
/* The last of a real receive's segments catches what the program's have no room for. */
#define MAX_RECEIVE_SEGMENTS (MAX_SEGMENTS - 1)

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

/* Here and in `targets`, the count is the program's until check_counts() has seen it. */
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
	struct segments local, compare, result;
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

/* A peek or a discard only asks about a message. */
static inline bool ignores_buffers(const struct request *request)
{
	return request->flags & (FI_PEEK | FI_DISCARD);
}

static inline bool has_operand(const struct request *request)
{
	return !is_atomic(request) || request->atomic_op != FI_ATOMIC_READ;
}

static inline size_t smaller(size_t a, size_t b)
{
	return a < b ? a : b;
}

/* request.c */
size_t datatype_size(enum fi_datatype datatype);
uint64_t completion_flags(const struct request *request);

/* segments.c */
struct segments one_segment(const void *base, size_t len, void *desc);
struct segments from_iov(const struct iovec *iov, void **desc, size_t count);
struct segments segments_cut(const struct segments *segments, size_t len);
struct targets targets_of(const struct request *request);
size_t segments_length(const struct segments *segments);
void segments_gather(char *to, const struct segments *from);
void segments_scatter(const struct segments *to, const char *from);

/* post.c */
ssize_t post(struct fid_ep *fid, struct request request);
#define POST(ep, id, ...) post(ep, (struct request){ .call = CALL_##id, __VA_ARGS__ })

#pragma GCC visibility pop
