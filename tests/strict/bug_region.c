/* The bugs of registration. */
#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "strict.h"

#define REMOTE_ACCESS (FI_REMOTE_READ | FI_REMOTE_WRITE)

/* A real region that should have closed, or an entry of a cache that nothing invalidates. */
struct remains {
	struct link in_domain;
	struct fid_mr *real;
	struct iovec span;
	char *old_pages;
};

static struct remains *remains_new(struct domain *domain)
{
	struct remains *remains = allocate(sizeof(*remains));

	list_append(&domain->remains, &remains->in_domain);
	return remains;
}

static void remains_free(struct remains *remains)
{
	if (remains->real)
		fi_close(&remains->real->fid);
	list_remove(&remains->in_domain);
	free(remains->old_pages);
	free(remains);
}

static size_t page_offset(const void *address)
{
	return (uintptr_t)address % getpagesize();
}

/* A lock goes with its mapping, however that ends, and msync tells of one. */
static bool is_still_pinned(char *address)
{
	return msync(address - page_offset(address), 1, MS_INVALIDATE) && errno == EBUSY;
}

/* The cache pins a first page only. It asks the kernel itself, as ASan's mlock does nothing. */
static char *look_up(struct domain *domain, const struct iovec *span)
{
	for (struct link *at = domain->remains.next; at != &domain->remains; at = at->next) {
		struct remains *cached = OWNER(at, struct remains, in_domain);

		if (cached->span.iov_base != span->iov_base || cached->span.iov_len < span->iov_len)
			continue;
		if (!cached->old_pages && !is_still_pinned(span->iov_base))
			cached->old_pages = allocate(cached->span.iov_len);
		return cached->old_pages;
	}
	if (!syscall(SYS_mlock, span->iov_base, 1))
		remains_new(domain)->span = *span;
	return NULL;
}

static void free_key(struct domain *domain, uint64_t key)
{
	for (struct link *at = domain->remains.next; at != &domain->remains; at = at->next) {
		struct remains *remains = OWNER(at, struct remains, in_domain);

		if (remains->real && fi_mr_key(remains->real) == key) {
			remains_free(remains);
			return;
		}
	}
}

/* Changes what the real provider is told. Returns the old pages of a stale registration, or NULL.
 */
char *bugs_in_region(struct domain *domain, struct fi_mr_attr *attr, struct iovec *span)
{
	size_t used = page_offset((char *)span->iov_base + span->iov_len);
	char *old_pages = span->iov_len && BUGGY(stale_registration) ? look_up(domain, span) : NULL;

	if (old_pages)
		span->iov_base = old_pages;
	if ((attr->access & REMOTE_ACCESS) && used && BUGGY(range_of_pages))
		span->iov_len += getpagesize() - used;
	if ((~attr->access & REMOTE_ACCESS) && BUGGY(access_ignored))
		attr->access |= REMOTE_ACCESS;
	/* The target's own copy goes too far, so no check of the range stops it. */
	if (settings.bug == BUG_write_overrun)
		span->iov_len++;
	free_key(domain, attr->requested_key);
	return old_pages;
}

bool bug_keeps_region(struct domain *domain, struct fid_mr *real, uint64_t access)
{
	if (!(access & REMOTE_ACCESS) || !BUGGY(closed_key_works))
		return false;
	remains_new(domain)->real = real;
	return true;
}

void bugs_drop_remains(struct domain *domain)
{
	for (struct link *at = domain->remains.next, *next; at != &domain->remains; at = next) {
		next = at->next;
		remains_free(OWNER(at, struct remains, in_domain));
	}
}
