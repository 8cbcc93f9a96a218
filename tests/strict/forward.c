/* Hands an operation to the real provider, always through the call that takes flags. */
#include "strict.h"

static ssize_t forward_message(struct fid_ep *real, struct op *op, uint64_t flags)
{
	const struct request *request = &op->request;
	struct iovec iov = { request->local.base, request->local.len };
	bool sends = action_of(request) == DO_SEND;
	void *desc = NULL;

	if (has_trait(request, TAGGED)) {
		struct fi_msg_tagged msg = { &iov,         &desc,           1,  request->peer,
					     request->tag, request->ignore, op, request->data };

		return sends ? fi_tsendmsg(real, &msg, flags) : fi_trecvmsg(real, &msg, flags);
	}
	struct fi_msg msg = { &iov, &desc, 1, request->peer, op, request->data };

	return sends ? fi_sendmsg(real, &msg, flags) : fi_recvmsg(real, &msg, flags);
}

static ssize_t forward_rma(struct fid_ep *real, struct op *op, uint64_t flags)
{
	const struct request *request = &op->request;
	struct segments local = segments_of(request);
	struct targets remote = targets_of(request);
	struct iovec iov[MAX_SEGMENTS];
	void *desc[MAX_SEGMENTS] = { NULL };
	struct fi_msg_rma msg = { iov,       desc,         local.count, request->peer,
				  remote.at, remote.count, op,          request->data };

	for (size_t i = 0; i < local.count; i++)
		iov[i] = (struct iovec){ local.at[i].base, local.at[i].len };
	return action_of(request) == DO_WRITE ? fi_writemsg(real, &msg, flags)
					      : fi_readmsg(real, &msg, flags);
}

static ssize_t forward_atomic(struct fid_ep *real, struct op *op, uint64_t flags)
{
	const struct request *request = &op->request;
	size_t count = request->local.len / datatype_size(request->datatype);
	struct fi_ioc operand = { request->local.base, count };
	struct fi_ioc compare = { request->compare.base, count };
	struct fi_ioc result = { request->result.base, count };
	struct fi_rma_ioc target = { request->targets.at[0].addr, count,
				     request->targets.at[0].key };
	void *desc = NULL;
	struct fi_msg_atomic msg = { &operand,
				     &desc,
				     1,
				     request->peer,
				     &target,
				     1,
				     request->datatype,
				     request->atomic_op,
				     op,
				     request->data };

	if (action_of(request) == DO_ATOMIC)
		return fi_atomicmsg(real, &msg, flags);
	if (action_of(request) == DO_FETCH)
		return fi_fetch_atomicmsg(real, &msg, &result, &desc, 1, flags);
	return fi_compare_atomicmsg(real, &msg, &compare, &desc, 1, &result, &desc, 1, flags);
}

ssize_t forward(struct op *op)
{
	struct fid_ep *real = op->ep->object.real.ep;
	uint64_t flags =
		FI_COMPLETION | (op->request.flags & (FI_REMOTE_CQ_DATA | COMPLETION_LEVELS));
	ssize_t ret;

	if (is_message(&op->request))
		ret = forward_message(real, op, flags);
	else if (is_atomic(&op->request))
		ret = forward_atomic(real, op, flags);
	else
		ret = forward_rma(real, op, flags);
	if (!ret)
		op->with_provider = true;
	return ret;
}
