/* Registered memory, here and at the peer. */
#pragma once

#include "fabric/endpoint.h"
#include "memory/buffer.h"

struct region {
	struct buffer buffer;
	struct fid_mr *mr;
	uint32_t requested_key;
	void *descriptor; /* NULL unless the provider wants one */
	bool has_dmabuf;
	int dmabuf_fd;
};

struct remote_region {
	uint64_t address, key;
	bool is_mapped; /* FI_MR_RAW */
};

/* Registers the region's buffer, unless the access is only local and the provider does not care. */
int region_register(struct region *region, struct endpoint *ep, uint64_t access);
/* Returns libfabric's code. */
int region_unregister(struct region *region);

/* Frees the memory of a region that is not registered. */
void region_free(struct region *region);

/* Tells the peer how to reach `ours`, which may be unregistered, and learns the same of it. */
int region_exchange(struct endpoint *ep, const struct region *ours, struct remote_region *theirs);
void region_forget(struct endpoint *ep, struct remote_region *remote);

/* Whether regions have to be closed before the endpoint, and not after it. */
static inline bool regions_close_first(const struct endpoint *ep)
{
	return ep->info && (ep->info->domain_attr->mr_mode & FI_MR_ENDPOINT);
}
