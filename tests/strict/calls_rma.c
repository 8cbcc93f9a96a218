/* Turns the RMA calls into requests. */
#include "strict.h"

static ssize_t post_msg(struct fid_ep *ep, enum call call, const struct fi_msg_rma *msg,
			uint64_t flags)
{
	struct buffer local = buffer_from_iov(call, msg->msg_iov, msg->desc, msg->iov_count);

	require_one_segment(call, msg->rma_iov_count);
	require_same_length(call, local.len, msg->rma_iov->len);
	return post(ep, (struct request){ .call = call,
					  .local = local,
					  .peer = msg->addr,
					  .addr = msg->rma_iov->addr,
					  .key = msg->rma_iov->key,
					  .data = msg->data,
					  .flags = flags,
					  .context = msg->context });
}

static ssize_t on_read(struct fid_ep *ep, void *buf, size_t len, void *desc, fi_addr_t peer,
		       uint64_t addr, uint64_t key, void *context)
{
	return post(ep, (struct request){ .call = CALL_READ,
					  .local = buffer_at(buf, len, desc),
					  .peer = peer,
					  .addr = addr,
					  .key = key,
					  .context = context });
}

static ssize_t on_readv(struct fid_ep *ep, const struct iovec *iov, void **desc, size_t count,
			fi_addr_t peer, uint64_t addr, uint64_t key, void *context)
{
	return post(ep, (struct request){ .call = CALL_READV,
					  .local = buffer_from_iov(CALL_READV, iov, desc, count),
					  .peer = peer,
					  .addr = addr,
					  .key = key,
					  .context = context });
}

static ssize_t on_readmsg(struct fid_ep *ep, const struct fi_msg_rma *msg, uint64_t flags)
{
	return post_msg(ep, CALL_READMSG, msg, flags);
}

static ssize_t on_write(struct fid_ep *ep, const void *buf, size_t len, void *desc, fi_addr_t peer,
			uint64_t addr, uint64_t key, void *context)
{
	return post(ep, (struct request){ .call = CALL_WRITE,
					  .local = buffer_at(buf, len, desc),
					  .peer = peer,
					  .addr = addr,
					  .key = key,
					  .context = context });
}

static ssize_t on_writev(struct fid_ep *ep, const struct iovec *iov, void **desc, size_t count,
			 fi_addr_t peer, uint64_t addr, uint64_t key, void *context)
{
	return post(ep, (struct request){ .call = CALL_WRITEV,
					  .local = buffer_from_iov(CALL_WRITEV, iov, desc, count),
					  .peer = peer,
					  .addr = addr,
					  .key = key,
					  .context = context });
}

static ssize_t on_writemsg(struct fid_ep *ep, const struct fi_msg_rma *msg, uint64_t flags)
{
	return post_msg(ep, CALL_WRITEMSG, msg, flags);
}

static ssize_t on_writedata(struct fid_ep *ep, const void *buf, size_t len, void *desc,
			    uint64_t data, fi_addr_t peer, uint64_t addr, uint64_t key,
			    void *context)
{
	return post(ep, (struct request){ .call = CALL_WRITEDATA,
					  .local = buffer_at(buf, len, desc),
					  .peer = peer,
					  .addr = addr,
					  .key = key,
					  .data = data,
					  .context = context });
}

static ssize_t on_inject_write(struct fid_ep *ep, const void *buf, size_t len, fi_addr_t peer,
			       uint64_t addr, uint64_t key)
{
	return post(ep, (struct request){ .call = CALL_INJECT_WRITE,
					  .local = buffer_at(buf, len, NULL),
					  .peer = peer,
					  .addr = addr,
					  .key = key });
}

static ssize_t on_inject_writedata(struct fid_ep *ep, const void *buf, size_t len, uint64_t data,
				   fi_addr_t peer, uint64_t addr, uint64_t key)
{
	return post(ep, (struct request){ .call = CALL_INJECT_WRITEDATA,
					  .local = buffer_at(buf, len, NULL),
					  .peer = peer,
					  .addr = addr,
					  .key = key,
					  .data = data });
}

struct fi_ops_rma rma_calls = {
	.size = sizeof(struct fi_ops_rma),
	.read = on_read,
	.readv = on_readv,
	.readmsg = on_readmsg,
	.write = on_write,
	.writev = on_writev,
	.writemsg = on_writemsg,
	.writedata = on_writedata,
	.inject = on_inject_write,
	.injectdata = on_inject_writedata,
};
