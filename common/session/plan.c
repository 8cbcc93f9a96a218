#include "session/plan.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "session/choice.h"

#define MESSAGE_OPS (1U << OP_MSG | 1U << OP_TAGGED)
#define UNSEEN_OPS (1U << OP_WRITE | 1U << OP_BASE | 1U << OP_FRESH | 1U << OP_CACHED)

static bool either_side_uses(const struct session *s, enum method method)
{
	return s->memory[SIDE_CLIENT].method == method || s->memory[SIDE_SERVER].method == method;
}

static enum style style_of(const struct session *s)
{
	const struct config *cfg = s->cfg;

	/* A read is a round trip by itself. */
	if (s->base_style == STYLE_PINGPONG && cfg->op == OP_READ)
		return STYLE_SINGLE;
	if (s->base_style == STYLE_SINGLE && (cfg->window > 1 || cfg->direction == DIRECTION_BI))
		return STYLE_STREAM;
	return s->base_style;
}

/* Whether base atomics may be timed one by one. Only delivery completion brings them a reply. */
static bool awaits_base_atomics(const struct session *s, unsigned ops)
{
	return (ops & op_bit(OP_BASE)) && (s->scope.is_varied || style_of(s) == STYLE_SINGLE);
}

static void add_ops(struct needs *needs, const struct session *s, unsigned ops)
{
	needs->caps |=
		(ops & op_bit(OP_MSG) ? FI_MSG : 0) | (ops & op_bit(OP_TAGGED) ? FI_TAGGED : 0);
	needs->cq_data |= (ops & op_bit(OP_WRITEDATA)) != 0;
	if (awaits_base_atomics(s, ops))
		needs->level = FI_DELIVERY_COMPLETE;
}

/* Operations that a command may ask for later, as far as they come free with the same provider. */
static void add_optional_ops(struct session *s, struct needs *needs)
{
	for (uint64_t op = 0; op < OP_COUNT; op++) {
		struct needs more = *needs;

		/* Tags would put a connected endpoint's plain messages on a shared context too. */
		if (!(s->scope.optional_ops & ~s->scope.ops & op_bit(op)) ||
		    (op == OP_TAGGED && s->cfg->endpoint == ENDPOINT_MSG))
			continue;
		add_ops(&more, s, op_bit(op));
		if (provider_upgrade(needs, &more, &s->info))
			s->scope.ops |= op_bit(op);
	}
}

static void choose_write_proof(struct session *s, struct needs *needs)
{
	bool has_base = s->scope.ops & op_bit(OP_BASE);

	/* Flows that need the level ask for it with each transfer; the others must not inherit it.
	 */
	if (!s->cfg->delivery_complete) {
		needs->level = 0;
		s->info->tx_attr->op_flags &= ~FI_DELIVERY_COMPLETE;
	}
	s->write_proof = PROOF_DELIVERY;
	if (!(s->scope.ops & UNSEEN_OPS) || s->base_style == STYLE_PINGPONG ||
	    (has_base && !s->scope.is_varied && style_of(s) == STYLE_SINGLE))
		return;
	/* Where local completion is what is timed, checks are not, so polling costs nothing. */
	s->write_proof = provider_prove_writes(needs, s->base_style == STYLE_SINGLE && !has_base,
					       s->scope.ops & op_bit(OP_WRITE), &s->info);
	if (!s->cfg->delivery_complete)
		s->info->tx_attr->op_flags &= ~FI_DELIVERY_COMPLETE;
}

static int agree_on_provider(struct session *s)
{
	const char *ours = s->info->fabric_attr->prov_name, *theirs;
	json_t *reply;
	int proof, ops;

	TRY(channel_exchange(&s->channel, "provider",
			     json_pack("{s:s,s:i,s:i}", "name", ours, "proof", s->write_proof,
				       "ops", s->scope.ops),
			     &reply));
	if (json_unpack(reply, "{s:s,s:i,s:i}", "name", &theirs, "proof", &proof, "ops", &ops)) {
		channel_malformed(&s->channel, "provider");
	} else if (strcmp(ours, theirs) != 0) {
		error_set(
			s->err, STATUS_FAILED,
			"the peers disagree: the provider is '%.60s' on the server and '%.60s' on "
			"the client; name one in full with -p",
			s->is_client ? theirs : ours, s->is_client ? ours : theirs);
	} else {
		s->scope.ops &= (unsigned)ops;
		if (proof != (int)s->write_proof)
			s->write_proof = PROOF_PATTERN; /* the one that every provider allows */
	}
	json_decref(reply);
	return s->err->status;
}

