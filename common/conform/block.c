#include "conform/block.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/arith.h"
#include "base/pattern.h"
#include "conform/expect.h"
#include "control/child.h"
#include "memory/budget.h"

#define GUARD 64

/* The buffer, its model, its mask, and a pattern to compare it with; and the peer has as much. */
#define COPIES 8

static uint64_t usual_access(const struct fi_info *info)
{
	uint64_t rma = FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE;

	return FI_SEND | FI_RECV | (info->caps & (FI_RMA | FI_ATOMIC) ? rma : 0);
}

static struct registrar registrar_of(struct port *port)
{
	struct trial *t = port->trial;

	return (struct registrar){ t->cfg, t->info, port->domain, port->ep, &t->channel, &t->err };
}

void block_register(struct block *block, const struct block_plan *plan)
{
	struct trial *t = block->port->trial;
	struct registrar registrar = registrar_of(block->port);
	struct region *region = &block->region;

	region->buffer = block->buffer;
	region->requested_key = ++t->keys;
	region->counter = plan->counter;
	if (plan->is_exact) {
		region->buffer.home = region->buffer.wire = block->data;
		region->buffer.size = block->size;
	}
	trial_step(t, "registering buffer %u", block->number);
	trial_try(t, region_register(region, &registrar,
				     plan->access ? plan->access : usual_access(t->info)));
	block->desc = region->descriptor;
	block->mr = region->mr;
	if (block->mr)
		trial_own(t, &block->mr->fid);
	if (t->cfg->fork_child && block->number == 1)
		trial_try(t, child_fork_briefly(t->cfg->timeout_ns, &t->err));
}

static void check_room(struct trial *t, size_t size)
{
	/* Asking the kernel is slow, so small buffers are checked a batch at a time. */
	t->unchecked_bytes = add_u64(t->unchecked_bytes, size);
	if (t->unchecked_bytes <= 16 * MIB)
		return;

	uint64_t batch = t->unchecked_bytes;

	t->unchecked_bytes = 0;
	if (mul_u64(batch, COPIES) > memory_available())
		trial_try(t, fail(&t->err, ENOMEM,
				  "another buffer of %zu bytes, with what checks it, needs more "
				  "memory than is available",
				  size));
}

struct block *block_planned(struct port *port, size_t size, const struct block_plan *plan)
{
	struct trial *t = port->trial;
	struct block *block = trial_alloc(sizeof(*block));
	struct buffer_plan memory = { plan->on_host ? NULL : device_for(&t->devices, 0) };

	*block = (struct block){ .size = size,
				 .send_prefix = provider_prefix(t->info, FI_SEND),
				 .recv_prefix = provider_prefix(t->info, FI_RECV),
				 .port = port,
				 .number = t->blocks ? t->blocks->number + 1 : 1,
				 .next = t->blocks };
	t->blocks = block;

	size_t prefix = max_u64(block->send_prefix, block->recv_prefix);

	block->start =
		round_up(GUARD + prefix, t->cfg->page_aligned ? getpagesize() : GUARD) + plan->skew;
	check_room(t, size);

	size_t whole = block->start + size + GUARD;

	memory.huge_pages = plan->is_bare && size >= MIB;
	trial_try(t, buffer_alloc(&block->buffer, &memory, whole, &t->err));
	block->data = block->buffer.wire + block->start;
	if (!plan->is_bare) {
		block->model = memcpy(trial_alloc(whole), block->buffer.view, whole);
		block->is_ignored = trial_alloc(whole);
		memset(block->is_ignored + block->start - prefix, true, prefix);
	}
	block_register(block, plan);
	return block;
}

struct block *block_new(struct port *port, size_t size)
{
	return block_planned(port, size, &(struct block_plan){ 0 });
}

void block_unregister(struct block *block)
{
	if (block->mr)
		trial_close(block->port->trial, &block->mr->fid);
	block->mr = NULL;
	block->desc = NULL;
}

/* Turns a place in the payload into one in the buffer. */
static size_t place(const struct block *block, size_t at, size_t size)
{
	if (at > block->size || size > block->size - at)
		trial_fail(block->port->trial,
			   "%zu bytes at offset %zu do not lie in a buffer of %zu bytes", size, at,
			   block->size);
	return block->start + at;
}

