/*
 * A registration cache that misses a change of the address space goes on using the old pages. That
 * shows as a write that never arrives in the new ones, or as a read of the old contents.
 */
#include <errno.h>
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/pattern.h"
#include "conform/test.h"

#define ROUNDS 3

enum {
	SIZE
}; /* -s */

enum way {
	BY_MUNMAP,
	BY_MMAP_FIXED,
	BY_MREMAP,
	BY_MADVISE,
	BY_BRK,
	BY_SBRK,
	BY_DEVICE
};

static void check(struct trial *t, bool succeeded, const char *call)
{
	if (!succeeded)
		trial_try(t, fail_errno(&t->err, errno, "%s failed", call));
}

static char *map(struct trial *t, void *at, size_t size, int flags)
{
	char *memory =
		mmap(at, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);

	check(t, memory != MAP_FAILED, "mmap");
	return memory;
}

static void move_break(struct trial *t, char *to)
{
	if (t->variant == BY_BRK)
		check(t, !brk(to), "brk");
	else
		check(t, (intptr_t)sbrk(to - (char *)sbrk(0)) != -1, "sbrk");
}

static struct buffer memory_new(struct trial *t, size_t size)
{
	struct buffer buffer = { .size = size, .mapped = round_up(size, getpagesize()) };

	if (t->variant == BY_DEVICE) {
		struct buffer_plan plan = { device_for(&t->devices, 0) };

		trial_try(t, buffer_alloc(&buffer, &plan, size, &t->err));
		return buffer;
	}
	if (t->variant == BY_BRK || t->variant == BY_SBRK) {
		/* From here on, malloc must leave the break alone. */
		mallopt(M_MMAP_THRESHOLD, 0);
		mallopt(M_TRIM_THRESHOLD, INT32_MAX);
		buffer.home = sbrk(0);
		buffer.home += -(uintptr_t)buffer.home % getpagesize();
		move_break(t, buffer.home + buffer.mapped);
	} else {
		buffer.home = map(t, NULL, buffer.mapped, 0);
	}
	buffer.view = buffer.wire = buffer.home;
	return buffer;
}

/* Puts other pages at the same address; a device's allocator usually does so too. */
static void replace_pages(struct trial *t, struct buffer *buffer)
{
	size_t size = buffer->size, mapped = buffer->mapped;
	char *at = buffer->home;

	trial_step(t, "replacing the pages");
	switch ((enum way)t->variant) {
	case BY_MUNMAP:
		check(t, !munmap(at, mapped), "munmap");
		/* A thread of the provider may have taken the place. */
		buffer->home = buffer->view = buffer->wire = map(t, at, mapped, 0);
		break;
	case BY_MMAP_FIXED:
		map(t, at, mapped, MAP_FIXED);
		break;
	case BY_MREMAP:
		check(t,
		      mremap(map(t, NULL, mapped, 0), mapped, mapped, MREMAP_MAYMOVE | MREMAP_FIXED,
			     at) == at,
		      "mremap");
		break;
	case BY_MADVISE:
		check(t, !madvise(at, mapped, MADV_DONTNEED), "madvise");
		break;
	case BY_BRK:
	case BY_SBRK:
		if (sbrk(0) != at + mapped)
			trial_skip(t, "something else in this process moves the break");
		move_break(t, at);
		move_break(t, at + mapped);
		break;
	case BY_DEVICE:
		buffer_free(buffer);
		*buffer = memory_new(t, size);
		break;
	}
}

static bool has_landed(struct trial *t, const struct buffer *buffer, uint64_t seed)
{
	trial_try(t, buffer_settle(buffer, &t->err));
	trial_try(t, buffer_move(buffer, MOVE_PULL, 0, buffer->size, &t->err));
	return buffer_holds(buffer, 0, buffer->size, pattern_key(0, seed), &(struct mismatch){ 0 });
}

/* The read comes first, since stale pages then show as wrong bytes and not as a timeout. */
static void register_and_use(struct block *other, struct region *region, uint64_t seed)
{
	struct port *port = other->port;
	struct trial *t = port->trial;
	struct registrar at = { t->cfg, t->info, port->domain, port->ep, &t->channel, &t->err };
	const struct buffer *buffer = &region->buffer;
	struct remote_region remote;

	pattern_fill(buffer->view, buffer->size, pattern_key(0, seed));
	trial_try(t, buffer_move(buffer, MOVE_PUSH, 0, buffer->size, &t->err));
	trial_step(t, "registering the pages");
	trial_try(t, region_register(region, &at, FI_REMOTE_READ | FI_REMOTE_WRITE));
	trial_try(t, region_exchange(&at, region, &remote));

	struct remote pages = { remote.address, remote.key };

	await_done(post_read(other, buffer->size, pages));
	block_expect(other, 0, buffer->size, seed);
	await_done(post_write(other, buffer->size, seed + 1, pages));
	trial_step(t, "waiting for the write to land in the present pages");
	while (!has_landed(t, buffer, seed + 1))
		trial_poll(t);
	region_forget(&at, &remote);
	CALL(t, region_unregister(region));
	/* An export would keep the old pages alive. */
	if (region->has_dmabuf)
		close(region->dmabuf_fd);
	region->has_dmabuf = false;
}

static void new_pages_are_used(struct trial *t)
{
	struct port *port = port_open(t, NULL);
	size_t size = t->cfg->own[SIZE].number;

	if (size > t->info->ep_attr->max_msg_size)
		trial_skip(t, "the provider's max_msg_size is %zu", t->info->ep_attr->max_msg_size);

	struct block *other = block_new(port, size);
	struct region region = { memory_new(t, size), .requested_key = ++t->keys };

	for (uint64_t round = 0; round < ROUNDS; round++) {
		if (round)
			replace_pages(t, &region.buffer);
		register_and_use(other, &region, 2 * round);
	}
}

static bool has_device(const struct test_case *c, const struct config *cfg)
{
	(void)c;
	return cfg->device != UNSET;
}

#define AFTER(calls)                                                                               \
	new_pages_are_used, "fi_mr(3)",                                                            \
		"memory that is registered again after " calls " is reached in its new pages"

static const struct test_case cases[] = {
	{ "munmap", AFTER("munmap and mmap"), .variant = BY_MUNMAP },
	{ "mmap-fixed", AFTER("mmap with MAP_FIXED"), .variant = BY_MMAP_FIXED },
	{ "mremap", AFTER("mremap"), .variant = BY_MREMAP },
	{ "madvise", AFTER("MADV_DONTNEED"), .variant = BY_MADVISE },
	{ "brk", AFTER("brk"), .variant = BY_BRK },
	{ "sbrk", AFTER("sbrk"), .variant = BY_SBRK },
	{ "device", AFTER("a free on the device"), .is_chosen = has_device, .variant = BY_DEVICE },
};

/* clang-format off */
static const struct test test = {
	.name = "fi_mr_cache_evict",
	.summary = "Registration caches and replaced pages",
	.description = "Registers memory, closes the region, puts other pages at its address, and "
		       "checks that transfers through a new region reach those.",
	.options = OPTS_DATA,
	.caps = FI_RMA,
	SETTINGS({ "endpoint", "rdm" }),
	OWN_OPTIONS({ "region-size", "s", TYPE_SIZE, SCOPE_SIDE, OWN(SIZE),
		      "bytes to register",
		      .fallback = "16384", .min = 1, .max = GIB }),
	CASES(cases),
};
/* clang-format on */

int main(int argc, char **argv)
{
	return test_main(&test, argc, argv);
}
