/* Turns the message calls into requests. */
#include "strict.h"

static ssize_t post_msg(struct fid_ep *ep, enum call call, const struct fi_msg *msg, uint64_t flags)
{
	return post(ep,
		    (struct request){ .call = call,
				      .local = from_iov(msg->msg_iov, msg->desc, msg->iov_count),
				      .peer = msg->addr,
				      .data = msg->data,
				      .flags = flags,
				      .context = msg->context });
}

static ssize_t on_recv(struct fid_ep *ep, void *buf, size_t len, void *desc, fi_addr_t peer,
		       void *context)
{
	return POST(ep, RECV, .local = one_segment(buf, len, desc), .peer = peer,
		    .context = context);
}

static ssize_t on_recvv(struct fid_ep *ep, const struct iovec *iov, void **desc, size_t count,
			fi_addr_t peer, void *context)
{
	return POST(ep, RECVV, .local = from_iov(iov, desc, count), .peer = peer,
		    .context = context);
}

static ssize_t on_recvmsg(struct fid_ep *ep, const struct fi_msg *msg, uint64_t flags)
{
	return post_msg(ep, CALL_RECVMSG, msg, flags);
}

static ssize_t on_send(struct fid_ep *ep, const void *buf, size_t len, void *desc, fi_addr_t peer,
		       void *context)
{
	return POST(ep, SEND, .local = one_segment(buf, len, desc), .peer = peer,
		    .context = context);
}

static ssize_t on_sendv(struct fid_ep *ep, const struct iovec *iov, void **desc, size_t count,
			fi_addr_t peer, void *context)
{
	return POST(ep, SENDV, .local = from_iov(iov, desc, count), .peer = peer,
		    .context = context);
}

static ssize_t on_sendmsg(struct fid_ep *ep, const struct fi_msg *msg, uint64_t flags)
{
	return post_msg(ep, CALL_SENDMSG, msg, flags);
}

static ssize_t on_senddata(struct fid_ep *ep, const void *buf, size_t len, void *desc,
			   uint64_t data, fi_addr_t peer, void *context)
{
	return POST(ep, SENDDATA, .local = one_segment(buf, len, desc), .peer = peer, .data = data,
		    .context = context);
}

static ssize_t on_inject(struct fid_ep *ep, const void *buf, size_t len, fi_addr_t peer)
{
	return POST(ep, INJECT, .local = one_segment(buf, len, NULL), .peer = peer);
}

static ssize_t on_injectdata(struct fid_ep *ep, const void *buf, size_t len, uint64_t data,
			     fi_addr_t peer)
{
	return POST(ep, INJECTDATA, .local = one_segment(buf, len, NULL), .peer = peer,
		    .data = data);
}

struct fi_ops_msg msg_calls = {
	.size = sizeof(struct fi_ops_msg),
	.recv = on_recv,
	.recvv = on_recvv,
	.recvmsg = on_recvmsg,
	.send = on_send,
	.sendv = on_sendv,
	.sendmsg = on_sendmsg,
	.senddata = on_senddata,
	.inject = on_inject,
	.injectdata = on_injectdata,
};
