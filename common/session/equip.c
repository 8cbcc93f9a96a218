/* From agreed options to links that are ready for the first transfer. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/arith.h"
#include "control/child.h"
#include "memory/budget.h"
#include "session/describe.h"
#include "session/placement.h"
#include "session/session.h"

static uint64_t largest_within(const struct size_list *sizes, uint64_t limit)
{
	uint64_t largest = 0;

	for (uint64_t i = 0; i < sizes->count; i++)
		if (sizes->bytes[i] <= limit)
			largest = max_u64(largest, sizes->bytes[i]);
	return largest;
}

static uint64_t smallest_of(const struct size_list *sizes)
{
	uint64_t smallest = UINT64_MAX;

	for (uint64_t i = 0; i < sizes->count; i++)
		smallest = min_u64(smallest, sizes->bytes[i]);
	return smallest;
}

static bool is_unseen_by_target(uint64_t op)
{
	return op == OP_WRITE || op == OP_BASE || op == OP_FRESH || op == OP_CACHED;
}

static enum proof choose_proof(struct session *s, const struct needs *needs)
{
	uint64_t op = s->cfg->op;

	if (!is_unseen_by_target(op))
		return op == OP_WRITEDATA  ? PROOF_CQ_DATA
		       : op_is_message(op) ? PROOF_RECEIPT
					   : PROOF_COMPLETION;
	if (s->style == STYLE_PINGPONG)
		return PROOF_LAST_BYTE;
	/* Where local completion is what is timed, checks are not, so polling costs nothing. */
	return provider_prove_writes(needs, s->style == STYLE_SINGLE, &s->info);
}

static bool either_side_uses(const struct session *s, enum method method)
{
	return s->memory[SIDE_CLIENT].method == method || s->memory[SIDE_SERVER].method == method;
}

static int choose_provider(struct session *s, uint64_t caps)
{
	const struct config *cfg = s->cfg;
	/* A base atomic has no reply but the one that delivery completion brings. */
	bool delivery = cfg->delivery_complete || (cfg->op == OP_BASE && s->style == STYLE_SINGLE);
	struct needs needs = {
		.cfg = cfg,
		.caps = cfg->op == OP_TAGGED ? (caps & ~FI_MSG) | FI_TAGGED : caps,
		.provider = cfg->provider[0] ? cfg->provider : NULL,
		.largest = largest_within(&cfg->sizes, UINT64_MAX),
		.cq_data = cfg->op == OP_WRITEDATA,
		/* The server's signals and its data then go to the same receives. */
		.order =
			op_is_message(cfg->op) && (cfg->direction == DIRECTION_BI || cfg->alternate)
				? FI_ORDER_SAS
				: 0,
		.level = delivery ? FI_DELIVERY_COMPLETE : 0,
		.direct = either_side_uses(s, METHOD_DIRECT) || either_side_uses(s, METHOD_DMABUF),
		.remote_peer = !s->neighbour.line,
	};

	TRY(provider_choose(&needs, &s->peer.home, &s->info, s->err));
	s->proof = choose_proof(s, &needs);
	return 0;
}

static int agree_on_provider(struct session *s)
{
	const char *ours = s->info->fabric_attr->prov_name, *theirs;
	json_t *reply;
	int proof;

	TRY(channel_exchange(&s->channel, "provider",
			     json_pack("{s:s,s:i}", "name", ours, "proof", s->proof), &reply));
	if (json_unpack(reply, "{s:s,s:i}", "name", &theirs, "proof", &proof))
		channel_malformed(&s->channel, "provider");
	else if (strcmp(ours, theirs) != 0)
		error_set(
			s->err, STATUS_FAILED,
			"the peers disagree: the provider is '%.60s' on the server and '%.60s' on "
			"the client; name one in full with -p",
			s->is_client ? theirs : ours, s->is_client ? ours : theirs);
	else if (is_unseen_by_target(s->cfg->op) && s->style != STYLE_PINGPONG &&
		 proof != (int)s->proof)
		s->proof = PROOF_PATTERN; /* the one that every provider allows */
	json_decref(reply);
	return s->err->status;
}

