/* Turns the tagged message calls into requests. */
#include "strict.h"

static ssize_t post_msg(struct fid_ep *ep, enum call call, const struct fi_msg_tagged *msg,
			uint64_t flags)
{
	return post(ep,
		    (struct request){ .call = call,
				      .local = from_iov(msg->msg_iov, msg->desc, msg->iov_count),
				      .peer = msg->addr,
				      .tag = msg->tag,
				      .ignore = msg->ignore,
				      .data = msg->data,
				      .flags = flags,
				      .context = msg->context });
}

static ssize_t on_trecv(struct fid_ep *ep, void *buf, size_t len, void *desc, fi_addr_t peer,
			uint64_t tag, uint64_t ignore, void *context)
{
	return POST(ep, TRECV, .local = one_segment(buf, len, desc), .peer = peer, .tag = tag,
		    .ignore = ignore, .context = context);
}

static ssize_t on_trecvv(struct fid_ep *ep, const struct iovec *iov, void **desc, size_t count,
			 fi_addr_t peer, uint64_t tag, uint64_t ignore, void *context)
{
	return POST(ep, TRECVV, .local = from_iov(iov, desc, count), .peer = peer, .tag = tag,
		    .ignore = ignore, .context = context);
}

static ssize_t on_trecvmsg(struct fid_ep *ep, const struct fi_msg_tagged *msg, uint64_t flags)
{
	return post_msg(ep, CALL_TRECVMSG, msg, flags);
}

static ssize_t on_tsend(struct fid_ep *ep, const void *buf, size_t len, void *desc, fi_addr_t peer,
			uint64_t tag, void *context)
{
	return POST(ep, TSEND, .local = one_segment(buf, len, desc), .peer = peer, .tag = tag,
		    .context = context);
}

static ssize_t on_tsendv(struct fid_ep *ep, const struct iovec *iov, void **desc, size_t count,
			 fi_addr_t peer, uint64_t tag, void *context)
{
	return POST(ep, TSENDV, .local = from_iov(iov, desc, count), .peer = peer, .tag = tag,
		    .context = context);
}

static ssize_t on_tsendmsg(struct fid_ep *ep, const struct fi_msg_tagged *msg, uint64_t flags)
{
	return post_msg(ep, CALL_TSENDMSG, msg, flags);
}

static ssize_t on_tsenddata(struct fid_ep *ep, const void *buf, size_t len, void *desc,
			    uint64_t data, fi_addr_t peer, uint64_t tag, void *context)
{
	return POST(ep, TSENDDATA, .local = one_segment(buf, len, desc), .peer = peer, .tag = tag,
		    .data = data, .context = context);
}

static ssize_t on_tinject(struct fid_ep *ep, const void *buf, size_t len, fi_addr_t peer,
			  uint64_t tag)
{
	return POST(ep, TINJECT, .local = one_segment(buf, len, NULL), .peer = peer, .tag = tag);
}

static ssize_t on_tinjectdata(struct fid_ep *ep, const void *buf, size_t len, uint64_t data,
			      fi_addr_t peer, uint64_t tag)
{
	return POST(ep, TINJECTDATA, .local = one_segment(buf, len, NULL), .peer = peer, .tag = tag,
		    .data = data);
}

struct fi_ops_tagged tagged_calls = {
	.size = sizeof(struct fi_ops_tagged),
	.recv = on_trecv,
	.recvv = on_trecvv,
	.recvmsg = on_trecvmsg,
	.send = on_tsend,
	.sendv = on_tsendv,
	.sendmsg = on_tsendmsg,
	.senddata = on_tsenddata,
	.inject = on_tinject,
	.injectdata = on_tinjectdata,
};
