#include "fabric/flow.h"

#include "base/arith.h"
#include "fabric/completion.h"

#define TAG 0x7a6

#define ALWAYS_INLINE static inline __attribute__((always_inline))

enum form {
	FORM_PLAIN,
	FORM_INJECT,
	FORM_FLAGGED,
	FORM_COUNT
};

ALWAYS_INLINE bool is_receive(enum verb verb)
{
	return verb == VERB_RECEIVE || verb == VERB_TAGGED_RECEIVE;
}

ALWAYS_INLINE struct pool *pool_of(const struct flow *f, enum verb verb)
{
	return is_receive(verb) ? &f->ep->receives : &f->ep->sends;
}

ALWAYS_INLINE ssize_t post_plain(const struct flow *f, enum verb verb, size_t offset,
				 uint64_t transfer, void *context)
{
	const struct endpoint *ep = f->ep;
	char *local = f->local + offset;

	switch (verb) {
	case VERB_WRITE:
		return fi_write(ep->ep, local, f->length, f->descriptor, ep->peer,
				f->address + offset, f->key, context);
	case VERB_WRITEDATA:
		return fi_writedata(ep->ep, local, f->length, f->descriptor,
				    cq_data_of(ep, transfer), ep->peer, f->address + offset, f->key,
				    context);
	case VERB_READ:
		return fi_read(ep->ep, local, f->length, f->descriptor, ep->peer,
			       f->address + offset, f->key, context);
	case VERB_SEND:
		return fi_send(ep->ep, local, f->length, f->descriptor, ep->peer, context);
	case VERB_TAGGED_SEND:
		return fi_tsend(ep->ep, local, f->length, f->descriptor, ep->peer, f->tag, context);
	case VERB_ATOMIC:
		return fi_atomic(ep->ep, local, f->elements, f->descriptor, ep->peer,
				 f->address + offset, f->key, f->datatype, FI_SUM, context);
	case VERB_FETCH_ATOMIC:
		return fi_fetch_atomic(ep->ep, local, f->elements, f->descriptor,
				       local + PLANE_RESULT * f->span, f->descriptor, ep->peer,
				       f->address + offset, f->key, f->datatype, FI_SUM, context);
	case VERB_COMPARE_ATOMIC:
		return fi_compare_atomic(
			ep->ep, local, f->elements, f->descriptor, local + PLANE_COMPARE * f->span,
			f->descriptor, local + PLANE_RESULT * f->span, f->descriptor, ep->peer,
			f->address + offset, f->key, f->datatype, FI_CSWAP, context);
	case VERB_RECEIVE:
		return fi_recv(ep->receiver, local, f->length, f->descriptor, FI_ADDR_UNSPEC,
			       context);
	default:
		return fi_trecv(ep->receiver, local, f->length, f->descriptor, FI_ADDR_UNSPEC,
				f->tag, 0, context);
	}
}

ALWAYS_INLINE ssize_t post_inject(const struct flow *f, enum verb verb, size_t offset,
				  uint64_t transfer)
{
	const struct endpoint *ep = f->ep;
	const char *local = f->local + offset;

	switch (verb) {
	case VERB_WRITE:
		return fi_inject_write(ep->ep, local, f->length, ep->peer, f->address + offset,
				       f->key);
	case VERB_WRITEDATA:
		return fi_inject_writedata(ep->ep, local, f->length, cq_data_of(ep, transfer),
					   ep->peer, f->address + offset, f->key);
	case VERB_ATOMIC:
		return fi_inject_atomic(ep->ep, local, f->elements, ep->peer, f->address + offset,
					f->key, f->datatype, FI_SUM);
	case VERB_SEND:
		return fi_inject(ep->ep, local, f->length, ep->peer);
	default:
		return fi_tinject(ep->ep, local, f->length, ep->peer, f->tag);
	}
}

static ssize_t post_flagged_atomic(const struct flow *f, size_t offset, struct operation *op,
				   void *context, uint64_t flags)
{
	struct fi_ioc *planes = op->atomic.planes;
	const struct fi_msg_atomic atomic = { planes,
					      &op->descriptor,
					      1,
					      f->ep->peer,
					      &op->atomic.remote,
					      1,
					      f->datatype,
					      f->verb == VERB_COMPARE_ATOMIC ? FI_CSWAP : FI_SUM,
					      context,
					      0 };

	for (size_t plane = 0; plane < PLANE_COUNT; plane++)
		planes[plane] = (struct fi_ioc){ f->local + offset + plane * f->span, f->elements };
	op->atomic.remote = (struct fi_rma_ioc){ f->address + offset, f->elements, f->key };
	op->descriptor = f->descriptor;
	if (f->verb == VERB_ATOMIC)
		return fi_atomicmsg(f->ep->ep, &atomic, flags);
	if (f->verb == VERB_FETCH_ATOMIC)
		return fi_fetch_atomicmsg(f->ep->ep, &atomic, &planes[PLANE_RESULT],
					  &op->descriptor, 1, flags);
	return fi_compare_atomicmsg(f->ep->ep, &atomic, &planes[PLANE_COMPARE], &op->descriptor, 1,
				    &planes[PLANE_RESULT], &op->descriptor, 1, flags);
}

