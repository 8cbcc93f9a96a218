#include "session/describe.h"

#include "base/text.h"
#include "session/host.h"
#include "session/placement.h"

static enum method own_method(const struct session *s)
{
	if (!s->devices.count)
		return METHOD_HOST;
	if (s->cfg->stage)
		return METHOD_STAGED;
	return s->cfg->dmabuf || (s->link_count && s->links[0].ep.registrar.needs_dmabuf)
		       ? METHOD_DMABUF
		       : METHOD_DIRECT;
}

int trade_memory_kinds(struct session *s)
{
	uint64_t ours[] = { own_method(s), s->devices.count ? s->cfg->device : 0 },
		 theirs[LENGTH(ours)];

	TRY(channel_trade_numbers(&s->channel, "kinds", ours, theirs, LENGTH(ours)));
	if (theirs[0] >= METHOD_COUNT || theirs[1] >= DEVICE_KIND_COUNT)
		return channel_malformed(&s->channel, "kinds");
	s->memory[session_side(s)] = (struct side_memory){ ours[0], ours[1] };
	s->memory[session_other_side(s)] = (struct side_memory){ theirs[0], theirs[1] };
	return 0;
}

static uint64_t host_bytes_of(const struct bank *bank)
{
	uint64_t bytes = 0;

	for (uint64_t i = 0; bank->regions && i < bank->layout.regions; i++)
		bytes += bank_buffer(bank, i)->mapped * (bank_is_staged(bank) ? 2 : 1);
	return bytes;
}

static json_t *describe_devices(const struct device_set *set)
{
	json_t *list = json_array();

	for (const struct device *device = set->items; device < set->items + set->count; device++)
		json_array_append_new(list,
				      json_pack("{s:i,s:o,s:o,s:o,s:o}", "index", device->index,
						"name", text_json(device->name), "pci_address",
						text_json(device->pci_address), "driver",
						text_json(device->driver_version), "runtime",
						text_json(device->runtime_version)));
	return list;
}

static const char *progress_name(const struct fi_info *info)
{
	enum fi_progress progress = info->domain_attr->data_progress;

	return progress == PROGRESS_CONTROL_UNIFIED ? "unified"
	       : progress == FI_PROGRESS_MANUAL     ? "manual"
						    : "auto";
}

json_t *describe_side(const struct session *s, uint64_t huge)
{
	json_t *host = host_describe();
	uint64_t bytes = 0;

	for (const struct link *link = s->links; link < s->links + s->link_count; link++)
		bytes += host_bytes_of(&link->source) + host_bytes_of(&link->sink);
	json_object_update_new(host, json_pack("{s:o,s:o,s:o,s:I,s:I,s:o}", "fabric",
					       text_json(s->info->fabric_attr->name), "domain",
					       text_json(s->info->domain_attr->name), "cores",
					       placement_cores(), "buffer_bytes", (json_int_t)bytes,
					       "huge_page_bytes", (json_int_t)min_u64(huge, bytes),
					       "devices", describe_devices(&s->devices)));
	json_object_set_new(host, "progress", json_string(progress_name(s->info)));
	json_object_set_new(host, "pinned", json_boolean(config_given(s->cfg, &s->cfg->pin)));
	json_object_set_new(host, "nic", host_nic(s->info));
	/* Between two addresses of one host, IP traffic crosses no link. */
	if (s->peer.same_network && s->peer.paths)
		json_object_set_new(json_object_get(host, "nic"), "mbit_per_s", json_null());
	return host;
}

int trade_descriptions(struct session *s, uint64_t huge_bytes)
{
	json_t *reply;

	s->hosts[session_side(s)] = describe_side(s, huge_bytes);
	TRY(channel_exchange(&s->channel, "host",
			     json_pack("{s:O}", "host", s->hosts[session_side(s)]), &reply));
	s->hosts[session_other_side(s)] = json_incref(json_object_get(reply, "host"));
	json_decref(reply);
	return json_is_object(s->hosts[session_other_side(s)])
		       ? 0
		       : channel_malformed(&s->channel, "host");
}