int plan_provider(struct session *s, uint64_t caps)
{
	const struct config *cfg = s->cfg;
	struct needs needs = {
		.cfg = cfg,
		.caps = s->scope.ops & MESSAGE_OPS ? caps & ~(FI_MSG | FI_TAGGED) : caps,
		.provider = cfg->provider[0] ? cfg->provider : NULL,
		.names_alternatives = true,
		.largest = sizes_largest(&cfg->sizes),
		.level = cfg->delivery_complete ? FI_DELIVERY_COMPLETE : 0,
		.direct = either_side_uses(s, METHOD_DIRECT) || either_side_uses(s, METHOD_DMABUF),
		.remote_peer = !s->neighbour.line,
	};

	/* The server's signals and its data then go to the same receives. */
	if (op_is_message(cfg->op) && (cfg->direction == DIRECTION_BI || cfg->alternate))
		needs.order = FI_ORDER_SAS;
	add_ops(&needs, s, s->scope.ops);

	int status = choose_provider(&s->channel, &needs, &s->peer, &s->info);

	if (!s->is_quiet) {
		explain_providers(&s->peer, cfg);
		explain_paths(&s->peer, cfg);
	}
	TRY(status);
	if (s->peer.is_attach_denied && provider_is_shm(s->info) && !s->is_quiet)
		say("cross-memory attach is denied (by seccomp or kernel.yama.ptrace_scope), so "
		    "shm "
		    "copies large transfers twice");
	add_optional_ops(s, &needs);
	choose_write_proof(s, &needs);
	for (uint64_t op = 0; op < OP_COUNT; op++)
		s->size_limits[op] = s->info->ep_attr->max_msg_size;
	s->inject_limit = UINT64_MAX;
	return agree_on_provider(s);
}

static enum proof proof_of(const struct session *s)
{
	uint64_t op = s->cfg->op;

	if (!(op_bit(op) & UNSEEN_OPS))
		return op == OP_WRITEDATA  ? PROOF_CQ_DATA
		       : op_is_message(op) ? PROOF_RECEIPT
					   : PROOF_COMPLETION;
	if (s->style == STYLE_PINGPONG)
		return PROOF_LAST_BYTE;
	return op == OP_BASE && s->style == STYLE_SINGLE ? PROOF_DELIVERY : s->write_proof;
}

static void plan_link(const struct session *s, struct link *link, unsigned index)
{
	const struct config *cfg = s->cfg;
	bool both_post = cfg->direction == DIRECTION_BI || s->style == STYLE_PINGPONG;
	bool reversed = s->style == STYLE_REGISTRATION || (cfg->alternate && index % 2);
	/* Where one transfer at a time is meant, it need not also wait for its receiver. */
	bool runs_ahead = s->style == STYLE_SINGLE || (cfg->program->options & OPTS_THREADS);

	link->cfg = cfg;
	link->info = s->info;
	link->devices = &s->devices;
	link->any_staging = either_side_uses(s, METHOD_STAGED);
	link->overlaps_staging =
		link->any_staging && (s->style == STYLE_STREAM || s->style == STYLE_BATCH);
	link->index = index;
	link->is_client = s->is_client;
	link->posts = both_post || s->is_client != reversed;
	link->peer_posts = both_post || s->is_client == reversed;
	link->proof = s->proof;
	link->credit = runs_ahead ? max_u64(cfg->window, AHEAD_CREDIT) : cfg->window;
}

