#include "fabric/region.h"

#include "base/text.h"

#define RAW_KEY_MAX 4096

int region_register(struct region *region, struct endpoint *ep, uint64_t access)
{
	int mode = ep->info->domain_attr->mr_mode;
	struct iovec memory = { region->buffer.base, region->buffer.size };

	/* A region that is registered again keeps its key, so that keys never run out. */
	if (!region->requested_key)
		region->requested_key = ++ep->keys_requested;

	struct fi_mr_attr attr = { .mr_iov = &memory,
				   .iov_count = 1,
				   .access = access,
				   .requested_key = region->requested_key };

	if (!(mode & FI_MR_LOCAL) && !(access & (FI_REMOTE_READ | FI_REMOTE_WRITE)))
		return 0;

	int code = fi_mr_regattr(ep->domain, &attr, 0, &region->mr);

	if (code == -FI_ENOMEM)
		return fail(ep->err, FI_ENOMEM,
			    "cannot register %zu bytes; the limit on locked memory (ulimit -l) may "
			    "be too low",
			    memory.iov_len);
	TRY(required(code, "fi_mr_regattr", ep->err));
	if (mode & FI_MR_ENDPOINT) {
		TRY(required(fi_mr_bind(region->mr, &ep->ep->fid, 0), "fi_mr_bind", ep->err));
		TRY(required(fi_mr_enable(region->mr), "fi_mr_enable", ep->err));
	}
	if (mode & FI_MR_LOCAL)
		region->descriptor = fi_mr_desc(region->mr);
	return 0;
}

int region_unregister(struct region *region)
{
	int code = region->mr ? fi_close(&region->mr->fid) : 0;

	region->mr = NULL;
	region->descriptor = NULL;
	return code;
}

static int describe(struct endpoint *ep, const struct region *region, json_t **description)
{
	int mode = ep->info->domain_attr->mr_mode;
	uint64_t address = mode & FI_MR_VIRT_ADDR ? (uintptr_t)region->buffer.base : 0;
	uint64_t key = 0, raw_base = 0;
	uint8_t raw[RAW_KEY_MAX];
	size_t raw_size = 0;

	if (region->mr && (mode & FI_MR_RAW)) {
		raw_size = sizeof(raw);
		TRY(required(fi_mr_raw_attr(region->mr, &raw_base, raw, &raw_size, 0),
			     "fi_mr_raw_attr", ep->err));
	} else if (region->mr) {
		key = fi_mr_key(region->mr);
	}
	*description = json_pack("{s:I,s:I,s:I,s:o}", "address", (json_int_t)address, "key",
				 (json_int_t)key, "raw_base", (json_int_t)raw_base, "raw_key",
				 hex_json(raw, raw_size));
	return 0;
}

int region_exchange(struct endpoint *ep, const struct region *ours, struct remote_region *theirs)
{
	json_int_t address = 0, key = 0, raw_base = 0;
	uint8_t raw[RAW_KEY_MAX] = { 0 };
	size_t raw_size = 0;
	json_t *description, *reply;
	const char *hex;

	TRY(describe(ep, ours, &description));
	TRY(channel_exchange(ep->channel, "region", description, &reply));

	bool valid = !json_unpack(reply, "{s:I,s:I,s:I,s:s}", "address", &address, "key", &key,
				  "raw_base", &raw_base, "raw_key", &hex) &&
		     hex_decode(hex, raw, sizeof(raw), &raw_size);

	json_decref(reply);
	if (!valid)
		return channel_malformed(ep->channel, "region");
	*theirs = (struct remote_region){ (uint64_t)address, (uint64_t)key, false };
	if (raw_size)
		TRY(required(fi_mr_map_raw(ep->domain, (uint64_t)raw_base, raw, raw_size,
					   &theirs->key, 0),
			     "fi_mr_map_raw", ep->err));
	theirs->is_mapped = raw_size;
	return 0;
}

void region_forget(struct endpoint *ep, struct remote_region *remote)
{
	if (remote->is_mapped)
		fi_mr_unmap_key(ep->domain, remote->key);
	remote->is_mapped = false;
}
