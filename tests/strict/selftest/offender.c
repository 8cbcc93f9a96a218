/*
 * `offender NAME` breaks one rule of the strict provider; `offender none` obeys all of them.
 * `offender list` prints each name, a setting that turns its rule on, the exit status, and words of
 * the violation or of the error entry.
 */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>

#define CQ_SIZE 8
#define PAYLOAD 16
#define SLOT 1024L
#define SEGMENTS 8 /* more than any limit */
#define PATIENCE_S 10
#define EXIT_REFUSED 3
#define EXIT_VIOLATION 99

static const struct offence {
	const char *name, *setting, *words;
	bool refused; /* ends in an error entry, not in a violation */
} offences[] = {
	{ "context_null", "STRICT_DEMAND=context2", "context is NULL" },
	{ "context_reused", "STRICT_DEMAND=context2", "in use by an outstanding" },
	{ "context_touched", "STRICT_DEMAND=context2", "byte 63 of its context changed" },
	{ "prefix_missing", "STRICT_DEMAND=msg_prefix", "no room for the prefix" },
	{ "receive_missing", "STRICT_DEMAND=rx_cq_data", "no receive posted" },
	{ "desc_missing", "STRICT_DEMAND=mr_local", "names no open region" },
	{ "desc_closed", "STRICT_DEMAND=mr_local", "names no open region" },
	{ "desc_bounds", "STRICT_DEMAND=mr_local", "outside their region" },
	{ "desc_access", "STRICT_DEMAND=mr_local", "lacks FI_SEND access" },
	{ "key_requested", "STRICT_DEMAND=mr_prov_key", "not from fi_mr_key", true },
	{ "key_wide", "STRICT_DEMAND=context2", "does not fit 32 bits" },
	{ "target_offset", "STRICT_DEMAND=mr_virt_addr,mr_prov_key", "outside its region", true },
	{ "target_bounds", "STRICT_DEMAND=all", "outside its region", true },
	{ "target_access", "STRICT_DEMAND=all", "lacks the remote access", true },
	{ "target_closed", "STRICT_DEMAND=mr_prov_key,mr_raw", "not from fi_mr_key", true },
	{ "region_unbound", "STRICT_DEMAND=mr_endpoint", "not bound to an endpoint" },
	{ "region_disabled", "STRICT_DEMAND=mr_endpoint,mr_local", "region is not enabled" },
	{ "key_early", "STRICT_DEMAND=mr_endpoint", "not from fi_mr_key", true },
	{ "close_order", "STRICT_DEMAND=mr_endpoint", "still has a region bound" },
	{ "key_not_mapped", "STRICT_DEMAND=mr_raw", "not mapped by fi_mr_map_raw", true },
	{ "key_left_mapped", "STRICT_DEMAND=mr_raw", "still has a key mapped" },
	{ "inject_size", "STRICT_DEMAND=context2", "exceed inject_size" },
	{ "cq_overrun", "STRICT_DEMAND=context2", "than the CQ's size" },
	{ "uncovered", "STRICT_DEMAND=context2", "not covered" },
	{ "claim_missing", "STRICT_DEMAND=context2", "no completed peek" },
	{ "message_segments", "STRICT_DEMAND=context2", "exceed iov_limit" },
	{ "local_segments", "STRICT_DEMAND=context2", "exceed iov_limit" },
	{ "remote_segments", "STRICT_DEMAND=context2", "exceed rma_iov_limit" },
	{ "segment_desc", "STRICT_DEMAND=mr_local", "names no open region" },
	{ "segment_key", "STRICT_DEMAND=mr_prov_key", "not from fi_mr_key", true },
	{ "delivery", "STRICT_WITHHOLD=delivery", "FI_DELIVERY_COMPLETE is not supported" },
	{ "cq_data", "STRICT_WITHHOLD=cq_data", "cq_data_size is 0" },
	{ "fence", "STRICT_WITHHOLD=order", "FI_FENCE without" },
	{ NULL, NULL, NULL },
};