static void remember(struct block *block, size_t at, const void *bytes, size_t size)
{
	memcpy(block->model + place(block, at, size), bytes, size);
	memset(block->is_ignored + block->start + at, false, size);
}

static void pull(struct block *block, size_t from, size_t size)
{
	struct trial *t = block->port->trial;

	trial_try(t, buffer_settle(&block->buffer, &t->err));
	trial_try(t, buffer_move(&block->buffer, MOVE_PULL, from, size, &t->err));
}

static struct words place_text(const struct block *block, size_t offset)
{
	size_t end = block->start + block->size;
	const char *where = offset < block->start ? "guard byte %zu before"
			    : offset >= end       ? "guard byte %zu after"
						  : "byte %zu of";
	struct words words;

	snprintf(words.text, sizeof(words.text), where,
		 offset < block->start ? block->start - offset
		 : offset >= end       ? offset - end + 1
				       : offset - block->start);
	return words;
}

static void compare(struct block *block, size_t from, size_t size, const char *remark)
{
	const uint8_t *found = (const uint8_t *)block->buffer.view;

	pull(block, from, size);
	if (!memcmp(found + from, block->model + from, size))
		return;
	for (size_t i = from; i < from + size; i++)
		if (found[i] != block->model[i] && !block->is_ignored[i])
			trial_mismatch(block->port->trial,
				       "%s buffer %u (%zu bytes)%s: expected 0x%02x, found 0x%02x",
				       place_text(block, i).text, block->number, block->size,
				       remark, block->model[i], found[i]);
}

void block_write(struct block *block, size_t at, const void *bytes, size_t size)
{
	struct trial *t = block->port->trial;

	if (block->model)
		remember(block, at, bytes, size);
	memcpy(block->buffer.view + place(block, at, size), bytes, size);
	trial_try(t, buffer_move(&block->buffer, MOVE_PUSH, block->start + at, size, &t->err));
}

const uint8_t *block_look(struct block *block, size_t at, size_t size)
{
	pull(block, place(block, at, size), size);
	return (const uint8_t *)block->buffer.view + block->start + at;
}

void block_read(struct block *block, size_t at, void *bytes, size_t size)
{
	memcpy(bytes, block_look(block, at, size), size);
}

void block_expect_bytes(struct block *block, size_t at, const void *bytes, size_t size)
{
	remember(block, at, bytes, size);
	compare(block, block->start + at, size, "");
}

static void with_pattern(struct block *block, size_t at, size_t size, uint64_t seed,
			 void (*use)(struct block *, size_t, const void *, size_t))
{
	void *bytes = trial_alloc(size);

	pattern_fill(bytes, size, pattern_key(0, seed));
	use(block, at, bytes, size);
	free(bytes);
}

void block_fill(struct block *block, size_t at, size_t size, uint64_t seed)
{
	with_pattern(block, at, size, seed, block_write);
}

void block_expect(struct block *block, size_t at, size_t size, uint64_t seed)
{
	with_pattern(block, at, size, seed, block_expect_bytes);
}

bool block_holds(struct block *block, size_t at, size_t size, uint64_t seed)
{
	pull(block, place(block, at, size), size);
	return buffer_holds(&block->buffer, block->start + at, size, pattern_key(0, seed),
			    &(struct mismatch){ 0 });
}

void block_ignore(struct block *block, size_t at, size_t size)
{
	memset(block->is_ignored + place(block, at, size), true, size);
}

void block_audit(struct block *block)
{
	if (block->model)
		compare(block, 0, block->buffer.size, ", which nothing should have changed");
}

struct remote block_trade(struct port *port, const struct block *ours)
{
	struct trial *t = port->trial;
	struct registrar registrar = registrar_of(port);
	struct remote_region theirs = { 0 };

	trial_step(t, "waiting for the peer's key");
	trial_try(t, region_exchange(&registrar, ours ? &ours->region : &(struct region){ 0 },
				     &theirs));
	if (theirs.is_mapped)
		trial_own_key(t, port->domain, theirs.key);

	uint64_t offset =
		trial_trade(t, ours ? (uint64_t)(ours->data - ours->region.buffer.wire) : 0);

	return (struct remote){ theirs.address + offset, theirs.key };
}
