/* Translates fi_info between what the program is told and what the real provider is. */
#include "strict.h"

#define EMULATED_MODES (FI_CONTEXT | FI_CONTEXT2 | FI_MSG_PREFIX | FI_RX_CQ_DATA)
/* FI_MR_BASIC and FI_MR_SCALABLE, whose names draw a warning from libfabric 2. */
#define LEGACY_MR_MODES 3
#define EMULATED_MR_MODES                                                                          \
	(FI_MR_LOCAL | FI_MR_PROV_KEY | FI_MR_VIRT_ADDR | FI_MR_ENDPOINT | FI_MR_RAW |             \
	 LEGACY_MR_MODES)

/* A list of what works, so that a capability which libfabric gains is not promised by accident. */
#define PASSED_CAPS                                                                                \
	(FI_MSG | FI_TAGGED | FI_RMA | FI_ATOMIC | FI_SEND | FI_RECV | FI_READ | FI_WRITE |        \
	 FI_REMOTE_READ | FI_REMOTE_WRITE | FI_LOCAL_COMM | FI_REMOTE_COMM | FI_SOURCE |           \
	 FI_DIRECTED_RECV)

static uint64_t passed_caps(void)
{
	return PASSED_CAPS | (can_multi_recv() ? FI_MULTI_RECV : 0);
}

static uint64_t offered_caps(void)
{
	return (offers(OFFER_FENCE) ? FI_FENCE : 0) | (offers(OFFER_HMEM) ? FI_HMEM : 0);
}

static uint64_t demanded_mode(void)
{
	return (demands(DEMAND_CONTEXT2) ? FI_CONTEXT2 : 0) |
	       (demands(DEMAND_MSG_PREFIX) ? FI_MSG_PREFIX : 0);
}

static int demanded_mr_mode(void)
{
	return (demands(DEMAND_MR_LOCAL) ? FI_MR_LOCAL : 0) |
	       (demands(DEMAND_MR_PROV_KEY) ? FI_MR_PROV_KEY : 0) |
	       (demands(DEMAND_MR_VIRT_ADDR) ? FI_MR_VIRT_ADDR : 0) |
	       (demands(DEMAND_MR_ENDPOINT) ? FI_MR_ENDPOINT : 0) |
	       (demands(DEMAND_MR_RAW) ? FI_MR_RAW : 0);
}

static uint64_t allowed_order(void)
{
	if (withholds(WITHHOLD_SEND_ORDER))
		return 0;
	return withholds(WITHHOLD_ORDER) ? FI_ORDER_SAS : UINT64_MAX;
}

/* Absent hints offer every mode. */
static bool uses_rx_cq_data(const struct fi_info *hints)
{
	return demands(DEMAND_RX_CQ_DATA) && (!hints || (hints->mode & FI_RX_CQ_DATA));
}

static size_t cq_data_limit(const struct fi_info *hints)
{
	if (withholds(WITHHOLD_CQ_DATA) || (demands(DEMAND_RX_CQ_DATA) && !uses_rx_cq_data(hints)))
		return 0;
	return demands(DEMAND_CQ_DATA4) ? 4 : SIZE_MAX;
}

static uint64_t wanted_caps(const struct fi_info *hints)
{
	if (!hints)
		return 0;
	return hints->caps | (hints->tx_attr ? hints->tx_attr->caps : 0) |
	       (hints->rx_attr ? hints->rx_attr->caps : 0) |
	       (hints->domain_attr ? hints->domain_attr->caps : 0);
}

static bool gets_hmem(const struct fi_info *hints)
{
	return wanted_caps(hints) & offered_caps() & FI_HMEM;
}

/* A context's mode of 0 stands for the mode of the whole. */
static bool context_mode_acceptable(uint64_t mode)
{
	return !mode || !(demanded_mode() & ~mode);
}

static bool tx_acceptable(const struct fi_tx_attr *tx)
{
	return context_mode_acceptable(tx->mode) && !(tx->msg_order & ~allowed_order()) &&
	       !tx->comp_order && tx->iov_limit <= MAX_SEGMENTS &&
	       tx->rma_iov_limit <= MAX_SEGMENTS &&
	       !(withholds(WITHHOLD_DELIVERY) && (tx->op_flags & FI_DELIVERY_COMPLETE));
}

static bool rx_acceptable(const struct fi_rx_attr *rx)
{
	return context_mode_acceptable(rx->mode) && !(rx->msg_order & ~allowed_order()) &&
	       rx->iov_limit <= MAX_RECEIVE_SEGMENTS &&
	       !(rx->op_flags & FI_MULTI_RECV & ~passed_caps());
}

