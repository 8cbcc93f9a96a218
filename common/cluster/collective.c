/* fi_multinode_coll: each collective that the provider advertises, timed and checked. */
#include <inttypes.h>
#include <rdma/fi_collective.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/pattern.h"
#include "base/text.h"
#include "cluster/job.h"

#define ROOT_RANK 0

/* How long the others wait in a checked barrier before one rank enters it. */
#define STRAGGLE_NS (2 * NS_PER_MS)

/* A block has the size that -S gives, and holds 64-bit integers. */
static const struct kind {
	enum fi_collective_op op;
	bool root_gives, root_gets; /* only the root does */
	bool deals;                 /* a rank gives one block for each rank */
	bool collects;              /* it gets one from each */
	bool sums;
} kinds[] = {
	{ FI_BARRIER },
	{ FI_ALLREDUCE, .sums = true },
	{ FI_ALLGATHER, .collects = true },
	{ FI_SCATTER, .root_gives = true, .deals = true },
	{ FI_GATHER, .root_gets = true, .collects = true },
	{ FI_REDUCE, .root_gets = true, .sums = true },
	{ FI_REDUCE_SCATTER, .deals = true, .sums = true },
	{ FI_ALLTOALL, .deals = true, .collects = true },
	/* Last, since ofi_rxm's can fail, and a failure ends the run. */
	{ FI_BROADCAST, .root_gives = true },
};

struct group {
	struct fid_av_set *set;
	struct fid_mc *mc;
	struct fi_context2 context;
	bool is_pending;
	uint64_t limits[LENGTH(kinds)]; /* of a block, in bytes; 0 if the provider lacks it */

	const struct kind *kind;
	struct label name;
	size_t size;
	bool has_timed_barrier;
	uint64_t measured_ns;
	uint64_t *expected, *term; /* a block each */
};

static void ask(struct job *job, struct needs *needs)
{
	job->cfg->op = OP_MSG;
	job->session.proof = PROOF_COMPLETION;
	needs->caps = FI_MSG | FI_COLLECTIVE;
}

static int plan(struct job *job, const struct needs *needs, struct outfit *outfit)
{
	/* The spare element per rank is for ofi_rxm, whose broadcast rounds its count up to them.
	 */
	uint64_t bytes = mul_u64(add_u64(sizes_largest(&job->session.sizes), sizeof(uint64_t)),
				 job->team.size);

	(void)needs;
	job->state = must(calloc(1, sizeof(struct group)));
	*outfit = (struct outfit){ 1, bytes, bytes, FI_SEND | FI_RECV, FI_SEND | FI_RECV, true };
	return 0;
}

static int claim(void *claimant, const struct fi_cq_data_entry *entry)
{
	struct job *job = claimant;
	struct group *g = job->state;

	if (entry->op_context != &g->context || !g->is_pending)
		return fail(
			job->err, STATUS_FAILED,
			"the provider completed a collective that is not outstanding (context %p)",
			entry->op_context);
	g->is_pending = false;
	return 0;
}

static uint64_t limit_of(const struct job *job, const struct kind *kind)
{
	struct fi_collective_attr attr = { kind->sums ? FI_SUM : FI_NOOP,
					   kind->op == FI_BARRIER ? FI_VOID : FI_UINT64 };

	if (fi_query_collective(job->ep.domain, kind->op, &attr, 0) ||
	    (attr.max_members && attr.max_members < job->team.size))
		return 0;
	return attr.datatype_attr.count ? mul_u64(attr.datatype_attr.count, sizeof(uint64_t))
					: UINT64_MAX;
}

static int query(struct job *job)
{
	struct group *g = job->state;
	struct range all[LENGTH(kinds)];
	char lacking[160] = "";
	bool any = false;

	for (size_t i = 0; i < LENGTH(kinds); i++)
		g->limits[i] = limit_of(job, &kinds[i]);
	TRY(team_ranges(&job->team, "collectives", g->limits, all, LENGTH(kinds)));
	for (unsigned i = 0; i < LENGTH(kinds); i++) {
		g->limits[i] = all[i].least;
		if (pattern_is_chosen(job->cfg, i) && !g->limits[i])
			text_join(lacking, sizeof(lacking), ", ", pattern_name(job->cfg, i).text);
		any |= pattern_is_chosen(job->cfg, i) && g->limits[i];
	}
	if (!any)
		return fail(job->err, STATUS_UNSUPPORTED, "provider %s does not offer %s",
			    job->ep.info->fabric_attr->prov_name, lacking);
	if (lacking[0] && team_leads(&job->team))
		say("left out, as the provider does not offer them: %s", lacking);
	return 0;
}

static int await_join(struct job *job)
{
	struct fi_eq_err_entry failure = { 0 };
	struct fi_eq_entry entry;
	uint32_t event;
	ssize_t code;

	while ((code = fi_eq_read(job->ep.eq, &event, &entry, sizeof(entry), 0)) == -FI_EAGAIN)
		TRY(endpoint_spin(&job->ep, "the ranks to join the group"));
	if (code == -FI_EAVAIL && fi_eq_readerr(job->ep.eq, &failure, 0) > 0)
		code = -abs(failure.err);
	if (code < 0)
		return endpoint_failed(&job->ep, code, "joining the group");
	if (event != FI_JOIN_COMPLETE)
		return fail(job->err, STATUS_FAILED, "joining the group gave the event %s",
			    fi_tostr(&event, FI_TYPE_EQ_EVENT));
	return 0;
}

