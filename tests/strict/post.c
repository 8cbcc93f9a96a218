/* The path that every data call takes: check, translate, plant the fault, send on, account. */
#include "strict.h"

#define PREFIX_SCRIBBLE 0x9f

static void settle_flags(struct request *request, const struct side *side)
{
	if (has_trait(request, INJECTS))
		request->flags = FI_INJECT;
	else if (!has_trait(request, OWN_FLAGS))
		request->flags = side->op_flags;
	if (has_trait(request, WITH_DATA))
		request->flags |= FI_REMOTE_CQ_DATA;
	/* These have no data to hand over at the call. */
	if (action_of(request) == DO_RECV || action_of(request) == DO_READ)
		request->flags &= ~FI_INJECT;
}

static void settle_targets(struct request *request)
{
	struct fi_rma_iov only = { request->addr, request->local.len, request->key };

	if (!is_message(request) && !request->targets.count)
		request->targets = (struct targets){ { only }, 1 };
}

static bool is_payload(const struct request *request)
{
	return action_of(request) != DO_RECV &&
	       request->local.len >= prefix_size(request) + settings.min_size;
}

/* Once per operation, however often -FI_EAGAIN makes the program repeat the call. */
static void stall(struct endpoint *ep, const struct fault *fault)
{
	if (!fault || !fault->stall || ep->stalled > ep->payloads)
		return;
	ep->stalled = ep->payloads + 1;
	pthread_mutex_unlock(&ep->domain->lock);
	fault->stall(settings.fault_arg);
	pthread_mutex_lock(&ep->domain->lock);
}

static void translate(struct op *op)
{
	struct request *request = &op->request;
	size_t prefix = prefix_size(request);

	/* First, because from here on the buffers are touched. */
	device_translate(request);
	if (prefix) {
		memset(request->local.base, PREFIX_SCRIBBLE, prefix);
		request->local.base = (char *)request->local.base + prefix;
		request->local.len -= prefix;
	}
	for (size_t i = 0; i < request->targets.count; i++) {
		struct fi_rma_iov *target = &request->targets.at[i];

		target->key = key_for_provider(op->ep->domain, name_of(request), target->key);
	}
	if (is_atomic(request) && request->atomic_op == FI_ATOMIC_READ)
		request->local.base = NULL;
	if (demands(DEMAND_CQ_DATA4))
		request->data &= UINT32_MAX;
}

static void plant(struct op *op)
{
	const struct fault *fault = op->fault;

	op->fate = fault->fate;
	if (fault->alter)
		fault->alter(op, settings.fault_arg);
	if (!fault->spoil || !op->request.local.base)
		return;
	op_use_copy(op);
	/* A read is spoilt when its data has come. */
	if (action_of(&op->request) != DO_READ)
		fault->spoil(op, settings.fault_arg);
}

static ssize_t send_on(struct op *op)
{
	if (op->fate != FATE_SENT)
		return 0;
	if (action_of(&op->request) == DO_RECV)
		return list_empty(&op->ep->displaced) || has_trait(&op->request, TAGGED)
			       ? forward(op)
			       : 0;
	/* The real call is never an inject, so that its completion can be counted. */
	if (op->request.flags & FI_INJECT)
		op_use_copy(op);
	return hold_or_forward(op);
}

static void account(struct op *op, const struct request *posted, const struct segments *payload)
{
	struct endpoint *ep = op->ep;
	struct tally *tally = &ep->tally;

	op->with_program = true;
	context_scribble(op);
	op->charged = op->reports ? side_of(ep, posted)->cq : NULL;
	if (op->charged)
		op->charged->pending++;
	if (action_of(posted) == DO_RECV)
		return;
	tally_post(tally, posted, op->is_payload, payload->at[0].base);
	op->outstanding = !has_trait(posted, INJECTS);
	tally->outstanding += op->outstanding;
	if (tally->outstanding > tally->max_outstanding)
		tally->max_outstanding = tally->outstanding;
	ep->payloads += op->is_payload;
	if (op->is_payload && action_of(posted) != DO_READ)
		fault_remember(ep, payload);
}

/* Some operations complete without the real provider's word. */
static void complete_early(struct op *op)
{
	const struct request *request = &op->request;

	if (op->fate == FATE_FAILED)
		op_complete_locally(op, FI_EIO);
	else if (op->fate == FATE_DROPPED || (action_of(request) == DO_WRITE && op->due &&
					      !(request->flags & FI_DELIVERY_COMPLETE)))
		op_complete_locally(op, 0);
	else if (action_of(request) == DO_RECV && !op->with_provider)
		take_displaced(op);
}

static ssize_t post_locked(struct endpoint *ep, struct request *request)
{
	const struct side *side = side_of(ep, request);

	settle_flags(request, side);
	settle_targets(request);
	bool reports = !has_trait(request, INJECTS) &&
		       (!side->selective || (request->flags & FI_COMPLETION));
	const struct fault *fault = is_payload(request) ? fault_due(ep) : NULL;

	stall(ep, fault);
	check_request(ep, request, reports);
	struct op *op = op_new(ep->domain, ep);

	op->request = *request;
	op->reports = reports;
	op->is_payload = is_payload(request);
	op->can_cancel = ep->has_real_rx_cq;
	op->fault = fault;
	translate(op);
	struct segments payload = segments_of(&op->request);

	if (fault)
		plant(op);
	ssize_t ret = send_on(op);

	if (ret) {
		op_free(op);
		return ret;
	}
	if (fault && fault->sends_twice && action_of(request) == DO_SEND)
		hold_or_forward_again(op);
	account(op, request, &payload);
	complete_early(op);
	return 0;
}

ssize_t post(struct fid_ep *fid, struct request request)
{
	struct endpoint *ep = (struct endpoint *)fid;

	pthread_mutex_lock(&ep->domain->lock);
	ssize_t ret = post_locked(ep, &request);

	pthread_mutex_unlock(&ep->domain->lock);
	return ret;
}
