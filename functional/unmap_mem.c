#include <errno.h>
#include <sys/mman.h>

#include "shared/traffic.h"

/* Ways for an address to get other pages, each of which a registration cache must notice. */
enum {
	BY_MUNMAP,
	BY_MMAP,
	BY_MADVISE
};

static bool map_at_home(const struct buffer *buffer, int placement)
{
	return mmap(buffer->home, buffer->mapped, PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS | placement, -1, 0) == buffer->home;
}

/* Where the address cannot be asked for, the allocator usually gives the same one again. */
static void allocate_again(struct trial *t, struct block *b)
{
	struct buffer_plan plan = { b->buffer.device };
	size_t size = b->buffer.size;

	if (plan.device)
		region_free(&b->region);
	trial_try(t, buffer_alloc(&b->buffer, &plan, size, &t->err));
	b->data = b->buffer.wire + b->start;
}

static void replace_pages(struct trial *t, struct block *b)
{
	struct buffer *buffer = &b->buffer;

	if (t->variant == BY_MUNMAP) {
		/* One of the provider's threads may take the address in between. */
		if (buffer->device || munmap(buffer->home, buffer->mapped) ||
		    !map_at_home(buffer, MAP_FIXED_NOREPLACE))
			allocate_again(t, b);
	} else if (t->variant == BY_MMAP ? !map_at_home(buffer, MAP_FIXED)
					 : madvise(buffer->home, buffer->mapped, MADV_DONTNEED)) {
		trial_try(t, fail_errno(&t->err, errno, "cannot replace the buffer's pages"));
	}
}

/* The new pages get the bytes of the old, guards too, so the block goes on as if nothing happened.
 */
static void renew(struct trial *t, struct block *b)
{
	block_audit(b);
	block_unregister(b);
	trial_step(t, "replacing the pages of buffer %u", b->number);
	replace_pages(t, b);
	memcpy(b->buffer.view, b->model, b->buffer.size);
	trial_try(t, buffer_move(&b->buffer, MOVE_PUSH, 0, b->buffer.size, &t->err));
	block_register(b, &(struct block_plan){ 0 });
}

/* Both buffers are renewed: a stale source sends old bytes, and a stale sink keeps them. */
static void new_pages_are_used(struct trial *t)
{
	struct port *port = port_open(t, NULL);
	const struct size_list *sizes = message_sizes(port);
	struct block *b = block_planned(port, largest_size(sizes),
					&(struct block_plan){ .on_host = t->variant != BY_MUNMAP });

	for (uint64_t round = 0; round < sizes->count * (t->cfg->iterations + 1); round++) {
		size_t size = sizes->bytes[round / (t->cfg->iterations + 1)];

		if (round)
			renew(t, b);

		struct op *receive = t->is_client ? NULL : post_recv(b);

		trial_barrier(t, "the receive is posted");
		if (t->is_client)
			await_done(post_send(b, size, round + 1));
		else
			await_message(receive, size, round + 1);
	}
}

#define RULE(how) "once " how " has given a buffer new pages, transfers use those"

static const struct test_case cases[] = {
	{ "munmap", new_pages_are_used, "fi_mr(3)", RULE("unmapping and mapping"),
	  .variant = BY_MUNMAP },
	{ "mmap", new_pages_are_used, "fi_mr(3)", RULE("mapping over it"), .variant = BY_MMAP },
	{ "madvise", new_pages_are_used, "fi_mr(3)", RULE("MADV_DONTNEED"), .variant = BY_MADVISE },
};

static const struct test test = {
	.name = "fi_unmap_mem",
	.summary = "Transfers from and to memory that is mapped anew",
	.description =
		"Replaces the pages of both buffers between messages, at the same address, "
		"which a registration cache must notice. With -D, munmap frees and allocates "
		"device memory; the other cases stay on the host.",
	.options = OPTS_PAIR | OPTS_DATA,
	SETTINGS({ "size", "l:4k,1m" }, { "iterations", "2", "replacements for each size" }),
	.caps = FI_MSG,
	CASES(cases),
};

int main(int argc, char **argv)
{
	return test_main(&test, argc, argv);
}
