/* From agreed options to links that are ready for the first transfer. */
#include <stdlib.h>
#include <string.h>

#include "control/child.h"
#include "memory/budget.h"
#include "session/buffers.h"
#include "session/describe.h"
#include "session/placement.h"
#include "session/plan.h"

static int check_memory(struct session *s, const struct size_list *sizes)
{
	/* Read before the exchange, after which the peer starts to take its share. */
	uint64_t available = memory_available(), ours = plan_bytes(s, sizes), theirs;

	TRY(channel_trade_numbers(&s->channel, "memory", &ours, &theirs, 1));
	TRY(plan_check_memory(s, sizes, theirs, available));
	TRY(session_check_limit(s, ours, s->err));
	s->bytes_held = ours + (s->peer.same_host ? theirs : 0);
	channel_allow_for(&s->channel, max_u64(s->bytes_held, theirs) / 64);
	return 0;
}

static int open_links(struct session *s)
{
	const struct scope *scope = &s->scope;
	bool has_notices = (scope->ops & op_bit(OP_WRITEDATA)) || s->write_proof == PROOF_CQ_DATA;

	/* Threads must not share a cache line. */
	s->links = must(aligned_alloc(_Alignof(struct link), s->cfg->threads * sizeof(*s->links)));
	memset(s->links, 0, s->cfg->threads * sizeof(*s->links));
	s->link_count = (unsigned)s->cfg->threads;
	TRY(plan_work(s));
	/* Each time anew, since what the provider takes for an endpoint is not known before. */
	for (unsigned i = 0; i < s->link_count; i++) {
		TRY(check_memory(s, &s->sizes));
		TRY(link_open(&s->links[i], &s->channel, scope->is_varied ? scope->widest : 0,
			      has_notices));
	}
	return check_memory(s, &s->sizes);
}

static int keep_links_going(void *context)
{
	struct session *s = context;

	for (unsigned i = 0; i < s->link_count; i++)
		TRY(endpoint_poll(&s->links[i].ep));
	return 0;
}

static int start_apart(struct session *s)
{
	uint64_t ours = (uint64_t)placement_core(), theirs;

	TRY(channel_trade_numbers(&s->channel, "core", &ours, &theirs, 1));
	session_part_cores(s, ours, theirs);
	return 0;
}

/* On one host the server chooses first, so that the client can keep clear of it. */
static int pin_automatically(struct session *s)
{
	cpu_set_t taken;
	json_t *reply;

	for (int turn = 0; turn < 2; turn++) {
		TRY(channel_exchange(&s->channel, "cores",
				     json_pack("{s:o}", "pinned", placement_pinned(s->cfg)),
				     &reply));
		placement_read_cores(s->peer.same_host ? json_object_get(reply, "pinned") : NULL,
				     &taken);
		json_decref(reply);
		if (s->cfg->pin.is_auto && s->is_client == turn)
			TRY(placement_auto(s->cfg, s->info, device_for(&s->devices, 0), &taken,
					   s->err));
	}
	return 0;
}

int session_equip(struct session *s, uint64_t caps, enum style style)
{
	s->base_style = style;
	if (s->peer.same_host)
		TRY(neighbour_open(&s->neighbour, &s->channel, s->is_client));
	TRY(devices_open(&s->devices, s->cfg, s->err));
	TRY(trade_memory_kinds(s));
	TRY(plan_provider(s, caps));
	TRY(pin_automatically(s));
	TRY(open_links(s));
	s->channel.idle = keep_links_going;
	s->channel.idle_context = s;
	TRY(plan_trade_limits(s));

	uint64_t huge_before = huge_bytes_in_use();

	for (unsigned i = 0; i < s->link_count; i++) {
		TRY(link_equip(&s->links[i], &s->sizes));
		TRY(session_check_limit(s, 0, s->err));
	}
	s->first_largest = sizes_largest(&s->sizes) + 1;
	s->shape.op = UNSET;
	if (s->cfg->fork_child)
		TRY(child_fork_briefly(s->cfg->timeout_ns, s->err));
	TRY(devices_enter(&s->devices, s->err));
	TRY(trade_memory_kinds(s));
	TRY(trade_descriptions(s, max_u64(huge_bytes_in_use(), huge_before) - huge_before));
	session_unlink(s);
	return start_apart(s);
}

static int replace_buffers(struct session *s, uint64_t size)
{
	const struct size_list one = { .count = 1, .bytes = { size } };

	for (unsigned i = 0; i < s->link_count; i++)
		link_drop_buffers(&s->links[i]);
	TRY(channel_barrier(&s->channel, "dropped"));
	TRY(check_memory(s, &one));
	for (unsigned i = 0; i < s->link_count; i++)
		TRY(buffers_open(&s->links[i], &one));
	return devices_enter(&s->devices, s->err);
}

int session_retune(struct session *s, uint64_t size)
{
	const struct config *cfg = s->cfg;
	struct shape shape = { cfg->op, size, slots_for(&s->links[0], size).count };

	for (unsigned i = 0; i < s->link_count; i++)
		TRY(link_retune(&s->links[i]));
	if (cfg->endpoint == ENDPOINT_DGRAM || !memcmp(&shape, &s->shape, sizeof(shape)))
		return 0;
	s->shape = shape;
	return replace_buffers(s, size);
}
