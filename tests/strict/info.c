/* Translates fi_info between what the program is told and what the real provider is. */
#include "strict.h"

#define EMULATED_MODES (FI_CONTEXT | FI_CONTEXT2 | FI_MSG_PREFIX | FI_RX_CQ_DATA)
/* FI_MR_BASIC and FI_MR_SCALABLE, whose names draw a warning from libfabric 2. */
#define LEGACY_MR_MODES 3
#define EMULATED_MR_MODES                                                                          \
	(FI_MR_LOCAL | FI_MR_PROV_KEY | FI_MR_VIRT_ADDR | FI_MR_ENDPOINT | FI_MR_RAW |             \
	 LEGACY_MR_MODES)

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

static bool wants_fence(const struct fi_info *hints)
{
	return hints && ((hints->caps | (hints->tx_attr ? hints->tx_attr->caps : 0)) & FI_FENCE);
}

static bool gets_hmem(const struct fi_info *hints)
{
	return hints && offers(OFFER_HMEM) &&
	       ((hints->caps | (hints->tx_attr ? hints->tx_attr->caps : 0) |
		 (hints->rx_attr ? hints->rx_attr->caps : 0)) &
		FI_HMEM);
}

bool hints_acceptable(const struct fi_info *hints)
{
	const struct fi_tx_attr *tx = hints->tx_attr;
	const struct fi_rx_attr *rx = hints->rx_attr;
	const struct fi_domain_attr *domain = hints->domain_attr;

	if (demanded_mode() & ~hints->mode)
		return false;
	if ((demanded_mr_mode() | (gets_hmem(hints) ? FI_MR_HMEM : 0)) &
	    ~(domain ? domain->mr_mode : 0))
		return false;
	if (wants_fence(hints) && !offers(OFFER_FENCE))
		return false;
	if (domain && (domain->cq_data_size > cq_data_limit(hints) || domain->mr_iov_limit > 1))
		return false;
	if (rx && ((rx->msg_order & ~allowed_order()) || rx->iov_limit > 1))
		return false;
	if (tx && ((tx->msg_order & ~allowed_order()) || tx->iov_limit > MAX_SEGMENTS ||
		   tx->rma_iov_limit > MAX_SEGMENTS))
		return false;
	return !(tx && withholds(WITHHOLD_DELIVERY) && (tx->op_flags & FI_DELIVERY_COMPLETE));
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
	if (real->rx_attr)
		real->rx_attr->mode &= ~EMULATED_MODES;
	if (real->ep_attr)
		real->ep_attr->msg_prefix_size = 0;
	if (real->fabric_attr)
		real->fabric_attr->fabric =
			(struct fid_fabric *)unwrap((struct fid *)real->fabric_attr->fabric);
	if (real->domain_attr) {
		real->domain_attr->domain =
			(struct fid_domain *)unwrap((struct fid *)real->domain_attr->domain);
		real->domain_attr->mr_mode &= ~EMULATED_MR_MODES;
		if (demands(DEMAND_MR_RAW))
			real->domain_attr->mr_key_size = sizeof(uint64_t);
	}
	return real;
}

/* The software providers never ask for pointers as targets, but take them when told to. */
struct fi_info *info_for_provider(const struct fi_info *info)
{
	struct fi_info *real = hints_for_provider(info);

	if (real->domain_attr && demands(DEMAND_MR_VIRT_ADDR))
		real->domain_attr->mr_mode |= FI_MR_VIRT_ADDR;
	return real;
}

/* Only where the target translates addresses can a device pointer become its alias: not in shm. */
static bool can_reach_device(const struct fi_info *info)
{
	const char *name = info->fabric_attr->prov_name;

	return strncmp(name, "tcp", 3) == 0 || strncmp(name, "udp", 3) == 0;
}

/* Frees the entries that cannot give what the hints were offered. */
struct fi_info *keep_suitable(struct fi_info *list, const struct fi_info *hints)
{
	for (struct fi_info **at = &list; *at;) {
		struct fi_info *info = *at;

		if (!gets_hmem(hints) || can_reach_device(info)) {
			at = &info->next;
			continue;
		}
		*at = info->next;
		info->next = NULL;
		fi_freeinfo(info);
	}
	return list;
}

static void add_hmem(struct fi_info *info)
{
	info->caps |= FI_HMEM;
	info->tx_attr->caps |= FI_HMEM;
	info->rx_attr->caps |= FI_HMEM;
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
	if (demands(DEMAND_MSG_PREFIX))
		info->ep_attr->msg_prefix_size = PREFIX_SIZE;
	if (demands(DEMAND_MR_RAW))
		info->domain_attr->mr_key_size = RAW_KEY_SIZE;
}

void info_for_program(struct fi_info *info, const struct fi_info *hints)
{
	uint64_t fence = wants_fence(hints) ? FI_FENCE : 0;

	add_demands(info, hints);
	if (gets_hmem(hints))
		add_hmem(info);
	info->caps = (info->caps & ~FI_FENCE) | fence;
	info->tx_attr->caps = (info->tx_attr->caps & ~FI_FENCE) | fence;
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
	lower_to(&info->rx_attr->iov_limit, 1);
	/* The provider points these at its open objects, which the program must not reach. */
	info->fabric_attr->fabric = hints && hints->fabric_attr ? hints->fabric_attr->fabric : NULL;
	info->domain_attr->domain = hints && hints->domain_attr ? hints->domain_attr->domain : NULL;
}
