/* Memory regions and their descriptors. */
#include <inttypes.h>

#include "strict.h"

#ifdef FI_MR_DMABUF
#define DEVICE_FLAGS (FI_HMEM_DEVICE_ONLY | FI_MR_DMABUF)
#else
#define DEVICE_FLAGS FI_HMEM_DEVICE_ONLY
#endif

struct region {
	struct object object; /* has no real region until it is enabled */
	struct domain *domain;
	struct link in_domain;
	struct endpoint *bound;
	struct iovec span, real_span; /* they differ for device memory */
	char *old_pages;              /* what a stale registration reaches instead */
	uint64_t flags;
	union {
		struct fi_mr_attr attr;
		char room[256]; /* a newer library reads a longer structure */
	};
};

static uint64_t remote_base(const struct region *region)
{
	return demands(DEMAND_MR_VIRT_ADDR) ? (uintptr_t)region->span.iov_base : 0;
}

static int choose_key(struct region *region)
{
	if (!demands(DEMAND_MR_PROV_KEY))
		return 0;
	return directory_add(region->domain, remote_base(region), region->span.iov_len,
			     region->attr.access, &region->attr.requested_key);
}

static void withdraw_key(struct region *region)
{
	if (demands(DEMAND_MR_PROV_KEY))
		directory_remove(region->domain, region->attr.requested_key);
}

static int region_enable(struct region *region)
{
	struct fid_mr *real;
	int ret = choose_key(region);

	if (ret)
		return ret;
	region->old_pages = bugs_in_region(region->domain, &region->attr, &region->real_span);
	ret = fi_mr_regattr(region->domain->object.real.domain, &region->attr, region->flags,
			    &real);
	if (ret) {
		withdraw_key(region);
		return ret;
	}
	region->object.real.mr = real;
	if (!demands(DEMAND_MR_RAW))
		region->object.as.mr.key = fi_mr_key(real);
	return 0;
}

static int region_bind(struct fid *fid, struct fid *other, uint64_t flags)
{
	struct region *region = (struct region *)fid;

	if (!demands(DEMAND_MR_ENDPOINT) || other->fclass != FI_CLASS_EP)
		return region->object.real.mr ? object_bind(fid, other, flags) : -FI_ENOSYS;
	if (region->bound)
		violation("fi_mr_bind: the region is already bound to an endpoint");
	pthread_mutex_lock(&region->domain->lock);
	region->bound = (struct endpoint *)other;
	pthread_mutex_unlock(&region->domain->lock);
	return 0;
}

static int region_control(struct fid *fid, int command, void *arg)
{
	struct region *region = (struct region *)fid;
	struct fid_mr *real = region->object.real.mr;

	if (command == FI_ENABLE && demands(DEMAND_MR_ENDPOINT)) {
		if (!region->bound)
			violation("fi_mr_enable: the region is not bound to an endpoint");
		pthread_mutex_lock(&region->domain->lock);
		int ret = real ? 0 : region_enable(region);

		pthread_mutex_unlock(&region->domain->lock);
		return ret;
	}
	if (!real)
		violation("%s: the region is not enabled",
			  command == FI_GET_RAW_MR ? "fi_mr_raw_attr" : "fi_control");
	if (command != FI_GET_RAW_MR || !demands(DEMAND_MR_RAW))
		return object_control(fid, command, arg);
	return key_export(fi_mr_key(real), remote_base(region), arg);
}

static int region_close(struct fid *fid)
{
	struct region *region = (struct region *)fid;
	struct domain *domain = region->domain;

	pthread_mutex_lock(&domain->lock);
	struct fid_mr *real = region->object.real.mr;
	int ret = real && !bug_keeps_region(domain, real, region->attr.access)
			  ? fi_close(&real->fid)
			  : 0;

	if (!ret) {
		if (real)
			withdraw_key(region);
		list_remove(&region->in_domain);
		free(region);
	}
	pthread_mutex_unlock(&domain->lock);
	return ret;
}

/* The real provider is told of host memory. */
static void use_alias(struct region *region, char *alias)
{
	region->real_span.iov_base = alias;
	region->attr.iface = FI_HMEM_SYSTEM;
	region->attr.device.reserved = 0;
	region->flags &= ~DEVICE_FLAGS;
	/* The software providers add this to each target, which turns it into the alias. */
	if (demands(DEMAND_MR_VIRT_ADDR))
		region->attr.offset = (uintptr_t)alias - (uintptr_t)region->span.iov_base;
}

static struct region *region_new(struct domain *domain, const struct fi_mr_attr *attr,
				 uint64_t flags, struct extent extent)
{
	/* Not the region's address, which malloc would hand out again after a close. */
	static atomic_uintptr_t descriptor = 0xde5c0000;
	struct region *region = allocate(sizeof(*region));

	object_init(&region->object, FI_CLASS_MR, attr->context, region_close);
	region->object.ops.bind = region_bind;
	region->object.ops.control = region_control;
	region->object.as.mr.key = FI_KEY_NOTAVAIL;
	region->object.as.mr.mem_desc = (void *)++descriptor;
	region->domain = domain;
	region->span = region->real_span = extent.span;
	region->flags = flags;
	/* Field by field, because the program may have been built with a shorter structure. */
	region->attr.mr_iov = &region->real_span;
	region->attr.iov_count = 1;
	region->attr.access = attr->access;
	region->attr.offset = attr->offset;
	region->attr.requested_key = attr->requested_key;
	region->attr.context = attr->context;
	region->attr.iface = attr->iface;
	region->attr.device = attr->device;
	if (extent.alias)
		use_alias(region, extent.alias);
	return region;
}

