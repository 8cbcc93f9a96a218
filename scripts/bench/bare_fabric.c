/* One connected endpoint and its buffers. No mode bit is offered: shm, tcp and udp need none. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>

#include "bare.h"

#define HUGE_PAGE (2UL << 20)
#define PAGE 4096
#define CQ_ENTRIES 1024
#define NAME_BYTES 256
/* FI_PROGRESS_CONTROL_UNIFIED: the library may be newer than the headers that lack it. */
#define CONTROL_UNIFIED ((enum fi_progress)3)

#define CALL(function, ...) check(function(__VA_ARGS__), #function)

static void swap(struct peer *p, const void *mine, void *theirs, size_t length)
{
	if (send(p->socket, mine, length, MSG_NOSIGNAL) != (ssize_t)length ||
	    recv(p->socket, theirs, length, 0) != (ssize_t)length)
		die("exchange with the peer", -FI_ECONNRESET);
}

static void swap_names(struct peer *p, struct fid *named, char theirs[NAME_BYTES])
{
	char mine[NAME_BYTES] = { 0 };
	size_t length = sizeof(mine);

	if (named)
		CALL(fi_getname, named, mine, &length);
	swap(p, mine, theirs, NAME_BYTES);
}

static void find_provider(struct peer *p)
{
	const struct job *job = p->job;
	uint32_t version = FI_VERSION(FI_MAJOR_VERSION, FI_MINOR_VERSION);
	bool is_ip = !is_shm(job);
	struct fi_info *hints = fi_allocinfo();

	if (!hints)
		die("fi_allocinfo", -FI_ENOMEM);
	if (fi_version() < version)
		version = fi_version();
	hints->caps = job->op == OP_TAGGED ? FI_TAGGED : FI_MSG | (is_rma(job->op) ? FI_RMA : 0);
	hints->ep_attr->type = job->ep_type;
	hints->fabric_attr->prov_name = strdup(job->provider);
	hints->domain_attr->threading = FI_THREAD_DOMAIN;
	hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
	/* Together with FI_THREAD_DOMAIN this removes a mutex from every read of the CQ. */
	if (fi_version() >= FI_VERSION(2, 0))
		hints->domain_attr->data_progress = CONTROL_UNIFIED;
	/*
	 * shm copies straight into the peer only with virtual addresses and with no ordering or
	 * delivery completion asked for. Its one queue, like tcp's one socket, keeps a send behind
	 * earlier writes all the same.
	 */
	hints->domain_attr->mr_mode = FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
	CALL(fi_getinfo, version, is_ip ? "127.0.0.1" : NULL, NULL, is_ip ? FI_SOURCE : 0, hints,
	     &p->info);
	fi_freeinfo(hints);
	if (job->largest > p->info->ep_attr->max_msg_size)
		die("largest size", -FI_EMSGSIZE);
}

static void bind_counter(struct peer *p, struct fid_cntr **counter, uint64_t events)
{
	struct fi_cntr_attr attr = { .events = FI_CNTR_EVENTS_COMP, .wait_obj = FI_WAIT_NONE };

	CALL(fi_cntr_open, p->domain, &attr, counter, NULL);
	CALL(fi_ep_bind, p->ep, &(*counter)->fid, events);
}

/* One CQ serves both directions, because each read of a CQ is a round of progress. */
static void open_endpoint(struct peer *p, struct fi_info *info)
{
	struct fi_cq_attr attr = { .size = CQ_ENTRIES, .format = FI_CQ_FORMAT_MSG };
	bool counted = p->job->mode == MODE_COUNTERS;

	CALL(fi_cq_open, p->domain, &attr, &p->cq, NULL);
	CALL(fi_endpoint, p->domain, info, &p->ep, NULL);
	CALL(fi_ep_bind, p->ep, &p->cq->fid,
	     FI_TRANSMIT | FI_RECV | (counted ? FI_SELECTIVE_COMPLETION : 0));
	if (counted) {
		bind_counter(p, &p->tx_counter, FI_SEND);
		bind_counter(p, &p->rx_counter, FI_RECV);
	}
	CALL(fi_ep_bind, p->ep, p->av ? &p->av->fid : &p->eq->fid, 0);
	CALL(fi_enable, p->ep);
}

