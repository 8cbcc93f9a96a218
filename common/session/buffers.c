#include "session/buffers.h"

#include <stdlib.h>
#include <unistd.h>

/* With staging, the slots hold this much by default, so that each copy is worth starting. */
#define STAGED_BYTES (32 * MIB)
#define STAGED_SLOTS_MAX 2048

static bool is_scatter(const struct config *cfg)
{
	return cfg->program->options & OPTS_SCATTER;
}

struct slots slots_for(const struct link *link, uint64_t size)
{
	const struct config *cfg = link->cfg;
	uint64_t alignment = cfg->page_aligned ? (uint64_t)getpagesize() : CACHE_LINE;
	uint64_t prefix =
		max_u64(provider_prefix(link->info, FI_SEND), provider_prefix(link->info, FI_RECV));
	struct slots slots = { .count = cfg->slots, .size = size, .guarded = is_scatter(cfg) };

	slots.headroom = slots.guarded            ? alignment
			 : op_is_message(cfg->op) ? round_up(prefix, alignment)
						  : 0;
	slots.stride =
		add_u64(slots.headroom, round_up(max_u64(size + slots.guarded, 1), alignment));
	if (link->overlaps_staging && !slots.guarded && !config_given(cfg, &cfg->slots))
		slots.count = max_u64(max_u64(cfg->window, 2),
				      min_u64(STAGED_BYTES / slots.stride, STAGED_SLOTS_MAX));
	return slots;
}

static struct layout layout_of(const struct config *cfg, bool is_source, uint64_t slots)
{
	if (!is_scatter(cfg))
		return (struct layout){ LAYOUT_ROUND_ROBIN, slots, 1 };
	return config_layout(cfg, is_source);
}

static uint64_t region_bytes(const struct link *link, const struct size_list *sizes, bool is_source,
			     uint64_t region)
{
	uint64_t planes = is_source && op_is_atomic(link->cfg->op) ? PLANE_COUNT : 1, bytes = 1;

	for (uint64_t i = 0; i < sizes->count; i++) {
		struct slots slots = slots_for(link, sizes->bytes[i]);
		struct layout layout = layout_of(link->cfg, is_source, slots.count);

		bytes = max_u64(bytes, mul_u64(planes * layout_before(&layout, region, slots.count),
					       slots.stride));
	}
	return bytes;
}

static struct buffer_plan plan_for(const struct link *link, uint64_t region)
{
	return (struct buffer_plan){ device_for(link->devices, region), link->cfg->stage,
				     link->cfg->huge_pages == SWITCH_ON };
}

/* Data flows from one side's source to the other's sink, whoever starts the transfer. */
static bool has_bank(const struct link *link, bool is_source)
{
	return is_source == (link->cfg->op == OP_READ) ? link->peer_posts : link->posts;
}

uint64_t buffers_host_bytes(const struct link *link, const struct size_list *sizes)
{
	struct buffer_plan plan = plan_for(link, 0);
	uint64_t bytes = 0;

	for (int is_source = 0; is_source < 2; is_source++)
		for (uint64_t i = 0;
		     has_bank(link, is_source) && i < layout_of(link->cfg, is_source, 1).regions;
		     i++)
			bytes = add_u64(
				bytes,
				buffer_host_bytes(&plan, region_bytes(link, sizes, is_source, i)));
	/* fi_mr_perf registers a further buffer like its sink. */
	if (link->is_client && (link->cfg->op == OP_FRESH || link->cfg->op == OP_CACHED))
		return mul_u64(bytes, 2);
	return bytes;
}

static uint64_t access_for(uint64_t op, bool is_source)
{
	if (op_is_message(op))
		return is_source ? FI_SEND : FI_RECV;
	if (op_is_atomic(op))
		return is_source ? FI_WRITE | FI_READ : FI_REMOTE_WRITE | FI_REMOTE_READ;
	if (op == OP_READ)
		return is_source ? FI_REMOTE_READ : FI_READ;
	return is_source ? FI_WRITE : FI_REMOTE_WRITE;
}

static int open_bank(struct link *link, struct bank *bank, const struct size_list *sizes)
{
	bool is_source = bank == &link->source;

	bank->layout = layout_of(link->cfg, is_source, link->cfg->slots);
	if (!has_bank(link, is_source))
		return 0;
	bank->regions = must(calloc(bank->layout.regions, sizeof(*bank->regions)));
	for (uint64_t i = 0; i < bank->layout.regions; i++) {
		struct buffer_plan plan = plan_for(link, i);

		TRY(buffer_alloc(&bank->regions[i].buffer, &plan,
				 region_bytes(link, sizes, is_source, i), link->ep.err));
		channel_note_progress(link->ep.channel);
		TRY(region_register(&bank->regions[i], &link->ep.registrar,
				    access_for(link->cfg->op, is_source)));
	}
	return 0;
}

int buffers_open(struct link *link, const struct size_list *sizes)
{
	struct bank *exposed = link_remote_bank(link);

	TRY(open_bank(link, &link->source, sizes));
	TRY(open_bank(link, &link->sink, sizes));
	if (op_is_message(link->cfg->op))
		return 0;
	exposed->remotes = must(calloc(exposed->layout.regions, sizeof(*exposed->remotes)));
	for (uint64_t i = 0; i < exposed->layout.regions; i++)
		TRY(region_exchange(&link->ep.registrar,
				    exposed->regions ? &exposed->regions[i] : &(struct region){ 0 },
				    &exposed->remotes[i]));
	return 0;
}

int buffers_alloc_like(const struct link *link, struct region *region, size_t size, bool huge_pages)
{
	struct buffer_plan plan = plan_for(link, 0);

	plan.huge_pages &= huge_pages;
	return buffer_alloc(&region->buffer, &plan, size, link->ep.err);
}

static void unregister_bank(struct link *link, struct bank *bank)
{
	for (uint64_t i = 0; i < bank->layout.regions; i++) {
		if (bank->remotes)
			region_forget(&link->ep.registrar, &bank->remotes[i]);
		if (bank->regions)
			region_unregister(&bank->regions[i]);
	}
}

void buffers_unregister(struct link *link)
{
	unregister_bank(link, &link->source);
	unregister_bank(link, &link->sink);
	region_unregister(&link->trial);
}

static void free_bank(struct bank *bank)
{
	for (uint64_t i = 0; bank->regions && i < bank->layout.regions; i++)
		region_free(&bank->regions[i]);
	free(bank->regions);
	free(bank->remotes);
	*bank = (struct bank){ 0 };
}

void buffers_free(struct link *link)
{
	free_bank(&link->source);
	free_bank(&link->sink);
	region_free(&link->trial);
}