struct program {
	const char *offence;
	struct fi_info *info;
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct fid_av *av;
	struct fid_cq *cq;
	struct fid_ep *ep;
	struct fid_mr *mr;
	fi_addr_t self;
	void *desc;
	uint64_t key, base;
	size_t prefix;
	time_t deadline;
	struct fi_context2 tx, rx[CQ_SIZE + 1];
	char memory[2 * SLOT]; /* the source, then the target */
};

#define CHECK(call) require((call) >= 0, #call)
/* First contact gives -FI_EAGAIN until the connection stands. */
#define POST(p, call) while (must_retry(p, call, #call))

static void require(bool holds, const char *what)
{
	if (holds)
		return;
	fprintf(stderr, "offender: failed: %s\n", what);
	exit(1);
}

static bool must_retry(struct program *p, ssize_t ret, const char *what)
{
	require((!ret || ret == -FI_EAGAIN) && time(NULL) < p->deadline, what);
	if (ret)
		fi_cq_read(p->cq, NULL, 0);
	return ret;
}

static bool breaks(const struct program *p, const char *rule)
{
	return strcmp(p->offence, rule) == 0;
}

static bool needs(const struct program *p, int mr_mode)
{
	return p->info->domain_attr->mr_mode & mr_mode;
}

static void report_refusal(struct program *p)
{
	struct fi_cq_err_entry error = { 0 };

	require(fi_cq_readerr(p->cq, &error, 0) == 1, "fi_cq_readerr");
	require(error.err == FI_EACCES && error.op_context == &p->tx, "the error entry");
	fprintf(stderr, "offender: refused: %s\n",
		fi_cq_strerror(p->cq, error.prov_errno, NULL, NULL, 0));
	/* Everything is still open, which a leak check at exit would report. */
	_Exit(EXIT_REFUSED);
}

static void reap(struct program *p, int count)
{
	while (count) {
		struct fi_cq_data_entry entry;
		ssize_t ret = fi_cq_read(p->cq, &entry, 1);

		if (ret == -FI_EAVAIL)
			report_refusal(p);
		require((ret == 1 || ret == -FI_EAGAIN) && time(NULL) < p->deadline, "fi_cq_read");
		count -= ret == 1;
	}
}

static void open_endpoint(struct program *p)
{
	struct fi_info *hints = fi_allocinfo();
	struct fi_cq_attr cq_attr = { .size = CQ_SIZE, .format = FI_CQ_FORMAT_DATA };
	struct fi_av_attr av_attr = { .type = FI_AV_TABLE };
	char name[128];
	size_t name_len = sizeof(name);

	require(hints, "fi_allocinfo");
	hints->caps = FI_MSG | FI_RMA;
	hints->mode = FI_CONTEXT | FI_CONTEXT2 | FI_MSG_PREFIX | FI_RX_CQ_DATA;
	hints->ep_attr->type = FI_EP_RDM;
	hints->domain_attr->mr_mode =
		FI_MR_LOCAL | FI_MR_PROV_KEY | FI_MR_VIRT_ADDR | FI_MR_ENDPOINT | FI_MR_RAW;
	hints->fabric_attr->prov_name = strdup("tcp");
	CHECK(fi_getinfo(FI_VERSION(1, 17), "127.0.0.1", NULL, FI_SOURCE, hints, &p->info));
	fi_freeinfo(hints);
	p->prefix = p->info->ep_attr->msg_prefix_size;

	CHECK(fi_fabric(p->info->fabric_attr, &p->fabric, NULL));
	CHECK(fi_domain(p->fabric, p->info, &p->domain, NULL));
	CHECK(fi_av_open(p->domain, &av_attr, &p->av, NULL));
	CHECK(fi_cq_open(p->domain, &cq_attr, &p->cq, NULL));
	CHECK(fi_endpoint(p->domain, p->info, &p->ep, NULL));
	CHECK(fi_ep_bind(p->ep, &p->av->fid, 0));
	CHECK(fi_ep_bind(p->ep, &p->cq->fid, FI_TRANSMIT | FI_RECV));
	CHECK(fi_enable(p->ep));
	CHECK(fi_getname(&p->ep->fid, name, &name_len));
	require(fi_av_insert(p->av, name, 1, &p->self, 0, NULL) == 1, "fi_av_insert");
}

