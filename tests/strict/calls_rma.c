/* Turns the RMA calls into requests. */
#include "strict.h"

static void require_limit(enum call call, size_t count, const char *name, size_t limit)
{
	/* The program may have raised the limit in its fi_info. */
	if (limit > MAX_SEGMENTS)
		limit = MAX_SEGMENTS;
	if (count > limit)
		violation("%s: %zu segments exceed %s %zu", call_kinds[call].name, count, name,
			  limit);
}

static struct request from_iov(struct fid_ep *ep, enum call call, const struct iovec *iov,
			       void **desc, size_t count)
{
	struct request request = { .call = call };

	if (count <= 1) {
		request.local = buffer_from_iov(call, iov, desc, count);
		return request;
	}
	require_limit(call, count, "iov_limit", ((struct endpoint *)ep)->iov_limit);
	for (size_t i = 0; i < count; i++) {
		request.several.at[i] =
			buffer_at(iov[i].iov_base, iov[i].iov_len, desc ? desc[i] : NULL);
		if (!request.local.len)
			request.local.base = iov[i].iov_base;
		request.local.len += iov[i].iov_len;
	}
	request.several.count = count;
	return request;
}

static ssize_t post_vector(struct fid_ep *ep, struct request request, fi_addr_t peer, uint64_t addr,
			   uint64_t key, void *context)
{
	request.peer = peer;
	request.addr = addr;
	request.key = key;
	request.context = context;
	return post(ep, request);
}

static ssize_t post_msg(struct fid_ep *ep, enum call call, const struct fi_msg_rma *msg,
			uint64_t flags)
{
	struct request request = from_iov(ep, call, msg->msg_iov, msg->desc, msg->iov_count);
	size_t remote_len = 0;

	if (!msg->rma_iov_count)
		violation("%s: no remote segment", name_of(&request));
	require_limit(call, msg->rma_iov_count, "rma_iov_limit",
		      ((struct endpoint *)ep)->rma_iov_limit);
	for (size_t i = 0; i < msg->rma_iov_count; i++) {
		request.targets.at[i] = msg->rma_iov[i];
		remote_len += msg->rma_iov[i].len;
	}
	require_same_length(call, request.local.len, remote_len);
	request.targets.count = msg->rma_iov_count;
	request.peer = msg->addr;
	request.data = msg->data;
	request.flags = flags;
	request.context = msg->context;
	return post(ep, request);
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
	return post_vector(ep, from_iov(ep, CALL_READV, iov, desc, count), peer, addr, key,
			   context);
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
	return post_vector(ep, from_iov(ep, CALL_WRITEV, iov, desc, count), peer, addr, key,
			   context);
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