static void plan_links(struct session *s)
{
	const struct config *cfg = s->cfg;
	bool both_post = cfg->direction == DIRECTION_BI || s->style == STYLE_PINGPONG;
	bool staging = either_side_uses(s, METHOD_STAGED);
	/* Where one transfer at a time is meant, it need not also wait for its receiver. */
	bool runs_ahead = s->style == STYLE_SINGLE || (cfg->program->options & OPTS_THREADS);

	/* Threads must not share a cache line. */
	s->links = must(aligned_alloc(_Alignof(struct link), cfg->threads * sizeof(*s->links)));
	for (unsigned i = 0; i < cfg->threads; i++) {
		bool reversed = s->style == STYLE_REGISTRATION || (cfg->alternate && i % 2);

		s->links[i] = (struct link){
			.cfg = cfg,
			.info = s->info,
			.devices = &s->devices,
			.any_staging = staging,
			.overlaps_staging =
				staging && (s->style == STYLE_STREAM || s->style == STYLE_BATCH),
			.index = i,
			.is_client = s->is_client,
			.posts = both_post || s->is_client != reversed,
			.peer_posts = both_post || s->is_client == reversed,
			.proof = s->proof,
			.credit = runs_ahead ? max_u64(cfg->window, 64) : cfg->window,
		};
	}
	s->link_count = (unsigned)cfg->threads;
}

static int fit_sizes(struct session *s, uint64_t limit)
{
	const struct size_list *asked = &s->cfg->sizes;

	s->sizes.count = 0;
	for (uint64_t i = 0; i < asked->count; i++)
		if (asked->bytes[i] <= limit)
			s->sizes.bytes[s->sizes.count++] = asked->bytes[i];
	if (s->sizes.count < asked->count && (!asked->is_preset || !s->sizes.count))
		return fail(s->err, STATUS_UNSUPPORTED,
			    "-S %" PRIu64 ": provider %s carries at most %" PRIu64 " bytes at once",
			    largest_within(asked, UINT64_MAX), s->info->fabric_attr->prov_name,
			    limit);
	return 0;
}

static int check_memory(struct session *s)
{
	uint64_t largest = largest_within(&s->sizes, UINT64_MAX);
	/* Read before the exchange, after which the peer starts to take its share. */
	uint64_t available = memory_available(), needed = 0, peer_needs;

	for (unsigned i = 0; i < s->link_count; i++)
		needed = add_u64(needed, link_bytes(&s->links[i], &s->sizes));
	TRY(channel_trade_numbers(&s->channel, "memory", &needed, &peer_needs, 1));
	if (s->peer.same_host)
		needed = add_u64(needed, peer_needs);
	if (needed > available)
		return fail(s->err, ENOMEM,
			    "%" PRIu64 " slots of %" PRIu64 " bytes need %s%" PRIu64
			    " bytes of memory%s, but %" PRIu64 " are available; lower -S or %s",
			    s->cfg->slots, largest, needed == UINT64_MAX ? "over " : "", needed,
			    s->peer.same_host ? " for both sides" : "", available,
			    s->style == STYLE_BATCH ? "--blocks" : "-W or --slots");
	channel_allow_for(&s->channel, max_u64(needed, peer_needs) / 64);
	return 0;
}

/* Open endpoints can have lower limits than the provider's, and the peers' can differ. */
static int settle_sizes(struct session *s)
{
	uint64_t ours = s->links[0].ep.size_limit, theirs;

	TRY(channel_trade_numbers(&s->channel, "limit", &ours, &theirs, 1));
	return fit_sizes(s, min_u64(ours, theirs));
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
	s->style = style;
	if (style == STYLE_PINGPONG && s->cfg->op == OP_WRITE && !smallest_of(&s->cfg->sizes))
		return fail(s->err, STATUS_FAILED, "-S 0: an empty write has no last byte to poll");
	if (s->peer.same_host)
		TRY(neighbour_open(&s->neighbour, &s->channel, s->is_client));
	TRY(devices_open(&s->devices, s->cfg, s->err));
	TRY(trade_memory_kinds(s));
	TRY(choose_provider(s, caps));
	TRY(agree_on_provider(s));
	if (s->proof == PROOF_DELIVERY && s->cfg->inject && s->cfg->inject != UNSET)
		return fail(s->err, STATUS_UNSUPPORTED,
			    "-j: these transfers need FI_DELIVERY_COMPLETE here, so none can be "
			    "injected");
	TRY(pin_automatically(s));
	plan_links(s);
	TRY(fit_sizes(s, s->info->ep_attr->max_msg_size));
	TRY(check_memory(s));
	for (unsigned i = 0; i < s->link_count; i++)
		TRY(link_open(&s->links[i], &s->channel));
	s->channel.idle = keep_links_going;
	s->channel.idle_context = s;
	TRY(settle_sizes(s));

	uint64_t huge_before = huge_bytes_in_use();

	for (unsigned i = 0; i < s->link_count; i++)
		TRY(link_equip(&s->links[i], &s->sizes));
	if (s->cfg->fork_child)
		TRY(child_fork_briefly(s->cfg->timeout_ns, s->err));
	TRY(devices_enter(&s->devices, s->err));
	TRY(trade_memory_kinds(s));
	TRY(trade_descriptions(s, max_u64(huge_bytes_in_use(), huge_before) - huge_before));
	session_unlink(s);
	return start_apart(s);
}
