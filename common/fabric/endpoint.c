#include "fabric/endpoint.h"

#include <stdlib.h>
#include <string.h>

#include "base/arith.h"
#include "fabric/completion.h"
#include "fabric/provider.h"

static enum fi_wait_obj wait_object(const struct endpoint *ep)
{
	return ep->wait == WAIT_SREAD ? FI_WAIT_UNSPEC
	       : ep->wait == WAIT_FD  ? FI_WAIT_FD
				      : FI_WAIT_NONE;
}

static int get_wait_fd(struct endpoint *ep, struct fid *object, const char *what, int *fd)
{
	if (ep->wait != WAIT_FD)
		return 0;
	return optional(fi_control(object, FI_GETWAIT, fd), what, ep->err);
}

static void resize_pool(struct pool *pool, uint64_t capacity)
{
	if (capacity == pool->capacity)
		return;
	pool->available = pool->capacity = capacity;
	for (uint64_t i = 0; i < capacity; i++)
		pool->free[i] = &pool->all[i];
}

void endpoint_tune(struct endpoint *ep, uint64_t sends, uint64_t receives)
{
	resize_pool(&ep->sends, sends);
	resize_pool(&ep->receives, receives);
	ep->inject_limit = min_u64(ep->inject_max, ep->cfg->inject);
	ep->batch = (unsigned)ep->cfg->cq_batch;
}

static int open_pool(struct endpoint *ep, struct pool *pool, uint64_t capacity, bool counted)
{
	struct fi_cntr_attr attr = { .events = FI_CNTR_EVENTS_COMP, .wait_obj = wait_object(ep) };

	pool->bytes = capacity * sizeof(*pool->all);
	pool->all = must(calloc(1, pool->bytes));
	pool->free = must(calloc(capacity, sizeof(struct operation *)));
	pool->context_mask = counted ? 0 : UINTPTR_MAX;
	if (!counted)
		return 0;
	TRY(optional(fi_cntr_open(ep->domain, &attr, &pool->counter, NULL),
		     attr.wait_obj == FI_WAIT_NONE ? "counters"
						   : "counters with this wait method (-c)",
		     ep->err));
	return get_wait_fd(ep, &pool->counter->fid, "-c fd with counters", &pool->fd);
}

/* One queue serves both directions, so each poll drives the provider once. */
static int open_queues(struct endpoint *ep, const struct endpoint_plan *plan)
{
	bool counted = ep->cfg->completion == COMPLETION_COUNTER;
	/* Credits keep the notices under the number of receives. */
	struct fi_cq_attr attr = { .size = max_u64(plan->sends + 2 * plan->receives, 256),
				   .format = FI_CQ_FORMAT_DATA,
				   .wait_obj = wait_object(ep) };
	int code = fi_cq_open(ep->domain, &attr, &ep->cq, NULL);

	TRY(attr.wait_obj == FI_WAIT_NONE
		    ? required(code, "fi_cq_open", ep->err)
		    : optional(code, ep->wait == WAIT_FD ? "-c fd" : "-c sread", ep->err));
	TRY(get_wait_fd(ep, &ep->cq->fid, "-c fd", &ep->cq_fd));
	TRY(open_pool(ep, &ep->sends, plan->sends, counted));
	return open_pool(ep, &ep->receives, plan->receives, counted && !plan->has_notices);
}

static int bind_to(struct endpoint *ep, struct fid_ep *target, struct fid *object, uint64_t flags)
{
	return required(fi_ep_bind(target, object, flags), "fi_ep_bind", ep->err);
}

static int bind_queues(struct endpoint *ep)
{
	uint64_t tx = FI_TRANSMIT | (ep->sends.counter ? FI_SELECTIVE_COMPLETION : 0);
	uint64_t rx = FI_RECV | (ep->receives.counter ? FI_SELECTIVE_COMPLETION : 0);
	uint64_t counted =
		FI_SEND | (ep->info->caps & (FI_RMA | FI_ATOMIC) ? FI_WRITE | FI_READ : 0);

	TRY(bind_to(ep, ep->ep, &ep->cq->fid, tx));
	TRY(bind_to(ep, ep->ep, &ep->cq->fid, rx));
	if (ep->sends.counter)
		TRY(optional(fi_ep_bind(ep->ep, &ep->sends.counter->fid, counted), "counters",
			     ep->err));
	if (ep->receives.counter)
		TRY(optional(fi_ep_bind(ep->ep, &ep->receives.counter->fid, FI_RECV), "counters",
			     ep->err));
	return 0;
}

static int open_receiver(struct endpoint *ep)
{
	ep->receiver = ep->ep;
	if (!(ep->info->caps & FI_TAGGED) || ep->info->ep_attr->rx_ctx_cnt != FI_SHARED_CONTEXT)
		return 0;
	TRY(required(fi_srx_context(ep->domain, ep->info->rx_attr, &ep->receiver, NULL),
		     "fi_srx_context", ep->err));
	return bind_to(ep, ep->ep, &ep->receiver->fid, 0);
}

static int open_address_vector(struct endpoint *ep, uint64_t addresses)
{
	const char *name = ep->cfg->av_name[0] ? ep->cfg->av_name : NULL;
	struct fi_av_attr attr = { .type = ep->info->domain_attr->av_type,
				   .count = max_u64(addresses, 2),
				   .name = name };
	int code = fi_av_open(ep->domain, &attr, &ep->av, NULL);

	TRY(name ? optional(code, "named address vectors (-a)", ep->err)
		 : required(code, "fi_av_open", ep->err));
	return bind_to(ep, ep->ep, &ep->av->fid, 0);
}