static struct fi_info *await_event(struct peer *p, uint32_t expected)
{
	struct fi_eq_cm_entry entry;
	uint32_t event;

	CALL(fi_eq_sread, p->eq, &event, &entry, sizeof(entry), -1, 0);
	if (event != expected)
		die("connection event", -FI_EOTHER);
	return entry.info;
}

static void connect_msg(struct peer *p)
{
	struct fi_eq_attr attr = { .wait_obj = FI_WAIT_UNSPEC };
	char name[NAME_BYTES];

	CALL(fi_eq_open, p->fabric, &attr, &p->eq, NULL);
	if (p->is_client) {
		swap_names(p, NULL, name);
		open_endpoint(p, p->info);
		CALL(fi_connect, p->ep, name, NULL, 0);
	} else {
		struct fi_info *request;

		CALL(fi_passive_ep, p->fabric, p->info, &p->listener, NULL);
		CALL(fi_pep_bind, p->listener, &p->eq->fid, 0);
		CALL(fi_listen, p->listener);
		swap_names(p, &p->listener->fid, name);
		request = await_event(p, FI_CONNREQ);
		open_endpoint(p, request);
		CALL(fi_accept, p->ep, NULL, 0);
		fi_freeinfo(request);
	}
	await_event(p, FI_CONNECTED);
}

static void insert_peer(struct peer *p)
{
	struct fi_av_attr attr = { .type = p->info->domain_attr->av_type, .count = 1 };
	char name[NAME_BYTES];

	CALL(fi_av_open, p->domain, &attr, &p->av, NULL);
	open_endpoint(p, p->info);
	swap_names(p, &p->ep->fid, name);
	if (CALL(fi_av_insert, p->av, name, 1, &p->address, 0, NULL) != 1)
		die("fi_av_insert", -FI_EADDRNOTAVAIL);
}

static void open_buffers(struct peer *p)
{
	size_t area = round_up(p->job->slots * round_up(p->job->largest, 64), PAGE);
	size_t length = round_up(2 * area, HUGE_PAGE);
	uint64_t mine[2] = { 0 }, theirs[2];

	p->source = aligned_alloc(HUGE_PAGE, length);
	if (!p->source)
		die("buffers", -FI_ENOMEM);
	/* A kernel without huge pages refuses, and then they are no part of its limit. */
	madvise(p->source, length, MADV_HUGEPAGE);
	/* Unwritten pages would all be the one zero page, which always sits in the cache. */
	memset(p->source, 0x5a, 2 * area);
	p->target = p->source + area;

	if (is_rma(p->job->op)) {
		CALL(fi_mr_reg, p->domain, p->source, 2 * area,
		     FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE, 0, 1, 0, &p->mr, NULL);
		mine[0] = fi_mr_key(p->mr);
		if (p->info->domain_attr->mr_mode & FI_MR_VIRT_ADDR)
			mine[1] = (uintptr_t)p->source;
	}
	swap(p, mine, theirs, sizeof(mine));
	p->key = theirs[0];
	p->remote_source = theirs[1];
	p->remote_target = theirs[1] + area;
}

static size_t receive_depth(const struct job *job)
{
	if (job->mode != MODE_STREAM)
		return 2;
	/* One window in use, one spare, and the acknowledgements, which are replaced as lazily. */
	return (is_rma(job->op) ? 1 : 2) * job->window + 4;
}

void open_fabric(struct peer *p)
{
	find_provider(p);
	CALL(fi_fabric, p->info->fabric_attr, &p->fabric, NULL);
	CALL(fi_domain, p->fabric, p->info, &p->domain, NULL);
	if (p->job->ep_type == FI_EP_MSG)
		connect_msg(p);
	else
		insert_peer(p);
	open_buffers(p);
	p->receives_owed = receive_depth(p->job);
}

/* Closing the endpoint removes shm's file; the rest ends with the process. */
void close_fabric(struct peer *p)
{
	char mine = 0, theirs;

	/* Not before the peer has stopped polling, or it would see its receives cancelled. */
	swap(p, &mine, &theirs, 1);
	CALL(fi_close, &p->ep->fid);
}