static void map_raw_key(struct program *p)
{
	uint8_t raw[64];
	size_t size = sizeof(uint64_t);

	require(fi_mr_raw_attr(p->mr, &p->base, raw, &size, 0) == -FI_ETOOSMALL, "-FI_ETOOSMALL");
	CHECK(fi_mr_raw_attr(p->mr, &p->base, raw, &size, 0));
	CHECK(fi_mr_map_raw(p->domain, p->base, raw, size, &p->key, 0));
}

static void register_memory(struct program *p)
{
	uint64_t access = FI_RECV | FI_WRITE |
			  (breaks(p, "target_access") ? FI_REMOTE_READ : FI_REMOTE_WRITE) |
			  (breaks(p, "desc_access") ? 0 : FI_SEND);
	uint64_t requested = breaks(p, "key_wide") ? 1ULL << 32 : 7;

	CHECK(fi_mr_reg(p->domain, p->memory, sizeof(p->memory), access, 0, requested, 0, &p->mr,
			NULL));
	uint64_t early_key = fi_mr_key(p->mr);

	if (needs(p, FI_MR_ENDPOINT) && !breaks(p, "region_unbound"))
		CHECK(fi_mr_bind(p->mr, &p->ep->fid, 0));
	if (needs(p, FI_MR_ENDPOINT) && !breaks(p, "region_disabled"))
		CHECK(fi_mr_enable(p->mr));
	p->desc = breaks(p, "desc_missing") ? NULL : fi_mr_desc(p->mr);
	p->key = breaks(p, "key_early") ? early_key : fi_mr_key(p->mr);
	p->base = needs(p, FI_MR_VIRT_ADDR) ? (uintptr_t)p->memory : 0;
	if (needs(p, FI_MR_RAW) && !breaks(p, "key_not_mapped"))
		map_raw_key(p);
	if (breaks(p, "key_requested"))
		p->key = requested;
	if (breaks(p, "target_offset"))
		p->base = 0;
	if (breaks(p, "target_bounds"))
		p->base += SLOT - PAYLOAD + 1;
	if (breaks(p, "desc_closed") || breaks(p, "target_closed")) {
		CHECK(fi_close(&p->mr->fid));
		p->mr = NULL;
	}
}

static void post_receive(struct program *p, void *context)
{
	size_t len = breaks(p, "desc_bounds") ? SLOT + 1 : SLOT;

	POST(p, fi_recv(p->ep, p->memory + SLOT, len, p->desc, FI_ADDR_UNSPEC, context));
}

static void send_message(struct program *p)
{
	size_t len = breaks(p, "prefix_missing") ? PAYLOAD : p->prefix + PAYLOAD;
	struct iovec iov[SEGMENTS] = { { p->memory, len - 1 }, { p->memory + len - 1, 1 } };
	void *descs[SEGMENTS] = { p->desc, p->desc };
	struct fi_msg msg = { iov,     descs,  breaks(p, "message_segments") ? SEGMENTS : 2,
			      p->self, &p->tx, 0 };
	uint64_t flags = (breaks(p, "delivery") ? FI_DELIVERY_COMPLETE : 0) |
			 (breaks(p, "fence") ? FI_FENCE : 0) |
			 (breaks(p, "uncovered") ? FI_TRIGGER : 0);

	for (int i = 0; i < (breaks(p, "cq_overrun") ? CQ_SIZE + 1 : 1); i++)
		post_receive(p, &p->rx[i]);
	if (breaks(p, "claim_missing"))
		CHECK(fi_trecvmsg(p->ep, &(struct fi_msg_tagged){ .context = &p->tx }, FI_CLAIM));
	if (breaks(p, "context_touched"))
		((char *)p->rx)[sizeof(*p->rx) - 1] = 0;
	if (breaks(p, "context_null"))
		msg.context = NULL;
	if (breaks(p, "context_reused"))
		msg.context = p->rx;
	memset(p->memory + p->prefix, 's', PAYLOAD);
	POST(p, fi_sendmsg(p->ep, &msg, flags));
	reap(p, 2);
	require(!memcmp(p->memory + p->prefix, p->memory + SLOT + p->prefix, PAYLOAD),
		"the message's bytes");
}

