/* The domain's wrapper, and progress for everything in it. */
#include "strict.h"

static struct fid_domain *real_domain(struct fid_domain *fid)
{
	return ((struct object *)fid)->real.domain;
}

void domain_progress(struct domain *domain)
{
	for (struct link *at = domain->endpoints.next; at != &domain->endpoints; at = at->next)
		hold_release(OWNER(at, struct endpoint, in_domain));
	for (struct link *at = domain->cqs.next; at != &domain->cqs; at = at->next)
		cq_drain(OWNER(at, struct cq, in_domain));
}

/* Address vectors need no wrapper. */
static int av_open(struct fid_domain *fid, struct fi_av_attr *attr, struct fid_av **out,
		   void *context)
{
	return fi_av_open(real_domain(fid), attr, out, context);
}

static int no_shared_transmitter(struct fid_domain *fid, struct fi_tx_attr *attr,
				 struct fid_stx **out, void *context)
{
	(void)fid, (void)attr, (void)out, (void)context;
	return -FI_ENOSYS;
}

static int query_atomic(struct fid_domain *fid, enum fi_datatype datatype, enum fi_op op,
			struct fi_atomic_attr *attr, uint64_t flags)
{
	return fi_query_atomic(real_domain(fid), datatype, op, attr, flags);
}

static int no_scalable_ep(struct fid_domain *fid, struct fi_info *info, struct fid_ep **out,
			  void *context)
{
	(void)fid, (void)info, (void)out, (void)context;
	return -FI_ENOSYS;
}

static int no_poll_set(struct fid_domain *fid, struct fi_poll_attr *attr, struct fid_poll **out)
{
	(void)fid, (void)attr, (void)out;
	return -FI_ENOSYS;
}

static struct fi_ops_domain domain_ops = {
	.size = sizeof(struct fi_ops_domain),
	.av_open = av_open,
	.cq_open = cq_open,
	.endpoint = endpoint_open,
	.scalable_ep = no_scalable_ep,
	.cntr_open = counter_open,
	.poll_open = no_poll_set,
	.stx_ctx = no_shared_transmitter,
	.srx_ctx = shared_receiver_open,
	.query_atomic = query_atomic,
};

static int domain_control(struct fid *fid, int command, void *arg)
{
	struct domain *domain = (struct domain *)fid;

	if (!demands(DEMAND_MR_RAW) || (command != FI_MAP_RAW_MR && command != FI_UNMAP_KEY))
		return object_control(fid, command, arg);
	pthread_mutex_lock(&domain->lock);
	int ret = command == FI_MAP_RAW_MR ? key_map(domain, arg)
					   : key_unmap(domain, *(uint64_t *)arg);

	pthread_mutex_unlock(&domain->lock);
	return ret;
}

static int domain_close(struct fid *fid)
{
	struct domain *domain = (struct domain *)fid;

	/* The real provider does not know of a region that was never enabled. */
	if (!list_empty(&domain->regions) || !list_empty(&domain->endpoints) ||
	    !list_empty(&domain->cqs))
		return -FI_EBUSY;
	if (!list_empty(&domain->mappings))
		violation("fi_close: the domain still has a key mapped by fi_mr_map_raw");
	bugs_drop_remains(domain);
	int ret = fi_close(unwrap(fid));

	if (!ret) {
		directory_close_all(domain);
		free(domain);
	}
	return ret;
}

int domain_open(struct fid_fabric *fid, struct fi_info *info, struct fid_domain **out,
		void *context)
{
	struct fi_info *real_info = info_for_provider(info);
	struct fid_domain *real;
	int ret = fi_domain(((struct object *)fid)->real.fabric, real_info, &real, context);

	fi_freeinfo(real_info);
	if (ret)
		return ret;
	struct domain *domain = allocate(sizeof(*domain));

	object_init(&domain->object, FI_CLASS_DOMAIN, context, domain_close);
	domain->object.ops.control = domain_control;
	domain->object.fabric = (struct fabric *)fid;
	domain->object.real.domain = real;
	domain->object.as.domain.ops = &domain_ops;
	domain->object.as.domain.mr = &region_ops;
	domain->has_hmem = info->caps & FI_HMEM;
	domain->protects_cqs = info->domain_attr->resource_mgmt == FI_RM_ENABLED;
	pthread_mutex_init(&domain->lock, NULL);
	list_init(&domain->endpoints);
	list_init(&domain->cqs);
	list_init(&domain->regions);
	list_init(&domain->mappings);
	list_init(&domain->directories);
	list_init(&domain->ops);
	list_init(&domain->remains);
	*out = &domain->object.as.domain;
	return 0;
}
