#include <stdlib.h>

#include "shared/burst.h"

#define POOLS 2
#define BATCH_MIN 4
#define SIZE 256

/* Of the largest messages, a buffer holds this many. */
#define CAPACITY 3

/* The most that a provider is taken to align messages to. */
#define ALIGNMENT 64

enum {
	RECVMSG /* -M */
};

enum {
	USUAL,
	SENT_FIRST, /* before the buffer is posted */
	SET_LATE    /* the minimum, once the endpoint is enabled */
};

/* A buffer that is posted with FI_MULTI_RECV. */
struct pool {
	struct block *block;
	size_t minimum; /* FI_OPT_MIN_MULTI_RECV */
	struct op *op;
	bool *is_used;
	size_t end; /* of the last message */
};

static void set_minimum(struct port *port, void *minimum)
{
	OPTIONAL(port->trial, "FI_OPT_MIN_MULTI_RECV",
		 fi_setopt(&port->receiver->fid, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV, minimum,
			   sizeof(size_t)));
}

static struct port *open_with_minimum(struct trial *t, size_t minimum, uint64_t binding)
{
	struct port_plan plan = { .rx_flags = binding,
				  .before_enable = set_minimum,
				  .context = &minimum };

	if (t->variant != SET_LATE)
		return port_open(t, &plan);

	struct port *port = port_open(t, NULL);

	set_minimum(port, &minimum);
	return port;
}

static void pool_post(struct pool *pool, uint64_t completion)
{
	struct block *b = pool->block;
	struct trial *t = b->port->trial;
	struct iovec *iov = trial_alloc(sizeof(*iov));

	*iov = recv_iov(b, b->size);
	free(pool->is_used);
	pool->is_used = trial_alloc(b->size);
	pool->end = 0;
	pool->op = op_on(b, FI_RECV | FI_MSG, "the multi-receive into buffer %u", b->number);
	/* It may well be left over at the end. */
	pool->op->is_silent = true;

	struct fi_msg msg = { iov, &b->desc, 1, FI_ADDR_UNSPEC, pool->op };

	if (t->cfg->own[RECVMSG].flag)
		POST(t, fi_recvmsg(b->port->receiver, &msg, FI_MULTI_RECV | completion));
	else
		POST(t,
		     fi_recv(b->port->receiver, RECV_ARGS(b, b->size), FI_ADDR_UNSPEC, pool->op));
}

static void check_message(struct pool *pool, const struct completion *c, uint64_t seed)
{
	struct block *b = pool->block;
	struct trial *t = b->port->trial;
	size_t at = (uintptr_t)c->buf - (uintptr_t)b->data;

	expect_flags(c, FI_RECV, FI_SEND | FI_TAGGED);
	if (at > b->size || c->len > b->size - at)
		trial_fail(t,
			   "buf of %s: expected %zu bytes within the %zu at %p, found them at %p",
			   c->op->what, c->len, b->size, (void *)b->data, c->buf);
	if (memchr(pool->is_used + at, true, c->len))
		trial_fail(t,
			   "buf of %s: expected free space, found offset %zu, where %zu bytes "
			   "overlap an earlier message",
			   c->op->what, at, c->len);
	memset(pool->is_used + at, true, c->len);
	pool->end = max_u64(pool->end, at + c->len);
	block_expect(b, at, c->len, seed);
}

static void check_release(struct pool *pool)
{
	struct block *b = pool->block;

	if (round_up(pool->end, ALIGNMENT) + pool->minimum <= b->size)
		trial_fail(b->port->trial,
			   "%s: expected FI_MULTI_RECV once less than %zu bytes are free, found it "
			   "with %zu free after the messages reported",
			   pool->op->what, pool->minimum, b->size - pool->end);
	block_audit(b);
}

static bool is_full(const struct pool *pool)
{
	return pool->block->size - pool->end < pool->minimum;
}

/* Messages that are under way together. They may pass each other, so their length tells them apart.
 */
struct batch {
	const struct size_list *sizes;
	size_t count;
	uint64_t seed;
};

