/* The rules that a data call must obey. Keys, regions and devices have their own files. */
#include <inttypes.h>

#include "strict.h"

#define COVERED_FLAGS                                                                              \
	(FI_COMPLETION | FI_INJECT | FI_MORE | FI_FENCE | FI_REMOTE_CQ_DATA | COMPLETION_LEVELS)
#define CONTEXT_SCRIBBLE 0xc7

static void check_count(const struct request *request, size_t count, const char *name, size_t limit)
{
	if (count > limit)
		violation("%s: %zu segments exceed %s %zu", name_of(request), count, name, limit);
}

/* Comes before anything else reads the segments. */
void check_counts(const struct endpoint *ep, const struct request *request)
{
	size_t limit = side_of(ep, request)->iov_limit;

	if (action_of(request) != DO_RECV && ep->object.as.fid.fclass != FI_CLASS_EP)
		violation("%s: a shared receive context cannot transmit", name_of(request));
	check_count(request, request->local.count, "iov_limit",
		    request->flags & FI_MULTI_RECV ? 1 : limit);
	check_count(request, request->compare.count, "iov_limit", limit);
	check_count(request, request->result.count, "iov_limit", limit);
	check_count(request, request->targets.count, "rma_iov_limit", ep->rma_iov_limit);
}

static void check_lengths(const struct request *request)
{
	size_t local = segments_length(&request->local);
	size_t remote = 0;

	if (request->local.count && request->local.at[0].len < prefix_size(request))
		violation("%s: %zu bytes leave no room for the prefix of %d", name_of(request),
			  request->local.at[0].len, PREFIX_SIZE);
	for (size_t i = 0; i < request->targets.count; i++)
		remote += request->targets.at[i].len;
	if (!is_message(request) && local != remote)
		violation("%s: %zu local bytes but %zu remote ones", name_of(request), local,
			  remote);
}

static uint64_t covered_flags(const struct request *request)
{
	if (request->call == CALL_TRECVMSG)
		return COVERED_FLAGS | MATCH_FLAGS;
	if (action_of(request) == DO_RECV && !has_trait(request, TAGGED) && can_multi_recv())
		return COVERED_FLAGS | FI_MULTI_RECV;
	return COVERED_FLAGS;
}

static void check_flags(const struct endpoint *ep, const struct request *request)
{
	const char *call = name_of(request);
	uint64_t flags = request->flags;
	uint64_t uncovered = flags & ~covered_flags(request);
	size_t len = segments_length(&request->local) - prefix_size(request);

	if (uncovered)
		violation("%s: flags %#" PRIx64 " are not covered", call, uncovered);
	if (action_of(request) == DO_RECV)
		return;
	if ((flags & FI_DELIVERY_COMPLETE) && withholds(WITHHOLD_DELIVERY))
		violation("%s: FI_DELIVERY_COMPLETE is not supported", call);
	if ((flags & FI_FENCE) && !ep->can_fence)
		violation("%s: FI_FENCE without that capability", call);
	if ((flags & FI_REMOTE_CQ_DATA) && !ep->cq_data_size)
		violation("%s: remote CQ data, but cq_data_size is 0", call);
	if ((flags & FI_INJECT) && len > ep->inject_size)
		violation("%s: %zu bytes exceed inject_size %zu", call, len, ep->inject_size);
}

static void check_local(struct endpoint *ep, const char *call, const struct segments *segments,
			uint64_t access, bool injected)
{
	for (const struct buffer *at = segments->at; at < segments->at + segments->count; at++)
		if (at->len && (device_check_use(call, at, injected) ||
				(demands(DEMAND_MR_LOCAL) && !injected)))
			region_check_local(ep, call, at, access);
}

static void check_buffers(struct endpoint *ep, const struct request *request)
{
	const char *call = name_of(request);
	uint64_t access = completion_flags(request) & (FI_SEND | FI_RECV | FI_WRITE | FI_READ);
	bool injected = request->flags & FI_INJECT;

	if (has_operand(request))
		check_local(ep, call, &request->local, is_atomic(request) ? FI_WRITE : access,
			    injected);
	check_local(ep, call, &request->compare, FI_WRITE, injected);
	check_local(ep, call, &request->result, FI_READ, false);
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

	check_lengths(request);
	check_flags(ep, request);
	check_buffers(ep, request);
	if ((reports && demands(DEMAND_CONTEXT2)) || (request->flags & FI_CLAIM))
		check_context(ep->domain, request);
	if (reports && cq && !ep->domain->protects_cqs && cq->pending >= cq->size)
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