ALWAYS_INLINE ssize_t post_flagged(const struct flow *f, enum verb verb, size_t offset,
				   uint64_t transfer, struct operation *op, void *context,
				   uint64_t flags)
{
	const struct endpoint *ep = f->ep;

	if (verb >= VERB_ATOMIC)
		return post_flagged_atomic(f, offset, op, context, flags);
	op->local = (struct iovec){ f->local + offset, f->length };
	op->remote = (struct fi_rma_iov){ f->address + offset, f->length, f->key };
	op->descriptor = f->descriptor;

	const struct fi_msg_rma rma = { &op->local,  &op->descriptor,
					1,           ep->peer,
					&op->remote, 1,
					context,     cq_data_of(ep, transfer) };
	const struct fi_msg plain = { &op->local, &op->descriptor, 1, ep->peer, context, 0 };
	const struct fi_msg_tagged tagged = { &op->local, &op->descriptor, 1, ep->peer, f->tag,
					      0,          context,         0 };

	switch (verb) {
	case VERB_WRITE:
		return fi_writemsg(ep->ep, &rma, flags);
	case VERB_WRITEDATA:
		return fi_writemsg(ep->ep, &rma, flags | FI_REMOTE_CQ_DATA);
	case VERB_READ:
		return fi_readmsg(ep->ep, &rma, flags);
	case VERB_SEND:
		return fi_sendmsg(ep->ep, &plain, flags);
	default:
		return fi_tsendmsg(ep->ep, &tagged, flags);
	}
}

ALWAYS_INLINE ssize_t post_at(struct flow *f, enum verb verb, enum form form, size_t offset,
			      uint64_t transfer, struct operation *op, bool is_last)
{
	if (form == FORM_INJECT)
		return post_inject(f, verb, offset, transfer);

	void *context = pool_context(pool_of(f, verb), op);

	if (is_receive(verb))
		op->local.iov_base = f->local + offset;
	if (form == FORM_PLAIN)
		return post_plain(f, verb, offset, transfer, context);
	return post_flagged(f, verb, offset, transfer, op, context,
			    is_last ? f->flags & ~FI_MORE : f->flags);
}

ALWAYS_INLINE size_t next_offset(const struct flow *f, size_t offset)
{
	return offset + f->stride == f->span ? 0 : offset + f->stride;
}

int flow_turned_down(struct flow *flow, ssize_t code)
{
	flow->ep->congested = true;
	return code == -FI_EAGAIN ? 0 : endpoint_failed(flow->ep, code, flow->call);
}

/* `verb` and `form` are constants at each use, so each use compiles to a loop around one call. */
ALWAYS_INLINE int post_burst(struct flow *f, uint64_t count, enum verb verb, enum form form)
{
	struct pool *pool = pool_of(f, verb);
	/* An inject has no completion entry, but a counter counts it. */
	bool takes_place = form != FORM_INJECT || pool->counter;
	uint64_t transfer = f->next;
	uint64_t end = transfer + (takes_place ? min_u64(count, pool->available) : count);
	struct operation **top = pool->free + pool->available;
	size_t offset = f->offset;
	ssize_t code = 0;

	for (; transfer < end; transfer++, offset = next_offset(f, offset)) {
		code = post_at(f, verb, form, offset, transfer, form == FORM_INJECT ? NULL : *--top,
			       transfer + 1 == end);
		if (__builtin_expect(code, 0))
			break;
	}
	if (takes_place)
		pool->available -= transfer - f->next;
	f->next = transfer;
	f->offset = offset;
	return code ? flow_turned_down(f, code) : 0;
}

/* Keeps the provider going until one more is posted. */
__attribute__((noinline)) static int retry(struct flow *flow, ssize_t code)
{
	if (code)
		TRY(flow_turned_down(flow, code));
	for (uint64_t before = flow->next; flow->next == before;) {
		TRY(endpoint_wait(flow->ep, is_receive(flow->verb) ? AWAIT_ANY : AWAIT_SENDS,
				  "the provider to take an operation"));
		TRY(flow_post(flow, 1));
	}
	return 0;
}

/* In ping-pong, every instruction before the call adds to the latency. */
ALWAYS_INLINE int post_single(struct flow *f, enum verb verb, enum form form)
{
	bool takes_place = form != FORM_INJECT;
	struct pool *pool = pool_of(f, verb);

	if (takes_place && !pool->available)
		return retry(f, 0);

	ssize_t code = post_at(f, verb, form, f->offset, f->next,
			       takes_place ? pool->free[pool->available - 1] : NULL, true);

	if (__builtin_expect(code, 0))
		return retry(f, code);
	if (takes_place)
		pool_of(f, verb)->available--;
	f->next++;
	if (f->stride != f->span)
		f->offset = next_offset(f, f->offset);
	return 0;
}

