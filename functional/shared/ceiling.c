#include "ceiling.h"

static size_t ceiling(const struct port *port, uint64_t kind, bool injects)
{
	const struct fi_info *info = port->trial->info;
	size_t size = injects ? info->tx_attr->inject_size : info->ep_attr->max_msg_size;
	size_t prefix = kind & (FI_MSG | FI_TAGGED) ? provider_prefix(info, FI_SEND) : 0;

#if HEADERS_AT_LEAST(1, 22)
	static const int options[][2] = { { FI_OPT_MAX_MSG_SIZE, FI_OPT_INJECT_MSG_SIZE },
					  { FI_OPT_MAX_TAGGED_SIZE, FI_OPT_INJECT_TAGGED_SIZE },
					  { FI_OPT_MAX_RMA_SIZE, FI_OPT_INJECT_RMA_SIZE },
					  { FI_OPT_MAX_ATOMIC_SIZE, FI_OPT_INJECT_ATOMIC_SIZE } };
	int row = kind == FI_MSG ? 0 : kind == FI_TAGGED ? 1 : kind == FI_RMA ? 2 : 3;
	size_t own, length = sizeof(own);

	if (!fi_getopt(&port->ep->fid, FI_OPT_ENDPOINT, options[row][injects], &own, &length))
		size = min_u64(size, own);
#endif
	return size - min_u64(size, prefix);
}

size_t transfer_ceiling(const struct port *port, uint64_t kind)
{
	return ceiling(port, kind, false);
}

size_t inject_ceiling(const struct port *port, uint64_t kind)
{
	return ceiling(port, kind, true);
}
