/* A flow is a run of like operations that cycle through slots: all that a posting loop needs. */
#pragma once

#include "fabric/bank.h"

enum verb {
	VERB_WRITE,
	VERB_WRITEDATA,
	VERB_READ,
	VERB_SEND,
	VERB_TAGGED_SEND,
	VERB_ATOMIC,
	VERB_FETCH_ATOMIC,
	VERB_COMPARE_ATOMIC,
	VERB_RECEIVE,
	VERB_TAGGED_RECEIVE,
};

struct scatter;

struct flow {
	/* A loop made for one libfabric call. Posts up to `count`, as room allows. */
	int (*post)(struct flow *flow, uint64_t count);
	/* The same for exactly one, waiting for room if need be. */
	int (*post_one)(struct flow *flow);
	struct endpoint *ep;
	uint64_t next; /* the number of the next transfer */

	char *local;
	size_t length, offset, stride, span;
	void *descriptor;
	uint64_t address, key;
	uint64_t flags, tag;
	enum fi_datatype datatype;
	size_t elements;
	enum verb verb;
	uint64_t per_operation; /* most transfers in one */
	bool injects;
	struct scatter *scatter;
	const char *call; /* its name */
};

struct flow_plan {
	enum verb verb;
	const struct slots *slots;
	const struct region *local;
	const struct remote_region *remote; /* NULL for messages */
	uint64_t flags; /* any need the fi_*msg form; FI_MORE is left off the last of a burst */
	bool no_inject;
	bool no_defaults; /* the endpoint's op_flags are not for this flow */
};

/* Picks the cheapest call that does the job. The first transfer is number 0. */
void flow_init(struct flow *flow, struct endpoint *ep, const struct flow_plan *plan);

/* Aims the flow at another region of the peer's. */
void flow_retarget(struct flow *flow, const struct remote_region *remote);

/* Posts what fits now, up to `count`, and advances `next`. */
static inline int flow_post(struct flow *flow, uint64_t count)
{
	return flow->post(flow, count);
}

static inline int flow_post_one(struct flow *flow)
{
	return flow->post_one(flow);
}

/* For loops that post: takes a code other than 0, which is a failure unless it means "later". */
int flow_turned_down(struct flow *flow, ssize_t code);

/* The remote CQ data of a transfer: its number, disguised so that high bits are in use too. */
static inline uint64_t cq_data_of(const struct endpoint *ep, uint64_t transfer)
{
	return (transfer ^ UINT64_C(0x5a69c3f0a5000000)) & ep->cq_data_mask;
}
