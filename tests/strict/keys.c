/* Remote keys: raw ones, their mappings, and whether a target may be reached. */
#include <inttypes.h>
#include <unistd.h>

#include "strict.h"

#define MARK_MAPPED (0x3aULL << 56)
#define RAW_SEAL 0x9e3779b97f4a7c15ULL

struct raw_key {
	uint64_t seal; /* first, so that the first 8 bytes are no use as a key */
	uint64_t key;
};

_Static_assert(sizeof(struct raw_key) == RAW_KEY_SIZE, "the size that fi_getinfo reports");

struct mapping {
	struct link in_domain;
	uint64_t mapped, real;
};

/* Holds the process id, so that using one's own key for the peer's cannot work by luck. */
static uint64_t fresh_key(void)
{
	static atomic_uint serial;

	return MARK_MAPPED | (uint64_t)getpid() << 32 | ++serial;
}

int key_export(uint64_t key, uint64_t base, struct fi_mr_raw_attr *attr)
{
	struct raw_key raw = { key ^ base ^ RAW_SEAL, key };
	size_t room = *attr->key_size;

	*attr->key_size = sizeof(raw);
	if (room < sizeof(raw))
		return -FI_ETOOSMALL;
	memcpy(attr->raw_key, &raw, sizeof(raw));
	*attr->base_addr = base;
	return 0;
}

int key_map(struct domain *domain, struct fi_mr_map_raw *map)
{
	struct raw_key raw;

	if (map->key_size != sizeof(raw))
		violation("fi_mr_map_raw: a raw key has %zu bytes, not %zu", sizeof(raw),
			  map->key_size);
	memcpy(&raw, map->raw_key, sizeof(raw));
	struct mapping *mapping = allocate(sizeof(*mapping));

	/* As on hardware, only its use shows that a key is damaged. */
	mapping->real =
		raw.seal == (raw.key ^ map->base_addr ^ RAW_SEAL) ? raw.key : FI_KEY_NOTAVAIL;
	mapping->mapped = fresh_key();
	*map->key = mapping->mapped;
	list_append(&domain->mappings, &mapping->in_domain);
	return 0;
}

static struct mapping *mapping_of(struct domain *domain, uint64_t key)
{
	for (struct link *at = domain->mappings.next; at != &domain->mappings; at = at->next) {
		struct mapping *mapping = OWNER(at, struct mapping, in_domain);

		if (mapping->mapped == key)
			return mapping;
	}
	return NULL;
}

int key_unmap(struct domain *domain, uint64_t key)
{
	struct mapping *mapping = mapping_of(domain, key);

	if (!mapping)
		violation("fi_mr_unmap_key: key %#" PRIx64 " is not mapped by fi_mr_map_raw", key);
	list_remove(&mapping->in_domain);
	free(mapping);
	return 0;
}

/* Also turns the target's key into the one that the real provider knows. */
enum refusal key_admit(struct domain *domain, struct fi_rma_iov *target, uint64_t access)
{
	if (demands(DEMAND_MR_RAW)) {
		const struct mapping *mapping = mapping_of(domain, target->key);

		if (!mapping)
			return REFUSED_UNMAPPED;
		target->key = mapping->real;
	}
	if (target->key == FI_KEY_NOTAVAIL)
		return REFUSED_KEY;
	return demands(DEMAND_MR_PROV_KEY) ? directory_check(domain, target, access) : ACCEPTED;
}

/* NULL for an error of the real provider. */
const char *refusal_text(int provider_error)
{
	switch (provider_error) {
	case REFUSED_KEY:
		return "the key is not from fi_mr_key of an open, enabled region";
	case REFUSED_UNMAPPED:
		return "the key is not mapped by fi_mr_map_raw";
	case REFUSED_RANGE:
		return "the target lies outside its region";
	case REFUSED_ACCESS:
		return "the target's region lacks the remote access";
	default:
		return NULL;
	}
}
