/* The rules that a data call must obey. Keys, regions and devices have their own files. */
#include <inttypes.h>

#include "strict.h"

#define COVERED_FLAGS                                                                              \
	(FI_COMPLETION | FI_INJECT | FI_MORE | FI_FENCE | FI_REMOTE_CQ_DATA | COMPLETION_LEVELS)
/* Offsets are smaller than this; a position-independent program has no memory below it. */
#define LOWEST_POINTER (1ULL << 32)
#define CONTEXT_SCRIBBLE 0xc7

static void check_flags(const struct endpoint *ep, const struct request *request)
{
	const char *call = name_of(request);
	uint64_t flags = request->flags;

	if (flags & ~COVERED_FLAGS)
		violation("%s: flags %#" PRIx64 " are not covered", call,
			  (uint64_t)(flags & ~COVERED_FLAGS));
	if (action_of(request) == DO_RECV)
		return;
	if (ep->object.as.fid.fclass != FI_CLASS_EP)
		violation("%s: a shared receive context cannot transmit", call);
	if ((flags & FI_DELIVERY_COMPLETE) && withholds(WITHHOLD_DELIVERY))
		violation("%s: FI_DELIVERY_COMPLETE is not supported", call);
	if ((flags & FI_FENCE) && !ep->can_fence)
		violation("%s: FI_FENCE without that capability", call);
	if ((flags & FI_REMOTE_CQ_DATA) && !ep->cq_data_size)
		violation("%s: remote CQ data, but cq_data_size is 0", call);
	if ((flags & FI_INJECT) && request->local.len > ep->inject_size)
		violation("%s: %zu bytes exceed inject_size %zu", call, request->local.len,
			  ep->inject_size);
}

static void check_local(struct endpoint *ep, const char *call, const struct buffer *buffer,
			uint64_t access, bool injected)
{
	if (!buffer->len)
		return;
	if (device_check_use(call, buffer, injected) || (demands(DEMAND_MR_LOCAL) && !injected))
		region_check_local(ep, call, buffer, access);
}

static void check_buffers(struct endpoint *ep, const struct request *request)
{
	const char *call = name_of(request);
	uint64_t access = completion_flags(request) & (FI_SEND | FI_RECV | FI_WRITE | FI_READ);
	bool injected = request->flags & FI_INJECT;
	struct segments local = segments_of(request);

	if (request->local.len < prefix_size(request))
		violation("%s: %zu bytes leave no room for the prefix of %d", call,
			  request->local.len, PREFIX_SIZE);
	if (!is_atomic(request))
		for (size_t i = 0; i < local.count; i++)
			check_local(ep, call, &local.at[i], access, injected);
	else if (request->atomic_op != FI_ATOMIC_READ)
		check_local(ep, call, &request->local, FI_WRITE, injected);
	check_local(ep, call, &request->compare, FI_WRITE, injected);
	check_local(ep, call, &request->result, FI_READ, false);
	for (size_t i = 0; demands(DEMAND_MR_VIRT_ADDR) && i < request->targets.count; i++)
		if (request->targets.at[i].addr < LOWEST_POINTER)
			violation("%s: target %#" PRIx64 " is an offset, not a pointer", call,
				  request->targets.at[i].addr);
}

static void check_context(struct domain *domain, const struct request *request)
{
	uintptr_t context = (uintptr_t)request->context;

	if (!context)
		violation("%s: the context is NULL", name_of(request));
	for (struct link *at = domain->ops.next; at != &domain->ops; at = at->next) {
		const struct op *op = OWNER(at, struct op, in_domain);
		uintptr_t other = (uintptr_t)op->request.context;
		uintptr_t distance = other > context ? other - context : context - other;

		if (op->scribbled && distance < sizeof(struct fi_context2))
			violation("%s: context %p is in use by an outstanding %s", name_of(request),
				  request->context, name_of(&op->request));
	}
}

void check_request(struct endpoint *ep, const struct request *request, bool reports)
{
	const struct cq *cq = side_of(ep, request)->cq;

	check_flags(ep, request);
	check_buffers(ep, request);
	if (reports && demands(DEMAND_CONTEXT2))
		check_context(ep->domain, request);
	if (reports && cq && cq->pending >= cq->size)
		violation("%s: more entries pending than the CQ's size of %zu", name_of(request),
			  cq->size);
}

void context_scribble(struct op *op)
{
	if (!op->reports || !demands(DEMAND_CONTEXT2))
		return;
	memset(op->request.context, CONTEXT_SCRIBBLE, sizeof(struct fi_context2));
	op->scribbled = true;
}

void context_check(const struct op *op)
{
	const unsigned char *bytes = op->request.context;

	for (size_t i = 0; op->scribbled && i < sizeof(struct fi_context2); i++)
		if (bytes[i] != CONTEXT_SCRIBBLE)
			violation("%s: byte %zu of its context changed before the completion",
				  name_of(&op->request), i);
}