/* An inject that a counter will count needs a place in the pool, which only the burst takes. */
static int post_single_counted(struct flow *f)
{
	uint64_t before = f->next;

	TRY(flow_post(f, 1));
	return f->next == before ? retry(f, 0) : 0;
}

/* clang-format off */
#define CALLS(X) \
	X(WRITE, PLAIN, "fi_write") \
	X(WRITE, INJECT, "fi_inject_write") \
	X(WRITE, FLAGGED, "fi_writemsg") \
	X(WRITEDATA, PLAIN, "fi_writedata") \
	X(WRITEDATA, INJECT, "fi_inject_writedata") \
	X(WRITEDATA, FLAGGED, "fi_writemsg") \
	X(READ, PLAIN, "fi_read") \
	X(READ, FLAGGED, "fi_readmsg") \
	X(SEND, PLAIN, "fi_send") \
	X(SEND, INJECT, "fi_inject") \
	X(SEND, FLAGGED, "fi_sendmsg") \
	X(TAGGED_SEND, PLAIN, "fi_tsend") \
	X(TAGGED_SEND, INJECT, "fi_tinject") \
	X(TAGGED_SEND, FLAGGED, "fi_tsendmsg") \
	X(ATOMIC, PLAIN, "fi_atomic") \
	X(ATOMIC, INJECT, "fi_inject_atomic") \
	X(ATOMIC, FLAGGED, "fi_atomicmsg") \
	X(FETCH_ATOMIC, PLAIN, "fi_fetch_atomic") \
	X(FETCH_ATOMIC, FLAGGED, "fi_fetch_atomicmsg") \
	X(COMPARE_ATOMIC, PLAIN, "fi_compare_atomic") \
	X(COMPARE_ATOMIC, FLAGGED, "fi_compare_atomicmsg") \
	X(RECEIVE, PLAIN, "fi_recv") \
	X(TAGGED_RECEIVE, PLAIN, "fi_trecv")

#define DEFINE_LOOP(verb, form, name) \
	static int burst_##verb##_##form(struct flow *flow, uint64_t count) \
	{ \
		return post_burst(flow, count, VERB_##verb, FORM_##form); \
	} \
	static int single_##verb##_##form(struct flow *flow) \
	{ \
		return post_single(flow, VERB_##verb, FORM_##form); \
	}
#define LIST_LOOP(verb, form, name) \
	[VERB_##verb][FORM_##form] = { burst_##verb##_##form, single_##verb##_##form, name },

CALLS(DEFINE_LOOP)

static const struct loop {
	int (*post)(struct flow *flow, uint64_t count);
	int (*post_one)(struct flow *flow);
	const char *call;
} loops[][FORM_COUNT] = { CALLS(LIST_LOOP) };
/* clang-format on */

void flow_init(struct flow *flow, struct endpoint *ep, const struct flow_plan *plan)
{
	const struct slots *slots = plan->slots;
	size_t prefix = plan->remote             ? 0
			: is_receive(plan->verb) ? ep->receive_prefix
						 : ep->send_prefix;
	size_t length = prefix + slots->size;
	bool injects = !plan->flags && !plan->no_inject && loops[plan->verb][FORM_INJECT].post &&
		       ep->inject_limit && length <= ep->inject_limit &&
		       !buffer_is_direct(&plan->local->buffer);
	const struct loop *loop =
		&loops[plan->verb][injects                            ? FORM_INJECT
				   : plan->flags || plan->no_defaults ? FORM_FLAGGED
								      : FORM_PLAIN];

	*flow = (struct flow){
		.post = loop->post,
		.post_one = injects && ep->sends.counter ? post_single_counted : loop->post_one,
		.call = loop->call,
		.ep = ep,
		.verb = plan->verb,
		.per_operation = 1,
		.tag = TAG,
		.injects = injects,
		.local = plan->local->buffer.wire + slots->headroom - prefix,
		.length = length,
		.stride = slots->stride,
		.span = slots->stride * slots->count,
		.descriptor = plan->local->descriptor,
		.datatype = atomic_datatype(ep->cfg),
		.elements = slots->size / datatype_size(ep->cfg->datatype),
		/* Without this flag, some providers' fi_*msg calls complete silently. */
		.flags = plan->flags | (ep->sends.counter ? 0 : FI_COMPLETION),
	};
	if (plan->remote)
		flow_retarget(flow, plan->remote);
}

void flow_retarget(struct flow *flow, const struct remote_region *remote)
{
	flow->address = remote->address;
	flow->key = remote->key;
}
