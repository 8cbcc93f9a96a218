#include "fabric/region.h"

#include <unistd.h>

#include "base/text.h"

#define RAW_KEY_MAX 4096

static uint64_t event_flag(const struct region *region, const struct registrar *at)
{
	return region->counter && (at->info->domain_attr->mr_mode & FI_MR_RMA_EVENT) ? FI_RMA_EVENT
										     : 0;
}

static int register_dmabuf(struct region *region, struct registrar *at, struct fi_mr_attr attr,
			   struct error *err)
{
#if HEADERS_AT_LEAST(1, 20)
	const struct buffer *buffer = &region->buffer;

	if (!region->has_dmabuf)
		TRY(buffer->device->driver->export_dmabuf(buffer->device, buffer->home,
							  buffer->mapped, &region->dmabuf_fd, err));
	region->has_dmabuf = true;
	attr.dmabuf = &(struct fi_mr_dmabuf){ .fd = region->dmabuf_fd,
					      .len = buffer->size,
					      .base_addr = buffer->home };
	return optional(fi_mr_regattr(at->domain, &attr, FI_MR_DMABUF | event_flag(region, at),
				      &region->mr),
			"registering device memory by dmabuf", err);
#else
	(void)region, (void)at, (void)attr;
	return fail(err, STATUS_UNSUPPORTED, "that needs a build on libfabric 1.20 or later");
#endif
}

static int register_device(struct region *region, struct registrar *at, struct fi_mr_attr attr)
{
	static const enum fi_hmem_iface interfaces[DEVICE_KIND_COUNT] = {
		FI_HMEM_CUDA, FI_HMEM_ROCR, FI_HMEM_ZE, FI_HMEM_NEURON, FI_HMEM_SYNAPSEAI
	};
	const struct device *device = region->buffer.device;
	struct error *err = at->err, second_try = { 0 };

	attr.iface = interfaces[device->kind];
	attr.device.cuda = device->index; /* every member of that union is this int */
	TRY(device->driver->enter(device, err));
	if (at->cfg->dmabuf || at->needs_dmabuf)
		return register_dmabuf(region, at, attr, err);

	/* shm shares device memory by IPC only with this flag. */
	int code = fi_mr_regattr(at->domain, &attr, FI_HMEM_DEVICE_ONLY | event_flag(region, at),
				 &region->mr);

	if (!code)
		return 0;
	if (code == -FI_ENOSYS)
		return fail(err, STATUS_UNSUPPORTED,
			    "-D %s: this libfabric was built without support for it, or could not "
			    "load its libraries; build libfabric --with-%s, or add --stage",
			    config_word(at->cfg, &at->cfg->device),
			    config_word(at->cfg, &at->cfg->device));
	/* Without the peer-memory kernel module, dmabuf is the only way in. */
	at->needs_dmabuf = !register_dmabuf(region, at, attr, &second_try);
	if (at->needs_dmabuf)
		return 0;
	return fail(err, STATUS_UNSUPPORTED,
		    "the provider cannot register device memory (%s), nor by dmabuf (%s); load the "
		    "peer-memory kernel module, or add --stage",
		    fi_strerror(-code), second_try.text);
}

static int register_host(struct region *region, struct registrar *at, const struct fi_mr_attr *attr)
{
	int code = fi_mr_regattr(at->domain, attr, event_flag(region, at), &region->mr);

	if (code == -FI_ENOMEM)
		return fail(at->err, FI_ENOMEM,
			    "cannot register %zu bytes; the limit on locked memory (ulimit -l) may "
			    "be too low",
			    region->buffer.size);
	return required(code, "fi_mr_regattr", at->err);
}

