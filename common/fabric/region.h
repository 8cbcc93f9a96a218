/* Registered memory, here and at the peer. */
#pragma once

#include "control/channel.h"
#include "fabric/api.h"
#include "memory/buffer.h"

/* Where regions are registered. */
struct registrar {
	const struct config *cfg;
	const struct fi_info *info;
	struct fid_domain *domain;
	struct fid_ep *ep; /* for FI_MR_ENDPOINT */
	struct channel *channel;
	struct error *err;
	uint32_t keys_requested;
	bool needs_dmabuf; /* plain registration of device memory failed */
};

struct region {
	struct buffer buffer;
	struct fid_mr *mr;
	uint32_t requested_key;
	void *descriptor;         /* NULL unless the provider wants one */
	struct fid_cntr *counter; /* of remote writes, if any */
	bool has_dmabuf;
	int dmabuf_fd;
};

struct remote_region {
	uint64_t address, key;
	bool is_mapped; /* FI_MR_RAW */
};

/* Registers the region's buffer, unless the access is only local and the provider does not care. */
int region_register(struct region *region, struct registrar *at, uint64_t access);
/* Returns libfabric's code. */
int region_unregister(struct region *region);

/* Frees the memory of a region that is not registered. */
void region_free(struct region *region);

/* Tells the peer how to reach `ours`, which may be unregistered, and learns the same of it. */
int region_exchange(struct registrar *at, const struct region *ours, struct remote_region *theirs);

/* Its two halves, for a region that several peers reach. */
int region_describe(struct registrar *at, const struct region *region, json_t **description);
int region_import(struct registrar *at, json_t *description, struct remote_region *theirs);
void region_forget(struct registrar *at, struct remote_region *remote);

/* Whether regions have to be closed before the endpoint, and not after it. */
static inline bool regions_close_first(const struct registrar *at)
{
	return at->info && (at->info->domain_attr->mr_mode & FI_MR_ENDPOINT);
}