static size_t size_in(const struct batch *batch, size_t i)
{
	return batch->sizes->bytes[i % batch->sizes->count];
}

static void tick_off(const struct batch *batch, bool *has_come, const struct completion *c)
{
	for (size_t i = 0; i < batch->count; i++) {
		if (!has_come[i] && size_in(batch, i) == c->len) {
			has_come[i] = true;
			return;
		}
	}
	trial_fail(c->op->trial, "length of %s: expected that of a message still due, found %zu",
		   c->op->what, c->len);
}

static void receive_batch(struct trial *t, struct pool *pools, const struct batch *batch)
{
	bool *has_come = trial_alloc(batch->count);

	for (size_t due = batch->count; due || is_full(&pools[0]) || is_full(&pools[1]);) {
		struct op *ops[POOLS] = { pools[0].op, pools[1].op };
		struct pool *pool = &pools[await_first(t, ops, POOLS,
						       due ? "a message in a multi-receive buffer"
							   : "a full buffer, with FI_MULTI_RECV")];
		const struct completion *c = await(pool->op);

		if (c->flags != FI_MULTI_RECV) {
			tick_off(batch, has_come, c);
			check_message(pool, c, batch->seed + c->len);
			due--;
		}
		if (c->flags & FI_MULTI_RECV) {
			check_release(pool);
			pool_post(pool, FI_COMPLETION);
		}
	}
	free(has_come);
}

static void send_batch(struct port *port, struct block **sources, const struct batch *batch)
{
	struct op **sends = trial_alloc(batch->count * sizeof(struct op *));

	for (size_t i = 0; i < batch->count; i++) {
		size_t size = size_in(batch, i);

		if (!sources[i])
			sources[i] = block_new(port, size);
		sends[i] = post_send(sources[i], size, batch->seed + size);
	}
	for (size_t i = 0; i < batch->count; i++)
		await_done(sends[i]);
	free(sends);
}

static struct pool pool_open(struct port *port, size_t minimum, uint64_t completion)
{
	struct pool pool = { block_new(port, CAPACITY * minimum), minimum };

	pool_post(&pool, completion);
	return pool;
}

static void messages_are_packed(struct trial *t)
{
	const struct size_list *sizes =
		sizes_within(t, t->info->ep_attr->max_msg_size, "max_msg_size");
	size_t minimum = max_u64(largest_size(sizes), 1);
	struct port *port = open_with_minimum(t, minimum, 0);
	struct batch batch = { sizes, max_u64(sizes->count, BATCH_MIN) };
	struct block **sources = trial_alloc(batch.count * sizeof(struct block *));
	struct pool pools[POOLS] = { 0 };
	bool sends = t->is_client;

	for (size_t i = 0; !sends && i < POOLS; i++)
		pools[i] = pool_open(port, minimum, FI_COMPLETION);
	for (batch.seed = 1; batch.seed <= t->cfg->iterations; batch.seed++) {
		trial_barrier(t, "the next messages are due");
		if (sends)
			send_batch(port, sources, &batch);
		else
			receive_batch(t, pools, &batch);
	}
}

/* Takes message after message of a burst, up to the release that must follow the last. */
static void await_filling(struct pool *pool, const struct burst *burst)
{
	size_t count = 0;
	const struct completion *c;

	do {
		c = await(pool->op);
		if (c->flags != FI_MULTI_RECV) {
			expect_length(c, SIZE);
			check_message(pool, c, burst->seed + count++);
		}
	} while (!(c->flags & FI_MULTI_RECV));
	check_release(pool);
}

/* The client sends what fills a buffer exactly. Only the server gets a pool. */
static struct pool start_filling(struct burst *burst, bool sends_first, uint64_t completion)
{
	struct trial *t = burst->port->trial;
	struct pool pool = { 0 };