static void inject_message(struct program *p)
{
	size_t len = p->prefix + p->info->tx_attr->inject_size + breaks(p, "inject_size");

	post_receive(p, p->rx);
	POST(p, fi_inject(p->ep, p->memory, len, p->self));
	reap(p, 1);
}

static void write_with_data(struct program *p)
{
	if (!p->info->domain_attr->cq_data_size && !breaks(p, "cq_data"))
		return;
	if ((p->info->mode & FI_RX_CQ_DATA) && !breaks(p, "receive_missing"))
		post_receive(p, p->rx);
	memset(p->memory, 'w', PAYLOAD);
	POST(p, fi_writedata(p->ep, p->memory, PAYLOAD, p->desc, 1, p->self, p->base + SLOT, p->key,
			     &p->tx));
	reap(p, 2);
	require(!memcmp(p->memory, p->memory + SLOT, PAYLOAD), "the written bytes");
}

/* Two local segments, in reverse order, go to two remote ones with a gap between them. */
static void write_segments(struct program *p)
{
	struct iovec local[SEGMENTS] = { { p->memory + 4, 2 }, { p->memory, 4 } };
	void *descs[SEGMENTS] = { p->desc, breaks(p, "segment_desc") ? NULL : p->desc };
	struct fi_rma_iov remote[SEGMENTS] = {
		{ p->base + SLOT, 3, p->key },
		{ p->base + SLOT + 4, 3, breaks(p, "segment_key") ? 7 : p->key },
	};
	struct fi_msg_rma msg = { .msg_iov = local,
				  .desc = descs,
				  .iov_count = breaks(p, "local_segments") ? SEGMENTS : 2,
				  .addr = p->self,
				  .rma_iov = remote,
				  .rma_iov_count = breaks(p, "remote_segments") ? SEGMENTS : 2,
				  .context = &p->tx };

	memcpy(p->memory, "cdefab", sizeof("cdefab"));
	memcpy(p->memory + SLOT, "-------", sizeof("-------"));
	POST(p, fi_writemsg(p->ep, &msg, 0));
	reap(p, 1);
	while (strcmp(p->memory + SLOT, "abc-def") != 0) {
		require(time(NULL) < p->deadline, "the segments' bytes");
		fi_cq_read(p->cq, NULL, 0);
	}
}

static void close_all(struct program *p)
{
	if (needs(p, FI_MR_RAW) && !breaks(p, "key_left_mapped"))
		CHECK(fi_mr_unmap_key(p->domain, p->key));
	if (breaks(p, "close_order"))
		CHECK(fi_close(&p->ep->fid));
	if (p->mr)
		CHECK(fi_close(&p->mr->fid));
	if (!breaks(p, "close_order"))
		CHECK(fi_close(&p->ep->fid));
	CHECK(fi_close(&p->cq->fid));
	CHECK(fi_close(&p->av->fid));
	CHECK(fi_close(&p->domain->fid));
	CHECK(fi_close(&p->fabric->fid));
	fi_freeinfo(p->info);
}

int main(int argc, char **argv)
{
	struct program p = { .offence = argc == 2 ? argv[1] : "",
			     .deadline = time(NULL) + PATIENCE_S };
	bool known = breaks(&p, "none");

	for (const struct offence *offence = offences; offence->name; offence++) {
		if (breaks(&p, "list"))
			printf("%s\t%s\t%d\t%s\n", offence->name, offence->setting,
			       offence->refused ? EXIT_REFUSED : EXIT_VIOLATION, offence->words);
		known |= breaks(&p, offence->name);
	}
	if (breaks(&p, "list"))
		return 0;
	if (!known) {
		fprintf(stderr, "usage: offender none|list|NAME\n");
		return 2;
	}
	open_endpoint(&p);
	register_memory(&p);
	send_message(&p);
	inject_message(&p);
	write_with_data(&p);
	write_segments(&p);
	close_all(&p);
	return 0;
}