static int join(struct job *job)
{
	struct group *g = job->state;
	/* libfabric 1.17 cannot make an empty set. */
	struct fi_av_set_attr attr = { job->team.size, job->addresses[0], job->addresses[0], 1 };
	size_t largest = max_u64(sizes_largest(&job->session.sizes), 1);
	fi_addr_t everyone;

	job->ep.claim = claim;
	job->ep.claimant = job;
	g->expected = must(malloc(largest));
	g->term = must(malloc(largest));
	TRY(query(job));
	TRY(required(fi_av_set(job->ep.av, &attr, &g->set, NULL), "fi_av_set", job->err));
	for (unsigned rank = 1; rank < job->team.size; rank++)
		TRY(required(fi_av_set_insert(g->set, job->addresses[rank]), "fi_av_set_insert",
			     job->err));
	TRY(required(fi_av_set_addr(g->set, &everyone), "fi_av_set_addr", job->err));
	TRY(team_barrier(&job->team, "join"));
	TRY(required(fi_join_collective(job->ep.ep, everyone, g->set, 0, &g->mc, &g->context),
		     "fi_join_collective", job->err));
	return await_join(job);
}

static int start(struct job *job, unsigned pattern, struct result *result)
{
	struct group *g = job->state;
	bool is_barrier = kinds[pattern].op == FI_BARRIER;

	if (!g->limits[pattern] || (is_barrier && g->has_timed_barrier))
		return 0;
	g->kind = &kinds[pattern];
	g->name = pattern_name(job->cfg, pattern);
	g->size = result->size = is_barrier ? 0 : result->size;
	g->has_timed_barrier |= is_barrier;
	g->measured_ns = 0;
	result->window = result->slots = 1;
	result->transfers_per_iteration = g->size <= g->limits[pattern];
	if (result->transfers_per_iteration)
		return 0;
	if (!job->cfg->sizes.is_preset)
		return fail(job->err, STATUS_UNSUPPORTED,
			    "-S %zu: the provider's %s takes at most %" PRIu64 " bytes", g->size,
			    g->name.text, g->limits[pattern]);
	if (team_leads(&job->team))
		say("%s of %zu bytes is left out, as the provider cannot carry it", g->name.text,
		    g->size);
	return 0;
}

static ssize_t call(const struct job *job, struct group *g)
{
	struct fid_ep *ep = job->ep.ep;
	void *in = job->source.buffer.wire, *in_desc = job->source.descriptor;
	void *out = job->sink.buffer.wire, *out_desc = job->sink.descriptor, *context = &g->context;
	fi_addr_t group = fi_mc_addr(g->mc), root = job->addresses[ROOT_RANK];
	size_t count = g->size / sizeof(uint64_t);
	bool is_root = job->team.rank == ROOT_RANK;

	switch (g->kind->op) {
	case FI_BARRIER:
		return fi_barrier(ep, group, context);
	case FI_BROADCAST:
		return fi_broadcast(ep, is_root ? in : out, count, is_root ? in_desc : out_desc,
				    group, root, FI_UINT64, 0, context);
	case FI_ALLREDUCE:
		return fi_allreduce(ep, in, count, in_desc, out, out_desc, group, FI_UINT64, FI_SUM,
				    0, context);
	case FI_ALLGATHER:
		return fi_allgather(ep, in, count, in_desc, out, out_desc, group, FI_UINT64, 0,
				    context);
	case FI_SCATTER:
		return fi_scatter(ep, in, count, in_desc, out, out_desc, group, root, FI_UINT64, 0,
				  context);
	case FI_GATHER:
		return fi_gather(ep, in, count, in_desc, out, out_desc, group, root, FI_UINT64, 0,
				 context);
	case FI_REDUCE:
		return fi_reduce(ep, in, count, in_desc, out, out_desc, group, root, FI_UINT64,
				 FI_SUM, 0, context);
	case FI_REDUCE_SCATTER:
		return fi_reduce_scatter(ep, in, count, in_desc, out, out_desc, group, FI_UINT64,
					 FI_SUM, 0, context);
	default:
		return fi_alltoall(ep, in, count, in_desc, out, out_desc, group, FI_UINT64, 0,
				   context);
	}
}

static int post(struct job *job)
{
	struct group *g = job->state;
	ssize_t code;

	g->is_pending = true;
	while ((code = call(job, g)) == -FI_EAGAIN)
		TRY(endpoint_spin(&job->ep, "the provider to take a collective"));
	return code ? endpoint_failed(&job->ep, code, g->name.text) : 0;
}