int region_register(struct region *region, struct registrar *at, uint64_t access)
{
	int mode = at->info->domain_attr->mr_mode;
	bool direct = buffer_is_direct(&region->buffer), described = direct || (mode & FI_MR_LOCAL);
	struct iovec memory = { region->buffer.wire, region->buffer.size };

	if (!described && !(access & (FI_REMOTE_READ | FI_REMOTE_WRITE)))
		return 0;
	/* A region that is registered again keeps its key, so that keys never run out. */
	if (!region->requested_key)
		region->requested_key = ++at->keys_requested;

	struct fi_mr_attr attr = { .mr_iov = &memory,
				   .iov_count = 1,
				   .access = access,
				   .requested_key = region->requested_key };

	TRY(direct ? register_device(region, at, attr) : register_host(region, at, &attr));
	if (region->counter)
		TRY(optional(fi_mr_bind(region->mr, &region->counter->fid, FI_REMOTE_WRITE),
			     "counters on regions", at->err));
	if (mode & FI_MR_ENDPOINT)
		TRY(required(fi_mr_bind(region->mr, &at->ep->fid, 0), "fi_mr_bind", at->err));
	if ((mode & FI_MR_ENDPOINT) || event_flag(region, at))
		TRY(required(fi_mr_enable(region->mr), "fi_mr_enable", at->err));
	region->descriptor = described ? fi_mr_desc(region->mr) : NULL;
	return 0;
}

void region_free(struct region *region)
{
	if (region->has_dmabuf)
		close(region->dmabuf_fd);
	region->has_dmabuf = false;
	buffer_free(&region->buffer);
}

int region_unregister(struct region *region)
{
	int code = region->mr ? fi_close(&region->mr->fid) : 0;

	region->mr = NULL;
	region->descriptor = NULL;
	return code;
}

int region_describe(struct registrar *at, const struct region *region, json_t **description)
{
	int mode = at->info->domain_attr->mr_mode;
	uint64_t address = mode & FI_MR_VIRT_ADDR ? (uintptr_t)region->buffer.wire : 0;
	uint64_t key = 0, raw_base = 0;
	uint8_t raw[RAW_KEY_MAX];
	size_t raw_size = 0;

	if (region->mr && (mode & FI_MR_RAW)) {
		raw_size = sizeof(raw);
		TRY(required(fi_mr_raw_attr(region->mr, &raw_base, raw, &raw_size, 0),
			     "fi_mr_raw_attr", at->err));
	} else if (region->mr) {
		key = fi_mr_key(region->mr);
	}
	*description = json_pack("{s:I,s:I,s:I,s:o}", "address", (json_int_t)address, "key",
				 (json_int_t)key, "raw_base", (json_int_t)raw_base, "raw_key",
				 hex_json(raw, raw_size));
	return 0;
}

int region_import(struct registrar *at, json_t *description, struct remote_region *theirs)
{
	json_int_t address = 0, key = 0, raw_base = 0;
	uint8_t raw[RAW_KEY_MAX] = { 0 };
	size_t raw_size = 0;
	const char *hex;

	if (json_unpack(description, "{s:I,s:I,s:I,s:s}", "address", &address, "key", &key,
			"raw_base", &raw_base, "raw_key", &hex) ||
	    !hex_decode(hex, raw, sizeof(raw), &raw_size))
		return channel_malformed(at->channel, "region");
	*theirs = (struct remote_region){ (uint64_t)address, (uint64_t)key, false };
	if (raw_size)
		TRY(required(fi_mr_map_raw(at->domain, (uint64_t)raw_base, raw, raw_size,
					   &theirs->key, 0),
			     "fi_mr_map_raw", at->err));
	theirs->is_mapped = raw_size;
	return 0;
}

int region_exchange(struct registrar *at, const struct region *ours, struct remote_region *theirs)
{
	json_t *description, *reply;

	TRY(region_describe(at, ours, &description));
	TRY(channel_exchange(at->channel, "region", description, &reply));

	int status = region_import(at, reply, theirs);

	json_decref(reply);
	return status;
}

void region_forget(struct registrar *at, struct remote_region *remote)
{
	if (remote->is_mapped)
		fi_mr_unmap_key(at->domain, remote->key);
	remote->is_mapped = false;
}