	if (t->is_client)
		burst_equip(burst, SIZE);
	burst_begin(burst, SIZE);
	if (sends_first && t->is_client)
		burst_send_ahead(burst);
	if (sends_first)
		trial_settle(t);
	if (!t->is_client)
		pool = pool_open(burst->port, SIZE, completion);
	trial_barrier(t, "the buffer is posted");
	if (t->is_client) {
		burst_post(burst);
		burst_await(burst);
	}
	return pool;
}

/* Before the last message, just the minimum is free. After it, nothing is. */
static void buffer_fills_exactly(struct trial *t)
{
	struct burst burst = { open_with_minimum(t, SIZE, 0), CAPACITY, FI_MSG };

	/* The first round also connects the peers, without which no send would be taken early. */
	for (int round = 0; round <= (t->variant == SENT_FIRST); round++) {
		struct pool pool = start_filling(&burst, round, FI_COMPLETION);

		if (pool.block)
			await_filling(&pool, &burst);
		trial_barrier(t, "the buffer is released");
	}
}

static void release_is_never_silent(struct trial *t)
{
	struct burst burst = { open_with_minimum(t, SIZE, FI_SELECTIVE_COMPLETION), CAPACITY,
			       FI_MSG };
	struct pool pool = start_filling(&burst, false, 0);

	if (!pool.block)
		return;
	expect_flags(await(pool.op), FI_MULTI_RECV, 0);
	for (size_t i = 0; i < CAPACITY; i++)
		block_expect(pool.block, i * SIZE, SIZE, burst.seed + i);
}

static void refine(struct fi_info *hints, const struct config *cfg)
{
	ask_for_retries(hints, cfg);
	/* The manual does not say where the prefixes of packed messages would go. */
	hints->mode &= ~FI_MSG_PREFIX;
	if (!cfg->own[RECVMSG].flag)
		hints->rx_attr->op_flags = FI_MULTI_RECV;
}

#define NEEDS .feature = "FI_MULTI_RECV with FI_RM_ENABLED and no FI_MSG_PREFIX", .refine = refine

static const struct test_case cases[] = {
	{ "packing", messages_are_packed, "fi_msg(3)",
	  "messages are packed into the buffer, each with its own entry, until it is released",
	  NEEDS },
	{ "minimum", buffer_fills_exactly, "fi_endpoint(3)",
	  "a buffer is released when its free space falls below FI_OPT_MIN_MULTI_RECV, not before",
	  .order = FI_ORDER_SAS, NEEDS },
	{ "late-minimum", buffer_fills_exactly, "fi_endpoint(3)",
	  "FI_OPT_MIN_MULTI_RECV holds for the receives that are posted after it is set",
	  .order = FI_ORDER_SAS, NEEDS, .variant = SET_LATE },
	{ "unexpected", buffer_fills_exactly, "fi_msg(3)",
	  "messages that came before the buffer was posted are packed into it like any others",
	  .order = FI_ORDER_SAS, NEEDS, .variant = SENT_FIRST },
	{ "selective", release_is_never_silent, "fi_msg(3)",
	  "the release makes an entry even where FI_SELECTIVE_COMPLETION suppresses the others",
	  .order = FI_ORDER_SAS, NEEDS },
};

/* clang-format off */
static const struct test test = {
	.name = "fi_multi_recv",
	.summary = "Several messages in one receive buffer",
	.description = "Fills FI_MULTI_RECV buffers, and checks where each message lies and when "
		       "each buffer is released.",
	.options = OPTS_PAIR | OPTS_DATA,
	SETTINGS({ "endpoint", "rdm|msg" },
		 { "size", "l:1,61,1000,20001" },
		 { "iterations", "100", "batches to pack, each with a message of every size" }),
	OWN_OPTIONS({ "recvmsg", "M", TYPE_FLAG, SCOPE_BOTH, OWN(RECVMSG),
		      "pass FI_MULTI_RECV to fi_recvmsg, and do not make it the endpoint's default" }),
	.caps = FI_MSG | FI_MULTI_RECV,
	CASES(cases),
};
/* clang-format on */

int main(int argc, char **argv)
{
	return test_main(&test, argc, argv);
}
