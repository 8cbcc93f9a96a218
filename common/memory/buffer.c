#include "memory/buffer.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/arith.h"
#include "base/pattern.h"
#include "base/sysfile.h"

static size_t page_size(const struct buffer_plan *plan)
{
	if (!plan->huge_pages)
		return (size_t)getpagesize();
	return sysfile_number("/sys/kernel/mm/transparent_hugepage/hpage_pmd_size", "", 2 * MIB);
}

size_t huge_bytes_in_use(void)
{
	return sysfile_number("/proc/self/smaps_rollup", "AnonHugePages", 0) * KIB;
}

uint64_t buffer_host_bytes(const struct buffer_plan *plan, uint64_t size)
{
	return mul_u64(round_up(max_u64(size, 1), page_size(plan)), plan->staged ? 2 : 1);
}

static int map_host(const struct buffer *buffer, const struct buffer_plan *plan, char **memory,
		    struct error *err)
{
	size_t page = page_size(plan), size = buffer->mapped;
	char *area =
		mmap(NULL, size + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (area == MAP_FAILED)
		return fail_errno(err, errno, "cannot allocate %zu bytes", size);

	/* Huge pages need an aligned start; the slack on both sides goes back. */
	size_t slack = -(uintptr_t)area % page;

	munmap(area, slack);
	munmap(area + slack + size, page - slack);
	*memory = area + slack;
	madvise(*memory, size, plan->huge_pages ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
	pattern_fill(*memory, buffer->size, 0);
	return plan->device ? plan->device->driver->pin(plan->device, *memory, size, err) : 0;
}

static void unmap_host(const struct buffer *buffer, char *memory)
{
	if (!memory)
		return;
	if (buffer->device)
		buffer->device->driver->unpin(buffer->device, memory);
	munmap(memory, buffer->mapped);
}

static int alloc_on_device(struct buffer *buffer, const struct buffer_plan *plan, struct error *err)
{
	const struct device *device = plan->device;
	void *memory = NULL;
	/* Smaller allocations share a page, which neither a dmabuf nor an IPC handle can. */
	int status = device->driver->alloc(device, round_up(buffer->mapped, 2 * MIB), &memory, err);

	buffer->home = buffer->wire = memory;
	TRY(status);
	TRY(device->driver->open_queue(device, &buffer->queue, err));
	TRY(map_host(buffer, plan, &buffer->view, err));
	if (plan->staged)
		TRY(map_host(buffer, plan, &buffer->wire, err));
	return buffer_move(buffer, MOVE_PUSH, 0, buffer->size, err);
}

int buffer_alloc(struct buffer *buffer, const struct buffer_plan *plan, size_t size,
		 struct error *err)
{
	*buffer = (struct buffer){ .size = size,
				   .mapped = round_up(max_u64(size, 1), page_size(plan)),
				   .device = plan->device };
	if (plan->device)
		return alloc_on_device(buffer, plan, err);
	TRY(map_host(buffer, plan, &buffer->view, err));
	buffer->home = buffer->wire = buffer->view;
	return 0;
}

void buffer_free(struct buffer *buffer)
{
	if (buffer->queue)
		buffer->device->driver->close_queue(buffer->device, buffer->queue);
	if (buffer->device && buffer->home)
		buffer->device->driver->release(buffer->device, buffer->home);
	if (buffer_is_staged(buffer))
		unmap_host(buffer, buffer->wire);
	unmap_host(buffer, buffer->view);
	*buffer = (struct buffer){ 0 };
}

static int start_copy(const struct buffer *buffer, char *to, const char *from, size_t size,
		      struct error *err)
{
	if (to == from || !size)
		return 0;
	return buffer->device->driver->copy(buffer->device, buffer->queue, to, from, size, err);
}

int buffer_start(const struct buffer *buffer, enum move move, size_t at, size_t size,
		 struct error *err)
{
	char *host = move == MOVE_PUSH || move == MOVE_PULL ? buffer->view : buffer->wire;

	if (move == MOVE_PUSH || move == MOVE_STAGE_IN)
		return start_copy(buffer, buffer->home + at, host + at, size, err);
	return start_copy(buffer, host + at, buffer->home + at, size, err);
}

int buffer_await(const struct buffer *buffer, struct error *err)
{
	return buffer->device ? buffer->device->driver->await(buffer->device, buffer->queue, err)
			      : 0;
}

int buffer_move(const struct buffer *buffer, enum move move, size_t at, size_t size,
		struct error *err)
{
	TRY(buffer_start(buffer, move, at, size, err));
	return buffer_await(buffer, err);
}

int buffer_settle(const struct buffer *buffer, struct error *err)
{
	return buffer_is_direct(buffer) ? buffer->device->driver->await(buffer->device, NULL, err)
					: 0;
}

int buffer_forward(const struct buffer *to, const struct buffer *from, size_t at, size_t size,
		   struct error *err)
{
	if (!to->device) {
		memcpy(to->wire + at, from->home + at, size);
		return 0;
	}
	TRY(start_copy(to, to->wire + at, from->home + at, size, err));
	return buffer_await(to, err);
}

int buffer_poke(const struct buffer *buffer, size_t at, uint8_t value, struct error *err)
{
	bool direct = buffer_is_direct(buffer);

	(direct ? buffer->view : buffer->wire)[at] = (char)value;
	return direct ? buffer_move(buffer, MOVE_PUSH, at, 1, err) : 0;
}

int buffer_peek(const struct buffer *buffer, size_t at, uint8_t *value, struct error *err)
{
	bool direct = buffer_is_direct(buffer);

	if (direct)
		TRY(buffer_move(buffer, MOVE_PULL, at, 1, err));
	*value = (uint8_t)__atomic_load_n((direct ? buffer->view : buffer->wire) + at,
					  __ATOMIC_ACQUIRE);
	return 0;
}

void buffer_prefill(const struct buffer *buffer, size_t at, const void *bytes, size_t size)
{
	memcpy(buffer->view + at, bytes, size);
	if (buffer_is_staged(buffer))
		memcpy(buffer->wire + at, bytes, size);
}

bool buffer_holds(const struct buffer *buffer, size_t at, size_t size, uint64_t key,
		  struct mismatch *mismatch)
{
	size_t offset = pattern_check(buffer->view + at, size, key);

	if (offset < size)
		*mismatch = (struct mismatch){ offset, pattern_byte(key, offset),
					       (uint8_t)buffer->view[at + offset] };
	return offset == size;
}

bool buffer_equals(const struct buffer *buffer, size_t at, const void *bytes, size_t size,
		   struct mismatch *mismatch)
{
	const uint8_t *expected = bytes, *found = (const uint8_t *)buffer->view + at;
	size_t offset = 0;

	if (!memcmp(expected, found, size))
		return true;
	while (offset + 1 < size && expected[offset] == found[offset])
		offset++;
	*mismatch = (struct mismatch){ offset, expected[offset], found[offset] };
	return false;
}