enum fi_datatype atomic_datatype(const struct config *cfg)
{
	static const enum fi_datatype types[] = { FI_INT32, FI_UINT32, FI_FLOAT,
						  FI_INT64, FI_UINT64, FI_DOUBLE };

	return types[cfg->datatype];
}

size_t endpoint_size_limit(const struct endpoint *ep, uint64_t op)
{
	enum fi_datatype type = atomic_datatype(ep->cfg);
	size_t count = 0;

	if (!op_is_atomic(op))
		return ep->size_limit;

	int code = op == OP_BASE    ? fi_atomicvalid(ep->ep, type, FI_SUM, &count)
		   : op == OP_FETCH ? fi_fetch_atomicvalid(ep->ep, type, FI_SUM, &count)
				    : fi_compare_atomicvalid(ep->ep, type, FI_CSWAP, &count);

	return code ? 0 : min_u64(ep->size_limit, mul_u64(count, datatype_size(ep->cfg->datatype)));
}

/* The size options can be lower than fi_info's limits, and differ between messages and RMA. */
static void settle_limits(struct endpoint *ep)
{
	ep->inject_max = ep->info->tx_attr->inject_size;
	ep->size_limit = min_u64(ep->info->ep_attr->max_msg_size, ep->cfg->max_msg_size);
#if HEADERS_AT_LEAST(1, 22)
	bool rma = ep->info->caps & FI_RMA;
	size_t value, size = sizeof(value);

	if (!fi_getopt(&ep->ep->fid, FI_OPT_ENDPOINT,
		       rma ? FI_OPT_INJECT_RMA_SIZE : FI_OPT_INJECT_MSG_SIZE, &value, &size))
		ep->inject_max = min_u64(ep->inject_max, value);
	if (!fi_getopt(&ep->ep->fid, FI_OPT_ENDPOINT,
		       rma ? FI_OPT_MAX_RMA_SIZE : FI_OPT_MAX_MSG_SIZE, &value, &size))
		ep->size_limit = min_u64(ep->size_limit, value);
#endif
}

int endpoint_create(struct endpoint *ep, const struct endpoint_plan *plan)
{
	struct fi_info *info = ep->request ? ep->request : ep->info;
	size_t data_bytes = ep->info->domain_attr->cq_data_size;

	ep->cq_data_mask = data_bytes < 8 ? (UINT64_C(1) << 8 * data_bytes) - 1 : UINT64_MAX;
	ep->send_prefix = provider_prefix(ep->info, FI_SEND);
	ep->receive_prefix = provider_prefix(ep->info, FI_RECV);
	ep->notice_takes_receive = provider_demands(ep->info, FI_RX_CQ_DATA);

	TRY(required(fi_domain(ep->fabric, info, &ep->domain, NULL), "fi_domain", ep->err));
	if (ep->cfg->domain_eq)
		TRY(optional(fi_domain_bind(ep->domain, &ep->eq->fid, 0),
			     "an event queue on the domain (-Q)", ep->err));
	TRY(open_queues(ep, plan));
	TRY(required(fi_endpoint(ep->domain, info, &ep->ep, NULL), "fi_endpoint", ep->err));
	ep->registrar =
		(struct registrar){ ep->cfg, ep->info, ep->domain, ep->ep, ep->channel, ep->err };
	TRY(open_receiver(ep));
	if (ep->cfg->endpoint == ENDPOINT_MSG || plan->has_events)
		TRY(bind_to(ep, ep->ep, &ep->eq->fid, 0));
	if (ep->cfg->endpoint != ENDPOINT_MSG)
		TRY(open_address_vector(ep, plan->addresses));
	TRY(bind_queues(ep));
#if HEADERS_AT_LEAST(1, 22)
	if (ep->cfg->max_msg_size != UNSET)
		TRY(optional(fi_setopt(&ep->ep->fid, FI_OPT_ENDPOINT, FI_OPT_MAX_MSG_SIZE,
				       &(size_t){ ep->cfg->max_msg_size }, sizeof(size_t)),
			     "--max-msg-size", ep->err));
#endif
	TRY(required(fi_enable(ep->ep), "fi_enable", ep->err));
	/* Not earlier: shm 2.6 crashes in fi_getopt before fi_enable. */
	settle_limits(ep);
	endpoint_tune(ep, plan->sends, plan->receives);
	return 0;
}

void endpoint_stop(struct endpoint *ep)
{
	if (ep->receiver == ep->ep)
		ep->receiver = NULL;
	CLOSE_FID(ep->ep);
	CLOSE_FID(ep->receiver);
}

static void close_pool(struct pool *pool)
{
	CLOSE_FID(pool->counter);
	free(pool->all);
	free(pool->free);
}

void endpoint_close(struct endpoint *ep)
{
	endpoint_stop(ep);
	CLOSE_FID(ep->listener);
	CLOSE_FID(ep->av);
	close_pool(&ep->sends);
	close_pool(&ep->receives);
	CLOSE_FID(ep->cq);
	CLOSE_FID(ep->domain);
	CLOSE_FID(ep->eq);
	CLOSE_FID(ep->fabric);
	fi_freeinfo(ep->info);
	fi_freeinfo(ep->request);
}
