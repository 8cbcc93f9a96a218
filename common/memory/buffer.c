#include "memory/buffer.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/arith.h"
#include "base/pattern.h"
#include "base/sysfile.h"

static size_t huge_page_size(void)
{
	return sysfile_number("/sys/kernel/mm/transparent_hugepage/hpage_pmd_size", "", 2 * MIB);
}

size_t huge_bytes_in_use(void)
{
	return sysfile_number("/proc/self/smaps_rollup", "AnonHugePages", 0) * KIB;
}

int buffer_alloc(struct buffer *buffer, size_t size, bool huge_pages, struct error *err)
{
	size_t page = huge_pages ? huge_page_size() : (size_t)getpagesize();
	size_t mapped = round_up(max_u64(size, 1), page);
	char *area = mmap(NULL, mapped + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			  -1, 0);

	if (area == MAP_FAILED)
		return fail_errno(err, errno, "cannot allocate %zu bytes", mapped);

	/* Huge pages need an aligned start; the slack on both sides goes back. */
	size_t slack = -(uintptr_t)area % page;

	munmap(area, slack);
	munmap(area + slack + mapped, page - slack);
	*buffer = (struct buffer){ .base = area + slack, .size = size, .mapped = mapped };
	madvise(buffer->base, mapped, huge_pages ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
	pattern_fill(buffer->base, size, 0);
	return 0;
}

void buffer_free(struct buffer *buffer)
{
	if (buffer->base)
		munmap(buffer->base, buffer->mapped);
	buffer->base = NULL;
}

void buffer_write(const struct buffer *buffer, size_t at, const void *bytes, size_t size)
{
	memcpy(buffer->base + at, bytes, size);
}

void buffer_read(const struct buffer *buffer, size_t at, void *bytes, size_t size)
{
	memcpy(bytes, buffer->base + at, size);
}

void buffer_copy(const struct buffer *to, const struct buffer *from, size_t at, size_t size)
{
	memcpy(to->base + at, from->base + at, size);
}

void buffer_clear(const struct buffer *buffer)
{
	if (buffer->base)
		memset(buffer->base, 0, buffer->size);
}

void buffer_fill(const struct buffer *buffer, size_t at, size_t size, uint64_t key)
{
	pattern_fill(buffer->base + at, size, key);
}

void buffer_spoil(const struct buffer *buffer, size_t at, size_t size, uint64_t key)
{
	if (size)
		buffer->base[at + size - 1] = (char)~pattern_byte(key, size - 1);
}

bool buffer_holds(const struct buffer *buffer, size_t at, size_t size, uint64_t key,
		  struct mismatch *mismatch)
{
	size_t offset = pattern_check(buffer->base + at, size, key);

	if (offset < size)
		*mismatch = (struct mismatch){ offset, pattern_byte(key, offset),
					       (uint8_t)buffer->base[at + offset] };
	return offset == size;
}