static int fit_sizes(struct session *s)
{
	const struct size_list *asked = &s->cfg->sizes;
	uint64_t limit = s->size_limits[s->cfg->op];

	s->sizes.count = 0;
	for (uint64_t i = 0; i < asked->count; i++) {
		if (!asked->bytes[i] && s->proof == PROOF_LAST_BYTE)
			return fail(s->err, STATUS_FAILED,
				    "-S 0: an empty write has no last byte to poll");
		if (asked->bytes[i] <= limit)
			s->sizes.bytes[s->sizes.count++] = asked->bytes[i];
	}
	if (s->sizes.count < asked->count && (!asked->is_preset || !s->sizes.count))
		return fail(s->err, STATUS_UNSUPPORTED,
			    "-S %" PRIu64 ": provider %s carries at most %" PRIu64 " bytes at once",
			    sizes_largest(asked), s->info->fabric_attr->prov_name, limit);
	/* After a loss a receive stays posted, so its buffer cannot be replaced. */
	if (s->cfg->endpoint == ENDPOINT_DGRAM && s->first_largest &&
	    sizes_largest(&s->sizes) >= s->first_largest)
		return fail(s->err, STATUS_FAILED,
			    "datagram buffers stay as they are, so the largest size must be given "
			    "at start");
	return 0;
}

static int check_scope(const struct session *s)
{
	const struct config *cfg = s->cfg;
	const char *op = config_word(cfg, &cfg->op);

	if (!(s->scope.ops & op_bit(cfg->op)))
		return fail(s->err, STATUS_UNSUPPORTED,
			    "this connection cannot do %s; start with -o %s", op, op);
	if (!s->size_limits[cfg->op])
		return fail(s->err, STATUS_UNSUPPORTED, "the provider has no %s atomic on %s", op,
			    config_word(cfg, &cfg->datatype));
	if (cfg->window > s->scope.widest)
		return fail(s->err, STATUS_FAILED,
			    "this connection has room for a window of %" PRIu64
			    "; start with -W %" PRIu64,
			    s->scope.widest, cfg->window);
	if (cfg->inject == UNSET || !cfg->inject)
		return 0;
	if (s->proof == PROOF_DELIVERY)
		return fail(s->err, STATUS_UNSUPPORTED,
			    "-j: these transfers need FI_DELIVERY_COMPLETE here, so none can be "
			    "injected");
	if (cfg->inject > s->inject_limit)
		return fail(s->err, STATUS_UNSUPPORTED,
			    "-j %" PRIu64 ": the provider injects at most %" PRIu64 " bytes",
			    cfg->inject, s->inject_limit);
	return 0;
}

int plan_work(struct session *s)
{
	s->style = style_of(s);
	s->proof = proof_of(s);
	for (unsigned i = 0; i < s->link_count; i++)
		plan_link(s, &s->links[i], i);
	TRY(check_scope(s));
	return fit_sizes(s);
}

int plan_trade_limits(struct session *s)
{
	const struct endpoint *ep = &s->links[0].ep;
	uint64_t ours[OP_COUNT + 1] = { [OP_COUNT] = ep->inject_max }, theirs[LENGTH(ours)];

	for (uint64_t op = 0; op < OP_COUNT; op++)
		if (s->scope.ops & op_bit(op))
			ours[op] = endpoint_size_limit(ep, op);
	TRY(channel_trade_numbers(&s->channel, "limits", ours, theirs, LENGTH(ours)));
	for (uint64_t op = 0; op < OP_COUNT; op++)
		s->size_limits[op] = min_u64(ours[op], theirs[op]);
	s->inject_limit = min_u64(ours[OP_COUNT], theirs[OP_COUNT]);
	return plan_work(s);
}

uint64_t plan_bytes(const struct session *s, const struct size_list *sizes)
{
	uint64_t bytes = 0;

	for (unsigned i = 0; i < s->link_count; i++)
		bytes = add_u64(bytes, link_bytes(&s->links[i], sizes));
	return bytes;
}

int plan_check_memory(const struct session *s, const struct size_list *sizes, uint64_t peer_bytes,
		      uint64_t available)
{
	uint64_t needed = add_u64(plan_bytes(s, sizes), s->peer.same_host ? peer_bytes : 0);

	if (needed <= available)
		return 0;
	return fail(s->err, ENOMEM,
		    "%" PRIu64 " slots of %" PRIu64 " bytes need %s%" PRIu64
		    " bytes of memory%s, but %" PRIu64 " are available; lower -S or %s",
		    s->cfg->slots, sizes_largest(sizes), needed == UINT64_MAX ? "over " : "",
		    needed, s->peer.same_host ? " for both sides" : "", available,
		    s->style == STYLE_BATCH ? "--blocks" : "-W or --slots");
}
