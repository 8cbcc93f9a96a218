#include "sweep.h"

#include "base/pattern.h"
#include "ceiling.h"

/* A limit is usually a power of two less a header, which the program cannot know. */
#define HEADER_MAX 128
#define BEYOND 8
#define LAST_POWER (16 * KIB)

#define WINDOW 16
/* No divisor of WINDOW, so that local and remote alignments meet in every way. */
#define OFFSETS 11

/* A transfer under way. The buffers of the slots differ in their alignment. */
struct slot {
	struct block *block;
	struct remote remote;
	struct op *op;
	size_t size;
};

static size_t size_after(size_t size)
{
	size_t power = 1;

	while (power + BEYOND <= size)
		power *= 2;
	return power > size + HEADER_MAX ? power - HEADER_MAX : size + 1;
}

static size_t target_offset(const struct slot *s)
{
	return s->size % OFFSETS;
}

/* Each size has its own pattern and tag. */
static void prepare(struct trial *t, struct slot *s)
{
	if (t->variant & FI_READ)
		block_fill(s->block, target_offset(s), s->size, s->size);
	else if (t->variant & FI_TAGGED)
		s->op = post_trecv(s->block, s->size, 0);
	else if (t->variant & FI_MSG)
		s->op = post_recv(s->block);
}

static void start(struct trial *t, struct slot *s)
{
	struct remote remote = { s->remote.address + target_offset(s), s->remote.key };

	s->op = t->variant & FI_READ     ? post_read(s->block, s->size, remote)
		: t->variant & FI_WRITE  ? post_write(s->block, s->size, s->size, remote)
		: t->variant & FI_TAGGED ? post_tsend(s->block, s->size, s->size, s->size)
					 : post_send(s->block, s->size, s->size);
}

static void check(struct trial *t, struct slot *s)
{
	struct block *b = s->block;
	size_t at = t->variant & FI_WRITE ? target_offset(s) : 0;

	if (!(t->variant & FI_RMA))
		expect_length(await_done(s->op), s->size + b->recv_prefix);
	else if ((t->variant & FI_WRITE) && !(t->variant & FI_DELIVERY_COMPLETE))
		await_pattern(b, at, s->size, s->size);
	if (!block_holds(b, at, s->size, s->size)) {
		uint8_t *expected = trial_alloc(s->size), *found = trial_alloc(s->size);
		size_t i = 0;

		pattern_fill(expected, s->size, pattern_key(0, s->size));
		block_read(b, at, found, s->size);
		while (i + 1 < s->size && expected[i] == found[i])
			i++;
		trial_mismatch(t,
			       "byte %zu of the completed %s of %zu bytes%s: expected 0x%02x, "
			       "found 0x%02x",
			       i,
			       t->variant & FI_READ    ? "read"
			       : t->variant & FI_WRITE ? "write"
						       : "message",
			       s->size,
			       t->variant & FI_DELIVERY_COMPLETE ? " with FI_DELIVERY_COMPLETE"
								 : "",
			       expected[i], found[i]);
	}
	block_expect(b, at, s->size, s->size);
}

static void run_window(struct trial *t, struct slot *slots, size_t count)
{
	bool checks = t->is_client == !!(t->variant & FI_READ);

	for (size_t i = 0; i < count && !t->is_client; i++)
		prepare(t, &slots[i]);
	trial_barrier(t, "the buffers are ready");
	for (size_t i = 0; i < count && t->is_client; i++)
		start(t, &slots[i]);
	for (size_t i = 0; i < count && t->is_client; i++)
		await_done(slots[i].op);
	if (t->variant & (FI_READ | FI_DELIVERY_COMPLETE))
		trial_barrier(t, "the transfers have completed");
	for (size_t i = 0; i < count && checks; i++) {
		check(t, &slots[i]);
		block_audit(slots[i].block);
	}
}

void every_size_arrives(struct trial *t)
{
	struct port *port = port_open(t, NULL);
	uint64_t kind = t->variant & (FI_MSG | FI_TAGGED | FI_RMA);
	size_t most = min_u64(LAST_POWER + BEYOND, transfer_ceiling(port, kind));
	struct slot slots[WINDOW] = { 0 };

	for (size_t i = 0; i < WINDOW; i++) {
		slots[i].block =
			block_planned(port, most + OFFSETS, &(struct block_plan){ .skew = i });
		if (kind == FI_RMA)
			slots[i].remote = block_trade(port, t->is_client ? NULL : slots[i].block);
	}
	for (size_t size = 1; size <= most;) {
		size_t count = 0;

		for (; count < WINDOW && size <= most; size = size_after(size))
			slots[count++].size = size;
		run_window(t, slots, count);
	}
}
