/* Turns the atomic calls into requests. */
#include "strict.h"

static struct segments elements(const void *base, size_t count, void *desc, enum fi_datatype type)
{
	return one_segment(base, count * datatype_size(type), desc);
}

static struct segments from_ioc(const struct fi_ioc *ioc, void **desc, size_t count,
				enum fi_datatype type)
{
	/* An atomic read needs no operands. */
	struct segments segments = { .count = ioc ? count : 0 };

	for (size_t i = 0; i < smaller(segments.count, MAX_SEGMENTS); i++)
		segments.at[i] =
			elements(ioc[i].addr, ioc[i].count, desc ? desc[i] : NULL, type).at[0];
	return segments;
}

static struct request from_msg(enum call call, const struct fi_msg_atomic *msg, uint64_t flags)
{
	struct request request = { .call = call,
				   .local = from_ioc(msg->msg_iov, msg->desc, msg->iov_count,
						     msg->datatype),
				   .peer = msg->addr,
				   .targets.count = msg->rma_iov_count,
				   .data = msg->data,
				   .flags = flags,
				   .datatype = msg->datatype,
				   .atomic_op = msg->op,
				   .context = msg->context };

	for (size_t i = 0; i < smaller(msg->rma_iov_count, MAX_SEGMENTS); i++) {
		const struct fi_rma_ioc *target = &msg->rma_iov[i];

		request.targets.at[i] = (struct fi_rma_iov){
			target->addr, target->count * datatype_size(msg->datatype), target->key
		};
	}
	return request;
}

static ssize_t on_atomic(struct fid_ep *ep, const void *buf, size_t count, void *desc,
			 fi_addr_t peer, uint64_t addr, uint64_t key, enum fi_datatype type,
			 enum fi_op op, void *context)
{
	return POST(ep, ATOMIC, .local = elements(buf, count, desc, type), .peer = peer,
		    .addr = addr, .key = key, .datatype = type, .atomic_op = op,
		    .context = context);
}

static ssize_t on_atomicv(struct fid_ep *ep, const struct fi_ioc *ioc, void **desc, size_t count,
			  fi_addr_t peer, uint64_t addr, uint64_t key, enum fi_datatype type,
			  enum fi_op op, void *context)
{
	return POST(ep, ATOMICV, .local = from_ioc(ioc, desc, count, type), .peer = peer,
		    .addr = addr, .key = key, .datatype = type, .atomic_op = op,
		    .context = context);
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
	return POST(ep, FETCH_ATOMIC, .local = elements(buf, count, desc, type),
		    .result = elements(result, count, result_desc, type), .peer = peer,
		    .addr = addr, .key = key, .datatype = type, .atomic_op = op,
		    .context = context);
}

static ssize_t on_fetch_atomicv(struct fid_ep *ep, const struct fi_ioc *ioc, void **desc,
				size_t count, struct fi_ioc *result, void **result_desc,
				size_t result_count, fi_addr_t peer, uint64_t addr, uint64_t key,
				enum fi_datatype type, enum fi_op op, void *context)
{
	return POST(ep, FETCH_ATOMICV, .local = from_ioc(ioc, desc, count, type),
		    .result = from_ioc(result, result_desc, result_count, type), .peer = peer,
		    .addr = addr, .key = key, .datatype = type, .atomic_op = op,
		    .context = context);
}

static ssize_t on_fetch_atomicmsg(struct fid_ep *ep, const struct fi_msg_atomic *msg,
				  struct fi_ioc *result, void **result_desc, size_t result_count,
				  uint64_t flags)
{
	struct request request = from_msg(CALL_FETCH_ATOMICMSG, msg, flags);

	request.result = from_ioc(result, result_desc, result_count, msg->datatype);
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
	return POST(ep, COMPARE_ATOMIC, .local = elements(buf, count, desc, type),
		    .compare = elements(compare, count, compare_desc, type),
		    .result = elements(result, count, result_desc, type), .peer = peer,
		    .addr = addr, .key = key, .datatype = type, .atomic_op = op,
		    .context = context);
}

static ssize_t on_compare_atomicv(struct fid_ep *ep, const struct fi_ioc *ioc, void **desc,
				  size_t count, const struct fi_ioc *compare, void **compare_desc,
				  size_t compare_count, struct fi_ioc *result, void **result_desc,
				  size_t result_count, fi_addr_t peer, uint64_t addr, uint64_t key,
				  enum fi_datatype type, enum fi_op op, void *context)
{
	return POST(ep, COMPARE_ATOMICV, .local = from_ioc(ioc, desc, count, type),
		    .compare = from_ioc(compare, compare_desc, compare_count, type),
		    .result = from_ioc(result, result_desc, result_count, type), .peer = peer,
		    .addr = addr, .key = key, .datatype = type, .atomic_op = op,
		    .context = context);
}

static ssize_t on_compare_atomicmsg(struct fid_ep *ep, const struct fi_msg_atomic *msg,
				    const struct fi_ioc *compare, void **compare_desc,
				    size_t compare_count, struct fi_ioc *result, void **result_desc,
				    size_t result_count, uint64_t flags)
{
	struct request request = from_msg(CALL_COMPARE_ATOMICMSG, msg, flags);

	request.compare = from_ioc(compare, compare_desc, compare_count, msg->datatype);
	request.result = from_ioc(result, result_desc, result_count, msg->datatype);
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
	return POST(ep, INJECT_ATOMIC, .local = elements(buf, count, NULL, type), .peer = peer,
		    .addr = addr, .key = key, .datatype = type, .atomic_op = op);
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
