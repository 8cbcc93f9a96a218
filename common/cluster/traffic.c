/* fi_multinode: all the lanes of a pattern at once, each under a clock of its sender's. */
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "cluster/lane.h"
#include "cluster/shape.h"

/* Nothing completes for an injected write, and tcp queues them without limit. */
#define WRITES_PER_STEP 1024

struct traffic {
	struct itinerary it;
	struct region scratch;
	struct remote_region *sinks; /* by rank */
	uint64_t depth;              /* of each of a lane's pools */
	size_t lane_count;
	struct lane lanes[];
};

static void ask(struct job *job, struct needs *needs)
{
	struct config *cfg = job->cfg;

	cfg->op = own_number(cfg, OWN_TRANSFER) ? OP_WRITE : OP_TAGGED;
	needs->caps = FI_TAGGED | (cfg->op == OP_WRITE ? FI_RMA : 0);
	/* Each message is checked against the pattern of its place in the stream. */
	needs->order = cfg->op == OP_WRITE ? 0 : FI_ORDER_SAS;
	needs->level = cfg->delivery_complete ? FI_DELIVERY_COMPLETE : 0;
}

/* The most ranks that this one sends to, or hears from, in any chosen pattern. */
static uint64_t most_lanes(const struct job *job, bool outbound)
{
	unsigned rank = job->team.rank, size = job->team.size;
	uint64_t most = 0;

	for (enum shape_kind shape = 0; shape < SHAPE_COUNT; shape++) {
		uint64_t count = 0;

		for (unsigned peer = 0; pattern_is_chosen(job->cfg, shape) && peer < size; peer++)
			count += shape_place(shape, size, outbound ? rank : peer,
					     outbound ? peer : rank) >= 0;
		most = max_u64(most, count);
	}
	return most;
}

static struct slots slots_of(const struct job *job, uint64_t size, uint64_t count)
{
	const struct fi_info *info = job->session.info;
	uint64_t alignment = job->cfg->page_aligned ? (uint64_t)getpagesize() : CACHE_LINE;
	uint64_t headroom = round_up(
		max_u64(provider_prefix(info, FI_SEND), provider_prefix(info, FI_RECV)), alignment);

	return (struct slots){ count, size,
			       add_u64(headroom, round_up(max_u64(size, 1), alignment)), headroom };
}

/* What the full mesh posts at most. */
static uint64_t receives_wanted(const struct config *cfg)
{
	return (own_number(cfg, OWN_RANKS) - 1) *
	       (max_u64(cfg->window, SIGNALS_AHEAD) + SIGNALS_AHEAD);
}

static void ask_for_receives(struct fi_info *hints, const struct config *cfg)
{
	hints->rx_attr->size = receives_wanted(cfg);
}

/* tcp reports a short queue unless asked for a long one. */
static struct needs lengthen_queue(struct session *s, struct needs needs)
{
	struct needs longer = needs;

	longer.refine = ask_for_receives;
	longer.feature = "a receive queue for all the peers";
	if (s->info->rx_attr->size < receives_wanted(s->cfg))
		provider_upgrade(&needs, &longer, &s->info);
	return needs;
}

/* If one lane's receives could keep out another's, two ranks could wait for each other. */
static int agree_on_terms(struct job *job, const struct needs *asked, uint64_t out, uint64_t in)
{
	struct session *s = &job->session;
	struct config *cfg = job->cfg;
	struct needs needs = lengthen_queue(s, *asked);
	bool writes = cfg->op == OP_WRITE;
	uint64_t proof =
		writes ? provider_prove_writes(&needs, false, false, &s->info) : PROOF_RECEIPT;
	uint64_t room = s->info->rx_attr->size,
		 fewest = SIGNALS_AHEAD * out + (writes ? SIGNALS_AHEAD : 1) * in;
	uint64_t ours[] = { proof, room < fewest   ? 0
				   : writes || !in ? cfg->window
						   : (room - SIGNALS_AHEAD * out) / in };
	struct range all[LENGTH(ours)];

	if (!cfg->delivery_complete)
		s->info->tx_attr->op_flags &= ~FI_DELIVERY_COMPLETE;
	if (!ours[1])
		return fail(job->err, STATUS_UNSUPPORTED,
			    "so many peers need %" PRIu64
			    " posted receives, but provider %s takes %" PRIu64,
			    fewest, s->info->fabric_attr->prov_name, room);
	TRY(team_ranges(&job->team, "terms", ours, all, LENGTH(ours)));
	s->proof = all[0].least == all[0].most ? (enum proof)proof : PROOF_PATTERN;
	if (all[1].least < cfg->window && team_leads(&job->team))
		say("the provider's receive queue cuts the window to %" PRIu64, all[1].least);
	cfg->window = min_u64(cfg->window, max_u64(all[1].least, 1));
	return 0;
}