/* No rank may leave a barrier that the last one has not entered. */
static int post_with_straggler(struct job *job, unsigned straggler)
{
	const struct group *g = job->state;

	if (job->team.rank != straggler) {
		TRY(post(job));
		for (uint64_t until = now_ns() + STRAGGLE_NS; now_ns() < until;)
			TRY(endpoint_spin(&job->ep, g->name.text));
		if (!g->is_pending)
			return fail(job->err, STATUS_FAILED,
				    "a barrier completed before rank %u had entered it", straggler);
	}
	TRY(team_barrier(&job->team, "straggle"));
	return job->team.rank == straggler ? post(job) : 0;
}

static uint64_t key_of(const struct job *job, uint64_t iteration, unsigned from, unsigned block)
{
	return pattern_key((job->passes * TEAM_MAX + from) * TEAM_MAX + block, iteration);
}

static unsigned blocks_given(const struct job *job, const struct kind *kind)
{
	if (kind->root_gives && job->team.rank != ROOT_RANK)
		return 0;
	return kind->deals ? job->team.size : 1;
}

static unsigned blocks_got(const struct job *job, const struct kind *kind)
{
	if (job->team.rank == ROOT_RANK ? kind->op == FI_BROADCAST : kind->root_gets)
		return 0;
	return kind->collects ? job->team.size : 1;
}

/* What this block of the result should be. */
static void expect(const struct job *job, struct group *g, uint64_t iteration, unsigned block)
{
	unsigned dealt = g->kind->deals ? job->team.rank : 0;

	pattern_fill(g->expected, g->size,
		     key_of(job, iteration, g->kind->root_gives ? ROOT_RANK : block, dealt));
	for (unsigned from = 1; g->kind->sums && from < job->team.size; from++) {
		pattern_fill(g->term, g->size, key_of(job, iteration, from, dealt));
		for (size_t i = 0; i < g->size / sizeof(uint64_t); i++)
			g->expected[i] += g->term[i];
	}
}

static int give(struct job *job, uint64_t iteration, bool checked)
{
	const struct group *g = job->state;
	unsigned blocks = blocks_given(job, g->kind);

	for (unsigned block = 0; checked && block < blocks; block++)
		pattern_fill(job->source.buffer.view + block * g->size, g->size,
			     key_of(job, iteration, job->team.rank, block));
	return job_put_out(job, &job->source, 0, blocks * g->size, checked);
}

static int take(struct job *job, uint64_t iteration, bool checked)
{
	struct group *g = job->state;
	unsigned blocks = blocks_got(job, g->kind);
	struct mismatch mismatch;

	TRY(job_take_in(job, &job->sink, 0, blocks * g->size, checked));
	for (unsigned block = 0; checked && block < blocks; block++) {
		expect(job, g, iteration, block);
		if (!buffer_equals(&job->sink.buffer, block * g->size, g->expected, g->size,
				   &mismatch))
			return fail(job->err, STATUS_MISMATCH,
				    "data mismatch in %s %" PRIu64
				    " of size %zu, in block %u at offset %zu: expected 0x%02x, "
				    "found 0x%02x",
				    g->name.text, iteration, g->size, block, mismatch.offset,
				    mismatch.expected, mismatch.found);
	}
	return 0;
}

static int prepare(struct job *job, const struct pass *pass)
{
	(void)job, (void)pass;
	return 0;
}

static int run_pass(struct job *job, const struct pass *pass, bool is_warmup)
{
	struct group *g = job->state;
	uint64_t begin = now_ns();

	for (uint64_t i = 0; i < pass->iterations; i++) {
		TRY(give(job, i, pass->checked));
		/* Waiting for a straggler would be all that a measured pass showed. */
		if (g->kind->op == FI_BARRIER && pass->checked && is_warmup && !i)
			TRY(post_with_straggler(job, (unsigned)(job->passes % job->team.size)));
		else
			TRY(post(job));
		while (g->is_pending)
			TRY(endpoint_spin(&job->ep, g->name.text));
		TRY(take(job, i, pass->checked));
	}
	g->measured_ns += is_warmup ? 0 : now_ns() - begin;
	return 0;
}

static json_t *times(const struct job *job)
{
	return json_integer((json_int_t)((const struct group *)job->state)->measured_ns);
}

static void annotate(const struct job *job, json_t *all, json_t *record)
{
	const struct group *g = job->state;
	double iterations = json_number_value(json_object_get(record, "iterations"));
	json_t *ns;
	size_t rank;

	json_object_update_new(record, json_pack("{s:s,s:o}", "op", g->name.text, "call",
						 json_sprintf("fi_%s", g->name.text)));
	json_array_foreach (all, rank, ns)
		if (job->cfg->own[OWN_TIMING].flag)
			say("%s, size %s, rank %zu: %s usec", g->name.text,
			    label_size(g->size).text, rank,
			    label_figure(json_number_value(ns) / 1e3 / iterations).text);
}

static void leave(struct job *job)
{
	struct group *g = job->state;

	CLOSE_FID(g->mc);
	CLOSE_FID(g->set);
	free(g->expected);
	free(g->term);
}

const struct workload collectives = { LENGTH(kinds), sizeof(uint64_t), ask,   plan,     join, start,
				      prepare,       run_pass,         times, annotate, leave };
