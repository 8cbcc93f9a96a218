/* The fabric's wrapper, from which all others are opened. */
#include "strict.h"

static int no_wait_set(struct fid_fabric *fid, struct fi_wait_attr *attr, struct fid_wait **out)
{
	(void)fid, (void)attr, (void)out;
	return -FI_ENOSYS;
}

/* The real wait object knows nothing of work that a wrapper holds. */
static bool must_stay_awake(struct fid *fid)
{
	return fid->fclass == FI_CLASS_CNTR ||
	       (fid->fclass == FI_CLASS_CQ && cq_has_work((struct cq *)fid));
}

static int fabric_trywait(struct fid_fabric *fid, struct fid **fids, int count)
{
	for (int i = 0; i < count; i++) {
		struct fid *real = unwrap(fids[i]);
		int ret = fi_trywait(((struct object *)fid)->real.fabric, &real, 1);

		if (ret)
			return ret;
		if (must_stay_awake(fids[i]))
			return -FI_EAGAIN;
	}
	return 0;
}

static struct fi_ops_fabric fabric_ops = {
	.size = sizeof(struct fi_ops_fabric),
	.domain = domain_open,
	.passive_ep = passive_open,
	.eq_open = eq_open,
	.wait_open = no_wait_set,
	.trywait = fabric_trywait,
};

struct fid_fabric *fabric_wrap(struct fid_fabric *real, void *context)
{
	struct fabric *fabric = allocate(sizeof(*fabric));

	object_init(&fabric->object, FI_CLASS_FABRIC, context, object_close);
	fabric->object.real.fabric = real;
	fabric->object.as.fabric.ops = &fabric_ops;
	fabric->object.as.fabric.api_version = real->api_version;
	pthread_mutex_init(&fabric->lock, NULL);
	list_init(&fabric->connectors);
	return &fabric->object.as.fabric;
}