static int plan(struct job *job, const struct needs *needs, struct outfit *outfit)
{
	uint64_t out = most_lanes(job, true), in = most_lanes(job, false);

	TRY(agree_on_terms(job, needs, out, in));

	struct slots slots = slots_of(job, sizes_largest(&job->session.sizes), job->cfg->window);
	uint64_t bytes = mul_u64(slots.count, slots.stride);
	struct traffic *t = job->state =
		must(calloc(1, sizeof(*t) + (out + in) * sizeof(*t->lanes)));
	bool writes = job->cfg->op == OP_WRITE;

	t->it = (struct itinerary){ job, .scratch = &t->scratch, .signal = slots_of(job, 0, 1) };
	t->depth = max_u64(slots.count, SIGNALS_AHEAD);
	t->sinks = must(calloc(job->team.size, sizeof(*t->sinks)));
	*outfit = (struct outfit){ max_u64(out + in, 1) * t->depth, mul_u64(out, bytes),
				   mul_u64(in, bytes), FI_SEND | (writes ? FI_WRITE : 0),
				   FI_RECV | (writes ? FI_REMOTE_WRITE : 0) };
	return 0;
}

static struct pool share_of(const struct pool *whole, uint64_t first, uint64_t count)
{
	for (uint64_t i = first; i < first + count; i++)
		whole->free[i] = &whole->all[i];
	return (struct pool){
		whole->free + first, count, count, whole->all + first, count * sizeof(*whole->all),
		whole->context_mask
	};
}

static void add_lane(struct job *job, unsigned from, unsigned to, size_t at, size_t target_at)
{
	struct traffic *t = job->state;
	uint64_t first = t->lane_count * t->depth, window = job->cfg->window;
	struct lane *lane = &t->lanes[t->lane_count++];
	bool out = from == job->team.rank;

	*lane = (struct lane){ job->ep,  .from = from,          .to = to, .is_outbound = out,
			       .at = at, .target = t->sinks[to] };
	lane->target.address += target_at;
	lane->view.claim = NULL;
	lane->view.peer = job->addresses[out ? to : from];
	lane->view.sends = share_of(&job->ep.sends, first, out ? window : SIGNALS_AHEAD);
	lane->view.receives = share_of(&job->ep.receives, first,
				       out || job->cfg->op == OP_WRITE ? SIGNALS_AHEAD : window);
}

/* Each rank starts with the next one up, so that they do not all start with the same. */
static void lay_lanes(struct job *job, enum shape_kind shape, uint64_t size)
{
	struct traffic *t = job->state;
	struct slots slots = t->it.slots = slots_of(job, size, job->cfg->window);
	unsigned rank = job->team.rank, ranks = job->team.size;
	size_t bytes = slots.count * slots.stride, outbound = 0;

	t->lane_count = 0;
	for (unsigned ahead = 1; ahead < ranks; ahead++) {
		unsigned peer = (rank + ahead) % ranks;
		int there = shape_place(shape, ranks, rank, peer),
		    here = shape_place(shape, ranks, peer, rank);

		if (there >= 0)
			add_lane(job, rank, peer, outbound++ * bytes,
				 (size_t)there * bytes + slots.headroom);
		if (here >= 0)
			add_lane(job, peer, rank, (size_t)here * bytes, 0);
	}
}

static int claim(void *claimant, const struct fi_cq_data_entry *entry)
{
	struct job *job = claimant;
	struct traffic *t = job->state;
	uintptr_t context = (uintptr_t)entry->op_context;
	size_t at = min_u64(context - (uintptr_t)job->ep.sends.all,
			    context - (uintptr_t)job->ep.receives.all);
	size_t index = at / sizeof(struct operation) / t->depth;

	if (index >= t->lane_count)
		return fail(
			job->err, STATUS_FAILED,
			"the provider completed an operation that is not outstanding (context %p)",
			entry->op_context);
	return lane_absorb(&t->lanes[index], &t->it, entry);
}

static int prepare_lanes(struct job *job, const struct pass *pass, bool writes)
{
	struct traffic *t = job->state;
	struct itinerary *it = &t->it;
	uint64_t window = it->slots.count;

	it->writes = writes;
	it->count = pass->iterations;
	it->checked = pass->checked || job->session.proof == PROOF_PATTERN;
	it->in_rounds = it->checked || job->any_staging;
	it->step = it->in_rounds ? window
		   : writes      ? WRITES_PER_STEP
				 : div_up(window, SIGNALS_AHEAD);
	it->ahead = writes && !it->in_rounds ? SIGNALS_AHEAD * it->step : window;
	it->steps = div_up(it->count, it->step);
	for (size_t i = 0; i < t->lane_count; i++)
		TRY(lane_prepare(&t->lanes[i], it));
	return 0;
}

static int prepare(struct job *job, const struct pass *pass)
{
	return prepare_lanes(job, pass, job->cfg->op == OP_WRITE);
}

