/* Turns the atomic calls into requests. */
#include "strict.h"

static struct buffer elements(const void *base, size_t count, void *desc, enum fi_datatype type)
{
	return buffer_at(base, count * datatype_size(type), desc);
}

static struct buffer from_ioc(enum call call, const struct fi_ioc *ioc, void **desc, size_t count,
			      enum fi_datatype type)
{
	require_one_segment(call, count);
	return elements(ioc->addr, ioc->count, desc ? *desc : NULL, type);
}

static struct request from_msg(enum call call, const struct fi_msg_atomic *msg, uint64_t flags)
{
	require_one_segment(call, msg->rma_iov_count);
	struct request request = { .call = call,
				   .local =
					   elements(NULL, msg->rma_iov->count, NULL, msg->datatype),
				   .peer = msg->addr,
				   .addr = msg->rma_iov->addr,
				   .key = msg->rma_iov->key,
				   .data = msg->data,
				   .flags = flags,
				   .datatype = msg->datatype,
				   .atomic_op = msg->op,
				   .context = msg->context };

	if (msg->op != FI_ATOMIC_READ) {
		size_t remote_len = request.local.len;

		request.local =
			from_ioc(call, msg->msg_iov, msg->desc, msg->iov_count, msg->datatype);
		require_same_length(call, request.local.len, remote_len);
	}
	return request;
}

static ssize_t on_atomic(struct fid_ep *ep, const void *buf, size_t count, void *desc,
			 fi_addr_t peer, uint64_t addr, uint64_t key, enum fi_datatype type,
			 enum fi_op op, void *context)
{
	return post(ep, (struct request){ .call = CALL_ATOMIC,
					  .local = elements(buf, count, desc, type),
					  .peer = peer,
					  .addr = addr,
					  .key = key,
					  .datatype = type,
					  .atomic_op = op,
					  .context = context });
}

static ssize_t on_atomicv(struct fid_ep *ep, const struct fi_ioc *ioc, void **desc, size_t count,
			  fi_addr_t peer, uint64_t addr, uint64_t key, enum fi_datatype type,
			  enum fi_op op, void *context)
{
	enum call call = CALL_ATOMICV;

	return post(ep, (struct request){ .call = call,
					  .local = from_ioc(call, ioc, desc, count, type),
					  .peer = peer,
					  .addr = addr,
					  .key = key,
					  .datatype = type,
					  .atomic_op = op,
					  .context = context });
}

static ssize_t on_atomicmsg(struct fid_ep *ep, const struct fi_msg_atomic *msg, uint64_t flags)
{
	return post(ep, from_msg(CALL_ATOMICMSG, msg, flags));
}

static int on_atomicvalid(struct fid_ep *ep, enum fi_datatype type, enum fi_op op, size_t *count)
{
	return fi_atomicvalid(((struct object *)ep)->real.ep, type, op, count);
}

static ssize_t on_fetch_atomic(struct fid_ep *ep, const void *buf, size_t count, void *desc,
			       void *result, void *result_desc, fi_addr_t peer, uint64_t addr,
			       uint64_t key, enum fi_datatype type, enum fi_op op, void *context)
{
	return post(ep, (struct request){ .call = CALL_FETCH_ATOMIC,
					  .local = elements(buf, count, desc, type),
					  .result = elements(result, count, result_desc, type),
					  .peer = peer,
					  .addr = addr,
					  .key = key,
					  .datatype = type,
					  .atomic_op = op,
					  .context = context });
}

static ssize_t on_fetch_atomicv(struct fid_ep *ep, const struct fi_ioc *ioc, void **desc,
				size_t count, struct fi_ioc *result, void **result_desc,
				size_t result_count, fi_addr_t peer, uint64_t addr, uint64_t key,
				enum fi_datatype type, enum fi_op op, void *context)
{
	enum call call = CALL_FETCH_ATOMICV;

	return post(ep, (struct request){
				.call = call,
				.local = from_ioc(call, ioc, desc, count, type),
				.result = from_ioc(call, result, result_desc, result_count, type),
				.peer = peer,
				.addr = addr,
				.key = key,
				.datatype = type,
				.atomic_op = op,
				.context = context });
}

