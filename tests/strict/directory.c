/*
 * Chooses keys, and lets an initiator see what each one grants. The software providers cannot be
 * left to judge: they report success for a write that the target refuses, hang up, or do not look.
 *
 * A domain lists its regions in a System V segment, and a key holds the segment's id. The segment
 * is removed at once, so nothing outlives a crash; Linux lets peers attach it all the same.
 */
#include <errno.h>
#include <sys/shm.h>

#include "strict.h"

/* From the top, a key has a check byte, 31 bits of id, and a serial number. */
#define CHECK_SHIFT 56
#define SERIAL_BITS 25
#define SERIAL_MASK ((1U << SERIAL_BITS) - 1)
#define BYTE_SUM 0xc5

struct grant {
	_Atomic uint64_t key; /* set last; 0 in a free slot */
	uint64_t base, len, access;
};

#define SEGMENT_SIZE (MAX_REGIONS * sizeof(struct grant))

struct directory {
	struct link in_domain;
	int id;
	struct grant *grants; /* NULL if it is out of reach */
	uint32_t serial;
};

static uint8_t byte_sum(uint64_t key)
{
	uint8_t sum = 0;

	for (; key; key >>= 8)
		sum += (uint8_t)key;
	return sum;
}

static struct grant *slot_of(const struct directory *directory, uint64_t key)
{
	return &directory->grants[key % MAX_REGIONS];
}

static struct directory *attach(struct domain *domain, int id, int flags)
{
	struct directory *directory = allocate(sizeof(*directory));
	struct shmid_ds status;

	directory->id = id;
	if (!shmctl(id, IPC_STAT, &status) && status.shm_segsz == SEGMENT_SIZE) {
		void *grants = shmat(id, NULL, flags);

		directory->grants = (intptr_t)grants == -1 ? NULL : grants;
	}
	list_append(&domain->directories, &directory->in_domain);
	return directory;
}

static struct directory *own_directory(struct domain *domain)
{
	if (domain->directory)
		return domain->directory;
	int id = shmget(IPC_PRIVATE, SEGMENT_SIZE, IPC_CREAT | SHM_NORESERVE | 0600);

	domain->directory = id < 0 ? NULL : attach(domain, id, 0);
	if (!domain->directory || !domain->directory->grants || shmctl(id, IPC_RMID, NULL))
		fatal("mr_prov_key: no shared memory for the keys: %s", strerror(errno));
	return domain->directory;
}

int directory_add(struct domain *domain, uint64_t base, size_t len, uint64_t access, uint64_t *key)
{
	struct directory *directory = own_directory(domain);

	for (int i = 0; i < MAX_REGIONS; i++) {
		uint64_t body = (uint64_t)directory->id << SERIAL_BITS |
				(++directory->serial & SERIAL_MASK);
		struct grant *grant = slot_of(directory, body);

		if (grant->key)
			continue;
		*key = body | (uint64_t)(uint8_t)(BYTE_SUM - byte_sum(body)) << CHECK_SHIFT;
		grant->base = base;
		grant->len = len;
		grant->access = access;
		grant->key = *key;
		return 0;
	}
	return -FI_ENOMEM;
}

void directory_remove(struct domain *domain, uint64_t key)
{
	slot_of(domain->directory, key)->key = 0;
}

static struct directory *directory_named(struct domain *domain, int id)
{
	for (struct link *at = domain->directories.next; at != &domain->directories;
	     at = at->next) {
		struct directory *directory = OWNER(at, struct directory, in_domain);

		if (directory->id == id)
			return directory;
	}
	return attach(domain, id, SHM_RDONLY);
}

enum refusal directory_check(struct domain *domain, const struct fi_rma_iov *target,
			     uint64_t access)
{
	if (byte_sum(target->key) != BYTE_SUM)
		return REFUSED_KEY;
	struct directory *directory =
		directory_named(domain, (int)(target->key >> SERIAL_BITS & INT32_MAX));

	/* The peer is on another machine, or gone. */
	if (!directory->grants)
		return ACCEPTED;
	const struct grant *grant = slot_of(directory, target->key);

	if (grant->key != target->key)
		return REFUSED_KEY;
	if (!fits(target->addr - grant->base, target->len, grant->len))
		return REFUSED_RANGE;
	return access & ~grant->access ? REFUSED_ACCESS : ACCEPTED;
}

void directory_close_all(struct domain *domain)
{
	for (struct link *at = domain->directories.next, *next; at != &domain->directories;
	     at = next) {
		struct directory *directory = OWNER(at, struct directory, in_domain);

		next = at->next;
		if (directory->grants)
			shmdt(directory->grants);
		free(directory);
	}
}