static bool ep_acceptable(const struct fi_ep_attr *ep)
{
	if (withholds(WITHHOLD_ORDER) &&
	    (ep->max_order_raw_size || ep->max_order_war_size || ep->max_order_waw_size))
		return false;
	return ep->tx_ctx_cnt <= 1 && (ep->rx_ctx_cnt <= 1 || ep->rx_ctx_cnt == FI_SHARED_CONTEXT);
}

static bool domain_acceptable(const struct fi_domain_attr *domain, const struct fi_info *hints)
{
	return domain->cq_data_size <= cq_data_limit(hints) && domain->mr_iov_limit <= 1 &&
	       domain->mr_key_size <= RAW_KEY_SIZE && domain->mr_cnt <= MAX_REGIONS &&
	       domain->max_ep_tx_ctx <= 1 && domain->max_ep_rx_ctx <= 1 && !domain->max_ep_stx_ctx;
}

bool hints_acceptable(const struct fi_info *hints)
{
	const struct fi_domain_attr *domain = hints->domain_attr;
	int mr_mode = demanded_mr_mode() | (gets_hmem(hints) ? FI_MR_HMEM : 0);

	if ((demanded_mode() & ~hints->mode) || (mr_mode & ~(domain ? domain->mr_mode : 0)))
		return false;
	return !(wanted_caps(hints) & ~(passed_caps() | offered_caps())) &&
	       (!hints->tx_attr || tx_acceptable(hints->tx_attr)) &&
	       (!hints->rx_attr || rx_acceptable(hints->rx_attr)) &&
	       (!hints->ep_attr || ep_acceptable(hints->ep_attr)) &&
	       (!domain || domain_acceptable(domain, hints));
}

static void hide_hmem(struct fi_info *real)
{
	real->caps &= ~FI_HMEM;
	if (real->tx_attr)
		real->tx_attr->caps &= ~FI_HMEM;
	if (real->rx_attr)
		real->rx_attr->caps &= ~FI_HMEM;
	if (real->domain_attr)
		real->domain_attr->mr_mode &= ~FI_MR_HMEM;
}

struct fi_info *hints_for_provider(const struct fi_info *hints)
{
	struct fi_info *real = fi_dupinfo(hints);

	if (!real)
		fatal("out of memory");
	if (gets_hmem(hints))
		hide_hmem(real);
	real->caps &= ~FI_FENCE;
	real->mode &= ~EMULATED_MODES;
	/* A connection request's handle is the provider's own, and may have no operations. */
	if (hints->handle && hints->handle->fclass == FI_CLASS_PEP)
		real->handle = unwrap(hints->handle);
	if (real->tx_attr) {
		real->tx_attr->caps &= ~FI_FENCE;
		real->tx_attr->mode &= ~EMULATED_MODES;
	}
	if (real->rx_attr) {
		real->rx_attr->mode &= ~EMULATED_MODES;
		/* Some providers size their receives by it, and each gets one more segment. */
		real->rx_attr->iov_limit = MAX_SEGMENTS;
	}
	if (real->ep_attr)
		real->ep_attr->msg_prefix_size = 0;
	if (real->fabric_attr)
		real->fabric_attr->fabric =
			(struct fid_fabric *)unwrap((struct fid *)real->fabric_attr->fabric);
	if (real->domain_attr) {
		real->domain_attr->domain =
			(struct fid_domain *)unwrap((struct fid *)real->domain_attr->domain);
		real->domain_attr->mr_mode &= ~EMULATED_MR_MODES;
		/* The software providers never ask for pointers as targets, but take them when told
		 * to. */
		if (demands(DEMAND_MR_VIRT_ADDR))
			real->domain_attr->mr_mode |= FI_MR_VIRT_ADDR;
		if (demands(DEMAND_MR_RAW))
			real->domain_attr->mr_key_size = sizeof(uint64_t);
	}
	return real;
}

struct fi_info *info_for_provider(const struct fi_info *info)
{
	struct fi_info *real = hints_for_provider(info);

	if (real->domain_attr)
		real->domain_attr->resource_mgmt = FI_RM_ENABLED;
	return real;
}

/* Only where the target translates addresses can a device pointer become its alias: not in shm. */
static bool can_reach_device(const struct fi_info *info)
{
	const char *name = info->fabric_attr->prov_name;

	return strncmp(name, "tcp", 3) == 0 || strncmp(name, "udp", 3) == 0;
}

