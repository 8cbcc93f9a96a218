/* Hands an operation to the real provider, always through the call that takes flags. */
#include "strict.h"

#define SPILL_SIZE (16 << 20)

/* Never empty: not every provider takes a count of 0. */
static size_t to_iov(struct iovec *iov, const struct segments *segments)
{
	struct segments used = segments_cut(segments, SIZE_MAX);

	iov[0] = (struct iovec){ segments->at[0].base, 0 };
	for (size_t i = 0; i < used.count; i++)
		iov[i] = (struct iovec){ used.at[i].base, used.at[i].len };
	return used.count ? used.count : 1;
}

/* Some providers hang up on a message that is too long, or misreport it, so none is. */
static size_t add_spill(struct iovec *iov, size_t count)
{
	static char spill[SPILL_SIZE];
	size_t last = iov[0].iov_len ? count : 0;

	iov[last] = (struct iovec){ spill, sizeof(spill) };
	return last + 1;
}

static ssize_t forward_message(struct fid_ep *real, struct op *op, uint64_t flags)
{
	const struct request *request = &op->request;
	struct iovec iov[MAX_SEGMENTS];
	void *desc[MAX_SEGMENTS] = { NULL };
	size_t count = to_iov(iov, &request->local);
	bool sends = action_of(request) == DO_SEND;

	if (!sends && !ignores_buffers(request) && !(flags & FI_MULTI_RECV))
		count = add_spill(iov, count);
	if (has_trait(request, TAGGED)) {
		struct fi_msg_tagged msg = { iov,          desc,
					     count,        request->peer,
					     request->tag, request->ignore,
					     op,           request->data };

		return sends ? fi_tsendmsg(real, &msg, flags) : fi_trecvmsg(real, &msg, flags);
	}
	struct fi_msg msg = { iov, desc, count, request->peer, op, request->data };

	return sends ? fi_sendmsg(real, &msg, flags) : fi_recvmsg(real, &msg, flags);
}

static ssize_t forward_rma(struct fid_ep *real, struct op *op, uint64_t flags)
{
	const struct request *request = &op->request;
	struct targets remote = targets_of(request);
	struct iovec iov[MAX_SEGMENTS];
	void *desc[MAX_SEGMENTS] = { NULL };
	size_t count = to_iov(iov, &request->local);
	struct fi_msg_rma msg = { iov,       desc,         count, request->peer,
				  remote.at, remote.count, op,    request->data };

	return action_of(request) == DO_WRITE ? fi_writemsg(real, &msg, flags)
					      : fi_readmsg(real, &msg, flags);
}

static size_t to_ioc(struct fi_ioc *ioc, const struct segments *segments,
		     const struct request *request)
{
	struct segments used = segments_cut(segments, segments_length(&request->local));

	for (size_t i = 0; i < used.count; i++)
		ioc[i] = (struct fi_ioc){ used.at[i].base,
					  used.at[i].len / datatype_size(request->datatype) };
	return used.count;
}

static ssize_t forward_atomic(struct fid_ep *real, struct op *op, uint64_t flags)
{
	const struct request *request = &op->request;
	struct targets remote = targets_of(request);
	struct fi_ioc operand[MAX_SEGMENTS], compare[MAX_SEGMENTS], result[MAX_SEGMENTS];
	struct fi_rma_ioc targets[MAX_SEGMENTS];
	void *desc[MAX_SEGMENTS] = { NULL };
	size_t operands = to_ioc(operand, &request->local, request);
	size_t compares = to_ioc(compare, &request->compare, request);
	size_t results = to_ioc(result, &request->result, request);
	struct fi_msg_atomic msg = { .msg_iov = operand,
				     .desc = desc,
				     .iov_count = operands,
				     .addr = request->peer,
				     .rma_iov = targets,
				     .rma_iov_count = remote.count,
				     .datatype = request->datatype,
				     .op = request->atomic_op,
				     .context = op,
				     .data = request->data };

	for (size_t i = 0; i < remote.count; i++)
		targets[i] =
			(struct fi_rma_ioc){ remote.at[i].addr,
					     remote.at[i].len / datatype_size(request->datatype),
					     remote.at[i].key };
	if (action_of(request) == DO_ATOMIC)
		return fi_atomicmsg(real, &msg, flags);
	if (action_of(request) == DO_FETCH)
		return fi_fetch_atomicmsg(real, &msg, result, desc, results, flags);
	return fi_compare_atomicmsg(real, &msg, compare, desc, compares, result, desc, results,
				    flags);
}

ssize_t forward(struct op *op)
{
	struct fid_ep *real = op->ep->object.real.ep;
	uint64_t flags = FI_COMPLETION | (op->request.flags &
					  (FI_REMOTE_CQ_DATA | COMPLETION_LEVELS | RECEIVE_FLAGS));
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
