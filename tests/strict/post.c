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

/* The manual lets a program leave anything in the buffers that a call does not use. */
static void drop_unused_buffers(struct request *request)
{
	if (ignores_buffers(request) || !has_operand(request))
		request->local = (struct segments){ .count = 0 };
}

static void settle_lengths(struct request *request)
{
	if (!has_operand(request))
		request->local = one_segment(NULL, segments_length(&request->result), NULL);
	struct fi_rma_iov only = { request->addr, segments_length(&request->local), request->key };

	if (!is_message(request) && !has_trait(request, OWN_FLAGS))
		request->targets = (struct targets){ { only }, 1 };
}

static bool is_payload(const struct request *request)
{
	return action_of(request) != DO_RECV &&
	       segments_length(&request->local) >= prefix_size(request) + settings.min_size;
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
	struct buffer *first = request->local.at;

	op->start = first->base;
	op->prefix = prefix_size(request);
	/* First, because from here on the buffers are touched. */
	device_translate(request);
	if (op->prefix && request->local.count) {
		memset(first->base, PREFIX_SCRIBBLE, op->prefix);
		first->base = (char *)first->base + op->prefix;
		first->len -= op->prefix;
	}
	if (demands(DEMAND_CQ_DATA4))
		request->data &= UINT32_MAX;
}

static uint64_t remote_access(const struct request *request)
{
	if (action_of(request) == DO_READ || !has_operand(request))
		return FI_REMOTE_READ;
	return FI_REMOTE_WRITE | (completion_flags(request) & FI_READ ? FI_REMOTE_READ : 0);
}

/* One bad segment fails the whole operation, so the target stays as it was. */
static void admit_targets(struct op *op)
{
	struct request *request = &op->request;

	for (size_t i = 0; i < request->targets.count && !op->provider_error; i++)
		op->provider_error =
			key_admit(op->domain, &request->targets.at[i], remote_access(request));
	if (op->provider_error)
		op->fate = FATE_REFUSED;
	else if (request->targets.count && cq_data_carries_key())
		request->data |= request->targets.at[0].key << 32;
}

/* Providers refuse an atomic without elements, and an RMA without a target. */
static bool has_no_effect(const struct request *request)
{
	if (is_atomic(request))
		return !segments_length(&request->local);
	return !is_message(request) && !request->targets.count &&
	       !(request->flags & FI_REMOTE_CQ_DATA);
}

static void plant(struct op *op)
{
	const struct fault *fault = op->fault;

	op->fate = fault->fate;
	if (fault->alter)
		fault->alter(op, op->fault_arg);
	if (!fault->spoil || !has_operand(&op->request))
		return;
	op_use_copy(op);
	/* A read is spoilt when its data has come. */
	if (action_of(&op->request) != DO_READ)
		fault->spoil(op, op->fault_arg);
}

static ssize_t send_on(struct op *op)
{
	if (op->fate == FATE_SENT && has_no_effect(&op->request))
		op->fate = FATE_DROPPED;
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
	else if (op->fate == FATE_REFUSED)
		op_complete_locally(op, FI_EACCES);
	else if (op->fate == FATE_DROPPED || op->ends_early ||
		 (action_of(request) == DO_WRITE && op->due &&
		  !(request->flags & FI_DELIVERY_COMPLETE)))
		op_complete_locally(op, 0);
	else if (action_of(request) == DO_RECV && !op->with_provider)
		take_displaced(op);
}

static ssize_t post_locked(struct endpoint *ep, struct request *request)
{
	const struct side *side = side_of(ep, request);

	settle_flags(request, side);
	drop_unused_buffers(request);
	check_counts(ep, request);
	settle_lengths(request);
	bool reports = !has_trait(request, INJECTS) &&
		       (!side->selective || (request->flags & FI_COMPLETION));
	const struct fault *fault = is_payload(request) ? fault_due(ep) : NULL;

	stall(ep, fault);
	check_request(ep, request, reports);
	bool resumes = (request->flags & (FI_PEEK | FI_CLAIM)) == FI_CLAIM;
	struct op *op = resumes ? op_resume_claim(ep, request) : op_new(ep->domain, ep);

	op->request = *request;
	op->reports = reports;
	op->is_payload = is_payload(request);
	op->can_cancel = ep->has_real_rx_cq;
	op->fault = fault;
	op->fault_arg = settings.fault_arg;
	translate(op);
	ssize_t ret = bugs_in_post(op);

	admit_targets(op);
	struct segments payload = op->request.local;

	if (op->fault && op->fate == FATE_SENT)
		plant(op);
	if (!ret)
		ret = send_on(op);
	if (ret) {
		if (!resumes)
			op_free(op);
		return ret;
	}
	op->holds_claim = (request->flags & MATCH_FLAGS) == (FI_PEEK | FI_CLAIM);
	if (op->fault && op->fault->sends_twice && action_of(request) == DO_SEND)
		hold_or_forward_again(op);
	account(op, request, &payload);
	complete_early(op);
	return 0;
}

ssize_t post(struct fid_ep *fid, struct request request)
{
	struct endpoint *ep = (struct endpoint *)fid;

	if (is_atomic(&request) && !datatype_size(request.datatype))
		return -FI_EOPNOTSUPP;
	pthread_mutex_lock(&ep->domain->lock);
	ssize_t ret = post_locked(ep, &request);

	pthread_mutex_unlock(&ep->domain->lock);
	return ret;
}
