/* Device memory: one file, mapped without access at the device pointer and writable elsewhere. */
#include <sys/mman.h>
#include <unistd.h>

#include "double.h"

#define JUNK 0xdb
/* The real allocator packs small allocations, so a program cannot count on page alignment. */
#define SMALL_SIZE (1UL << 20)
#define SMALL_OFFSET 512

static struct allocation *allocations;
static uint64_t used[MAX_DEVICES];

/* An empty page on each side keeps a near miss from being taken for host memory. */
static size_t guard_size(void)
{
	return getpagesize();
}

struct allocation *allocation_near(const void *address)
{
	size_t guard = guard_size();

	for (struct allocation *each = allocations; each; each = each->next)
		if (lies_within(address, 1, each->pages - guard, each->pages_size + 2 * guard))
			return each;
	return NULL;
}

static bool map_twice(int fd, size_t size, char **pages, char **alias)
{
	size_t guard = guard_size();
	char *room = mmap(NULL, size + 2 * guard, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (room == MAP_FAILED)
		return false;
	*pages = mmap(room + guard, size, PROT_NONE, MAP_SHARED | MAP_FIXED, fd, 0);
	*alias = *pages == MAP_FAILED ? MAP_FAILED
				      : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (*alias == MAP_FAILED)
		munmap(room, size + 2 * guard);
	return *alias != MAP_FAILED;
}

static cudaError_t allocation_new(int device, size_t size, void **out)
{
	size_t page = getpagesize();
	size_t offset = size < SMALL_SIZE ? SMALL_OFFSET : 0;
	char *pages, *alias;

	*out = NULL;
	if (!size)
		return cudaSuccess;
	if (size > settings.memory - used[device])
		return cudaErrorMemoryAllocation;
	size_t pages_size = (offset + size + page - 1) / page * page;
	int fd = memfd_create("device memory", MFD_CLOEXEC);

	if (fd < 0)
		return cudaErrorMemoryAllocation;
	bool mapped =
		!ftruncate(fd, (off_t)pages_size) && map_twice(fd, pages_size, &pages, &alias);

	close(fd);
	if (!mapped)
		return cudaErrorMemoryAllocation;
	memset(alias, JUNK, pages_size);
	struct allocation *allocation = allocate(sizeof(*allocation));

	*allocation = (struct allocation){ .next = allocations,
					   .base = pages + offset,
					   .alias = alias + offset,
					   .size = size,
					   .pages = pages,
					   .pages_size = pages_size,
					   .device = device };
	allocations = allocation;
	used[device] += size;
	totals.allocations[device]++;
	totals.live++;
	*out = allocation->base;
	return cudaSuccess;
}

static cudaError_t allocation_free(const char *call, const void *base)
{
	struct allocation **at = &allocations;

	while (*at && (*at)->base != base)
		at = &(*at)->next;
	struct allocation *allocation = *at;

	if (!allocation)
		return cudaErrorInvalidValue;
	require_no_copy(call, allocation->alias, allocation->size);
	*at = allocation->next;
	munmap(allocation->alias - (allocation->base - allocation->pages), allocation->pages_size);
	munmap(allocation->pages - guard_size(), allocation->pages_size + 2 * guard_size());
	for (struct dmabuf *each = allocation->exports, *next; each; each = next) {
		next = each->next;
		free(each);
	}
	used[allocation->device] -= allocation->size;
	totals.live--;
	free(allocation);
	return cudaSuccess;
}

cudaError_t cudaMalloc(void **devPtr, size_t size)
{
	cudaError_t error = enter(__func__);

	return leave(error ? error : allocation_new(chosen_device(__func__), size, devPtr));
}

cudaError_t cudaFree(void *devPtr)
{
	cudaError_t error = enter(__func__);

	return leave(error || !devPtr ? error : allocation_free(__func__, devPtr));
}

cudaError_t cudaMemGetInfo(size_t *free, size_t *total)
{
	cudaError_t error = enter(__func__);

	if (!error) {
		*free = settings.memory - used[current_device()];
		*total = settings.memory;
	}
	return leave(error);
}