static ssize_t on_fetch_atomicmsg(struct fid_ep *ep, const struct fi_msg_atomic *msg,
				  struct fi_ioc *result, void **result_desc, size_t result_count,
				  uint64_t flags)
{
	struct request request = from_msg(CALL_FETCH_ATOMICMSG, msg, flags);

	request.result = from_ioc(request.call, result, result_desc, result_count, msg->datatype);
	return post(ep, request);
}

static int on_fetch_atomicvalid(struct fid_ep *ep, enum fi_datatype type, enum fi_op op,
				size_t *count)
{
	return fi_fetch_atomicvalid(((struct object *)ep)->real.ep, type, op, count);
}

static ssize_t on_compare_atomic(struct fid_ep *ep, const void *buf, size_t count, void *desc,
				 const void *compare, void *compare_desc, void *result,
				 void *result_desc, fi_addr_t peer, uint64_t addr, uint64_t key,
				 enum fi_datatype type, enum fi_op op, void *context)
{
	return post(ep, (struct request){ .call = CALL_COMPARE_ATOMIC,
					  .local = elements(buf, count, desc, type),
					  .compare = elements(compare, count, compare_desc, type),
					  .result = elements(result, count, result_desc, type),
					  .peer = peer,
					  .addr = addr,
					  .key = key,
					  .datatype = type,
					  .atomic_op = op,
					  .context = context });
}

static ssize_t on_compare_atomicv(struct fid_ep *ep, const struct fi_ioc *ioc, void **desc,
				  size_t count, const struct fi_ioc *compare, void **compare_desc,
				  size_t compare_count, struct fi_ioc *result, void **result_desc,
				  size_t result_count, fi_addr_t peer, uint64_t addr, uint64_t key,
				  enum fi_datatype type, enum fi_op op, void *context)
{
	enum call call = CALL_COMPARE_ATOMICV;

	return post(ep,
		    (struct request){
			    .call = call,
			    .local = from_ioc(call, ioc, desc, count, type),
			    .compare = from_ioc(call, compare, compare_desc, compare_count, type),
			    .result = from_ioc(call, result, result_desc, result_count, type),
			    .peer = peer,
			    .addr = addr,
			    .key = key,
			    .datatype = type,
			    .atomic_op = op,
			    .context = context });
}

static ssize_t on_compare_atomicmsg(struct fid_ep *ep, const struct fi_msg_atomic *msg,
				    const struct fi_ioc *compare, void **compare_desc,
				    size_t compare_count, struct fi_ioc *result, void **result_desc,
				    size_t result_count, uint64_t flags)
{
	struct request request = from_msg(CALL_COMPARE_ATOMICMSG, msg, flags);

	request.compare =
		from_ioc(request.call, compare, compare_desc, compare_count, msg->datatype);
	request.result = from_ioc(request.call, result, result_desc, result_count, msg->datatype);
	return post(ep, request);
}

static int on_compare_atomicvalid(struct fid_ep *ep, enum fi_datatype type, enum fi_op op,
				  size_t *count)
{
	return fi_compare_atomicvalid(((struct object *)ep)->real.ep, type, op, count);
}

static ssize_t on_inject_atomic(struct fid_ep *ep, const void *buf, size_t count, fi_addr_t peer,
				uint64_t addr, uint64_t key, enum fi_datatype type, enum fi_op op)
{
	return post(ep, (struct request){ .call = CALL_INJECT_ATOMIC,
					  .local = elements(buf, count, NULL, type),
					  .peer = peer,
					  .addr = addr,
					  .key = key,
					  .datatype = type,
					  .atomic_op = op });
}

struct fi_ops_atomic atomic_calls = {
	.size = sizeof(struct fi_ops_atomic),
	.write = on_atomic,
	.writev = on_atomicv,
	.writemsg = on_atomicmsg,
	.writevalid = on_atomicvalid,
	.readwrite = on_fetch_atomic,
	.readwritev = on_fetch_atomicv,
	.readwritemsg = on_fetch_atomicmsg,
	.readwritevalid = on_fetch_atomicvalid,
	.compwrite = on_compare_atomic,
	.compwritev = on_compare_atomicv,
	.compwritemsg = on_compare_atomicmsg,
	.compwritevalid = on_compare_atomicvalid,
	.inject = on_inject_atomic,
};