static int register_attr(struct fid *fid, const struct fi_mr_attr *attr, uint64_t flags,
			 struct fid_mr **out)
{
	struct domain *domain = (struct domain *)fid;

	if (!attr->iov_count)
		return -FI_EINVAL;
	if (attr->iov_count > 1)
		violation("fi_mr_reg: %zu segments exceed mr_iov_limit 1", attr->iov_count);
	if (!demands(DEMAND_MR_PROV_KEY) && attr->requested_key > UINT32_MAX)
		violation("fi_mr_reg: requested key %#" PRIx64 " does not fit 32 bits",
			  attr->requested_key);
	struct extent extent;
	int ret = device_locate(domain, attr, flags, &extent);

	if (ret)
		return ret;
	struct region *region = region_new(domain, attr, flags, extent);

	pthread_mutex_lock(&domain->lock);
	ret = demands(DEMAND_MR_ENDPOINT) ? 0 : region_enable(region);
	if (ret) {
		free(region);
	} else {
		list_append(&domain->regions, &region->in_domain);
		*out = &region->object.as.mr;
	}
	pthread_mutex_unlock(&domain->lock);
	return ret;
}

static int register_iov(struct fid *fid, const struct iovec *iov, size_t count, uint64_t access,
			uint64_t offset, uint64_t key, uint64_t flags, struct fid_mr **out,
			void *context)
{
	struct fi_mr_attr attr = { .mr_iov = iov,
				   .iov_count = count,
				   .access = access,
				   .offset = offset,
				   .requested_key = key,
				   .context = context };

	return register_attr(fid, &attr, flags, out);
}

static int register_buffer(struct fid *fid, const void *buf, size_t len, uint64_t access,
			   uint64_t offset, uint64_t key, uint64_t flags, struct fid_mr **out,
			   void *context)
{
	struct iovec iov = { (void *)buf, len };

	return register_iov(fid, &iov, 1, access, offset, key, flags, out, context);
}

struct fi_ops_mr region_ops = {
	.size = sizeof(struct fi_ops_mr),
	.reg = register_buffer,
	.regv = register_iov,
	.regattr = register_attr,
};

static struct region *region_named(struct domain *domain, const void *desc)
{
	for (struct link *at = domain->regions.next; at != &domain->regions; at = at->next) {
		struct region *region = OWNER(at, struct region, in_domain);

		if (region->object.as.mr.mem_desc == desc)
			return region;
	}
	return NULL;
}

void region_check_local(struct endpoint *ep, const char *call, const struct buffer *buffer,
			uint64_t access)
{
	struct region *region = region_named(ep->domain, buffer->desc);

	if (!region)
		violation("%s: descriptor %p names no open region", call, buffer->desc);
	if (!region->object.real.mr)
		violation("%s: the buffer's region is not enabled", call);
	if (region->bound && region->bound != ep && region->bound->receiver != ep)
		violation("%s: the buffer's region is bound to another endpoint", call);
	size_t offset = (uintptr_t)buffer->base - (uintptr_t)region->span.iov_base;

	if (!fits(offset, buffer->len, region->span.iov_len))
		violation("%s: %zu bytes at %p lie outside their region, %zu bytes at %p", call,
			  buffer->len, buffer->base, region->span.iov_len, region->span.iov_base);
	if (access & ~region->attr.access)
		violation("%s: the buffer's region lacks %s access", call,
			  fi_tostr(&access, FI_TYPE_CAPS));
}

/* Where a stale registration makes the buffer's bytes go, or NULL. */
char *region_stale_alias(struct domain *domain, const struct buffer *buffer)
{
	for (struct link *at = domain->regions.next; at != &domain->regions; at = at->next) {
		struct region *region = OWNER(at, struct region, in_domain);
		size_t offset = (uintptr_t)buffer->base - (uintptr_t)region->span.iov_base;

		if (region->old_pages && fits(offset, buffer->len, region->span.iov_len))
			return region->old_pages + offset;
	}
	return NULL;
}

/* The endpoint of the region whose key has these low bits, or NULL. */
struct endpoint *region_endpoint(struct domain *domain, uint32_t key)
{
	for (struct link *at = domain->regions.next; at != &domain->regions; at = at->next) {
		struct region *region = OWNER(at, struct region, in_domain);

		if (region->object.real.mr && (uint32_t)region->attr.requested_key == key)
			return region->bound;
	}
	return NULL;
}

void region_check_unbound(struct endpoint *ep)
{
	struct link *regions = &ep->domain->regions;

	for (struct link *at = regions->next; at != regions; at = at->next)
		if (OWNER(at, struct region, in_domain)->bound == ep)
			violation("fi_close: the endpoint still has a region bound to it");
}
