/* Turns the RMA calls into requests. */
#include "strict.h"

static ssize_t post_msg(struct fid_ep *ep, enum call call, const struct fi_msg_rma *msg,
			uint64_t flags)
{
	struct request request = { .call = call,
				   .local = from_iov(msg->msg_iov, msg->desc, msg->iov_count),
				   .peer = msg->addr,
				   .targets.count = msg->rma_iov_count,
				   .data = msg->data,
				   .flags = flags,
				   .context = msg->context };

	for (size_t i = 0; i < smaller(msg->rma_iov_count, MAX_SEGMENTS); i++)
		request.targets.at[i] = msg->rma_iov[i];
	return post(ep, request);
}

static ssize_t on_read(struct fid_ep *ep, void *buf, size_t len, void *desc, fi_addr_t peer,
		       uint64_t addr, uint64_t key, void *context)
{
	return POST(ep, READ, .local = one_segment(buf, len, desc), .peer = peer, .addr = addr,
		    .key = key, .context = context);
}

static ssize_t on_readv(struct fid_ep *ep, const struct iovec *iov, void **desc, size_t count,
			fi_addr_t peer, uint64_t addr, uint64_t key, void *context)
{
	return POST(ep, READV, .local = from_iov(iov, desc, count), .peer = peer, .addr = addr,
		    .key = key, .context = context);
}

static ssize_t on_readmsg(struct fid_ep *ep, const struct fi_msg_rma *msg, uint64_t flags)
{
	return post_msg(ep, CALL_READMSG, msg, flags);
}

static ssize_t on_write(struct fid_ep *ep, const void *buf, size_t len, void *desc, fi_addr_t peer,
			uint64_t addr, uint64_t key, void *context)
{
	return POST(ep, WRITE, .local = one_segment(buf, len, desc), .peer = peer, .addr = addr,
		    .key = key, .context = context);
}

static ssize_t on_writev(struct fid_ep *ep, const struct iovec *iov, void **desc, size_t count,
			 fi_addr_t peer, uint64_t addr, uint64_t key, void *context)
{
	return POST(ep, WRITEV, .local = from_iov(iov, desc, count), .peer = peer, .addr = addr,
		    .key = key, .context = context);
}

static ssize_t on_writemsg(struct fid_ep *ep, const struct fi_msg_rma *msg, uint64_t flags)
{
	return post_msg(ep, CALL_WRITEMSG, msg, flags);
}

static ssize_t on_writedata(struct fid_ep *ep, const void *buf, size_t len, void *desc,
			    uint64_t data, fi_addr_t peer, uint64_t addr, uint64_t key,
			    void *context)
{
	return POST(ep, WRITEDATA, .local = one_segment(buf, len, desc), .peer = peer, .addr = addr,
		    .key = key, .data = data, .context = context);
}

static ssize_t on_inject_write(struct fid_ep *ep, const void *buf, size_t len, fi_addr_t peer,
			       uint64_t addr, uint64_t key)
{
	return POST(ep, INJECT_WRITE, .local = one_segment(buf, len, NULL), .peer = peer,
		    .addr = addr, .key = key);
}

static ssize_t on_inject_writedata(struct fid_ep *ep, const void *buf, size_t len, uint64_t data,
				   fi_addr_t peer, uint64_t addr, uint64_t key)
{
	return POST(ep, INJECT_WRITEDATA, .local = one_segment(buf, len, NULL), .peer = peer,
		    .addr = addr, .key = key, .data = data);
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