static int run_pass(struct job *job, const struct pass *pass, bool is_warmup)
{
	struct traffic *t = job->state;
	uint64_t start = now_ns();

	(void)pass;
	for (size_t busy = t->lane_count; busy;) {
		for (struct lane *lane = t->lanes; lane < t->lanes + t->lane_count; lane++) {
			if (lane->is_done)
				continue;
			TRY(lane_advance(lane, &t->it));
			busy -= lane->is_done;
			if (lane->is_done && !is_warmup)
				lane->measured_ns += now_ns() - start;
		}
		if (busy)
			TRY(endpoint_spin(&job->ep, "its transfers"));
	}
	return 0;
}

static int share_sinks(struct job *job)
{
	struct traffic *t = job->state;
	json_t *ours, *all;

	TRY(region_describe(&job->ep.registrar, &job->sink, &ours));

	int status = team_share(&job->team, "region", ours, &all);

	for (unsigned rank = 0; !status && rank < job->team.size; rank++)
		if (rank != job->team.rank)
			status = region_import(&job->ep.registrar, json_array_get(all, rank),
					       &t->sinks[rank]);
	json_decref(all);
	return status;
}

static int open_traffic(struct job *job)
{
	struct traffic *t = job->state;
	const struct pass greeting = { .iterations = 1 };
	uint64_t chosen = own_number(job->cfg, OWN_PATTERN);

	job->ep.claim = claim;
	job->ep.claimant = job;
	TRY(buffer_alloc(&t->scratch.buffer, &(struct buffer_plan){ 0 }, 2 * t->it.signal.stride,
			 job->err));
	TRY(region_register(&t->scratch, &job->ep.registrar, FI_SEND | FI_RECV));
	if (job->cfg->op == OP_WRITE)
		TRY(share_sinks(job));
	/* Providers connect on first use. That is set-up, so even -w 0 does not time it. */
	lay_lanes(job, chosen ? (enum shape_kind)(chosen - 1) : SHAPE_FULL_MESH, 0);
	TRY(prepare_lanes(job, &greeting, false));
	TRY(team_barrier(&job->team, "greet"));
	return run_pass(job, &greeting, true);
}

static int start(struct job *job, unsigned pattern, struct result *result)
{
	lay_lanes(job, (enum shape_kind)pattern, result->size);
	result->window = result->slots = job->cfg->window;
	result->transfers_per_iteration = shape_pairs((enum shape_kind)pattern, job->team.size);
	return 0;
}

static json_t *times(const struct job *job)
{
	const struct traffic *t = job->state;
	json_t *list = json_array();

	for (const struct lane *lane = t->lanes; lane < t->lanes + t->lane_count; lane++)
		if (lane->is_outbound)
			json_array_append_new(
				list, json_pack("[i,I]", lane->to, (json_int_t)lane->measured_ns));
	return list;
}

static void annotate(const struct job *job, json_t *all, json_t *record)
{
	const struct traffic *t = job->state;
	double bytes =
		(double)t->it.slots.size * json_number_value(json_object_get(record, "iterations"));
	json_t *pairs = json_object_get(record, "pairs"), *list, *entry;
	json_int_t ns, longest = 0;
	size_t from, i;
	int to;

	for (const struct lane *lane = t->lanes; lane < t->lanes + t->lane_count; lane++)
		if (lane->is_outbound)
			json_object_set_new(record, "call", json_string(lane->data.call));
	json_array_foreach (all, from, list) {
		json_array_foreach (list, i, entry) {
			if (json_unpack(entry, "[i,I]", &to, &ns) || ns <= 0)
				continue;

			double rate = bytes * 1e3 / (double)ns;
			json_t *pair = json_pack("{s:i,s:i,s:f}", "from", (int)from, "to", to,
						 "mb_per_s", rate);

			if (ns > longest)
				json_object_set(record, "slowest", pair);
			longest = ns > longest ? ns : longest;
			json_array_append_new(pairs, pair);
			if (job->cfg->own[OWN_TIMING].flag)
				say("%s, size %s, rank %zu to rank %d: %s MB/s",
				    json_string_value(json_object_get(record, "pattern")),
				    label_size(t->it.slots.size).text, from, to,
				    label_figure(rate).text);
		}
	}
}

static void close_traffic(struct job *job)
{
	struct traffic *t = job->state;

	if (!regions_close_first(&job->ep.registrar))
		endpoint_stop(&job->ep);
	for (unsigned rank = 0; rank < job->team.size; rank++)
		region_forget(&job->ep.registrar, &t->sinks[rank]);
	region_unregister(&t->scratch);
	region_free(&t->scratch);
	free(t->sinks);
}

const struct workload traffic = { SHAPE_COUNT, 1,        ask,   plan,     open_traffic, start,
				  prepare,     run_pass, times, annotate, close_traffic };