/* tcp advertises FI_DIRECTED_RECV, but looks at the source of tagged messages only. */
static uint64_t broken_caps(const struct fi_info *info)
{
	const char *name = info->fabric_attr->prov_name;

	return name && strcmp(name, "tcp") == 0 && (info->caps & FI_MSG) ? FI_DIRECTED_RECV : 0;
}

/* Frees the entries that cannot give what the hints were offered. */
struct fi_info *keep_suitable(struct fi_info *list, const struct fi_info *hints)
{
	for (struct fi_info **at = &list; *at;) {
		struct fi_info *info = *at;

		if (!(wanted_caps(hints) & broken_caps(info)) &&
		    (!gets_hmem(hints) || can_reach_device(info))) {
			at = &info->next;
			continue;
		}
		*at = info->next;
		info->next = NULL;
		fi_freeinfo(info);
	}
	return list;
}

static void settle_caps(struct fi_info *info, const struct fi_info *hints)
{
	uint64_t kept = passed_caps() & ~broken_caps(info);
	uint64_t added = wanted_caps(hints) & offered_caps();

	info->caps = (info->caps & kept) | added;
	info->tx_attr->caps = (info->tx_attr->caps & kept) | added;
	info->rx_attr->caps = (info->rx_attr->caps & kept) | (added & FI_HMEM);
	info->domain_attr->caps &= kept;
	info->domain_attr->mr_mode &= ~FI_MR_HMEM;
	if (added & FI_HMEM)
		info->domain_attr->mr_mode |= FI_MR_HMEM;
}

static void lower_to(size_t *value, size_t limit)
{
	if (*value > limit)
		*value = limit;
}

static void add_demands(struct fi_info *info, const struct fi_info *hints)
{
	uint64_t rx_mode = demanded_mode() | (uses_rx_cq_data(hints) ? FI_RX_CQ_DATA : 0);

	info->mode |= rx_mode;
	info->rx_attr->mode |= rx_mode;
	info->tx_attr->mode |= demanded_mode();
	info->domain_attr->mr_mode &= ~EMULATED_MR_MODES;
	info->domain_attr->mr_mode |= demanded_mr_mode();
	/* Hardware does not protect its CQs, so only a program that asks may count on it. */
	if (hints && (!hints->domain_attr || !hints->domain_attr->resource_mgmt))
		info->domain_attr->resource_mgmt = FI_RM_DISABLED;
	if (demands(DEMAND_MSG_PREFIX))
		info->ep_attr->msg_prefix_size = PREFIX_SIZE;
	if (demands(DEMAND_MR_RAW))
		info->domain_attr->mr_key_size = RAW_KEY_SIZE;
}

void info_for_program(struct fi_info *info, const struct fi_info *hints)
{
	add_demands(info, hints);
	settle_caps(info, hints);
	/* Delayed and refused operations complete out of turn. */
	info->tx_attr->comp_order = 0;
	info->tx_attr->msg_order &= allowed_order();
	info->rx_attr->msg_order &= allowed_order();
	if (withholds(WITHHOLD_ORDER)) {
		info->ep_attr->max_order_raw_size = 0;
		info->ep_attr->max_order_war_size = 0;
		info->ep_attr->max_order_waw_size = 0;
	}
	if (withholds(WITHHOLD_DELIVERY))
		info->tx_attr->op_flags &= ~FI_DELIVERY_COMPLETE;
	lower_to(&info->domain_attr->cq_data_size, cq_data_limit(hints));
	lower_to(&info->domain_attr->mr_iov_limit, 1);
	lower_to(&info->tx_attr->iov_limit, MAX_SEGMENTS);
	lower_to(&info->tx_attr->rma_iov_limit, MAX_SEGMENTS);
	lower_to(&info->rx_attr->iov_limit, MAX_RECEIVE_SEGMENTS);
	lower_to(&info->domain_attr->mr_cnt, MAX_REGIONS);
	lower_to(&info->domain_attr->max_ep_tx_ctx, 1);
	lower_to(&info->domain_attr->max_ep_rx_ctx, 1);
	info->domain_attr->max_ep_stx_ctx = 0;
	if (hints && info->handle && hints->handle && hints->handle->fclass == FI_CLASS_PEP &&
	    info->handle == unwrap(hints->handle))
		info->handle = hints->handle;
	/* The provider points these at its open objects, which the program must not reach. */
	info->fabric_attr->fabric = hints && hints->fabric_attr ? hints->fabric_attr->fabric : NULL;
	info->domain_attr->domain = hints && hints->domain_attr ? hints->domain_attr->domain : NULL;
}
