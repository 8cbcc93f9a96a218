/* The options of active and passive endpoints. */
#include "strict.h"

static int option_get(struct fid *fid, int level, int name, void *value, size_t *len)
{
	return fi_getopt(unwrap(fid), level, name, value, len);
}

/* Every provider with FI_HMEM must take it. This one makes no CUDA calls, so any value suits. */
static bool is_cuda_permission(struct fid *fid, int level, int name)
{
#if FI_VERSION_GE(FI_VERSION(FI_MAJOR_VERSION, FI_MINOR_VERSION), FI_VERSION(1, 18))
	return level == FI_OPT_ENDPOINT && name == FI_OPT_CUDA_API_PERMITTED &&
	       fid->fclass == FI_CLASS_EP && ((struct endpoint *)fid)->domain->has_hmem;
#else
	(void)fid, (void)level, (void)name;
	return false;
#endif
}

static int option_set(struct fid *fid, int level, int name, const void *value, size_t len)
{
	if (is_cuda_permission(fid, level, name))
		return len == sizeof(bool) ? 0 : -FI_EINVAL;
	return fi_setopt(unwrap(fid), level, name, value, len);
}

static ssize_t no_size_left(struct fid_ep *fid)
{
	(void)fid;
	return -FI_ENOSYS;
}

struct fi_ops_ep option_ops = {
	.size = sizeof(struct fi_ops_ep),
	.cancel = endpoint_cancel,
	.getopt = option_get,
	.setopt = option_set,
	.rx_size_left = no_size_left,
	.tx_size_left = no_size_left,
};
