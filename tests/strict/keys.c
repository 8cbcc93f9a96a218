/* Remote keys: provider-chosen ones, raw ones and their mappings. */
#include <inttypes.h>
#include <unistd.h>

#include "strict.h"

/* The top byte tells the initiator where a key came from, so the peers need share nothing. */
#define MARK_MASK (0xffULL << 56)
#define MARK_CHOSEN (0xc5ULL << 56)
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
static uint64_t fresh_key(uint64_t mark)
{
	static atomic_uint serial;

	return mark | (uint64_t)getpid() << 32 | ++serial;
}

uint64_t key_choose(uint64_t requested)
{
	if (demands(DEMAND_MR_PROV_KEY))
		return fresh_key(MARK_CHOSEN);
	if (requested > UINT32_MAX)
		violation("fi_mr_reg: requested key %#" PRIx64 " does not fit 32 bits", requested);
	return requested;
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
	if (raw.seal != (raw.key ^ map->base_addr ^ RAW_SEAL))
		violation("fi_mr_map_raw: the key and base address are not from fi_mr_raw_attr");
	struct mapping *mapping = allocate(sizeof(*mapping));

	mapping->real = raw.key;
	mapping->mapped = fresh_key(MARK_MAPPED);
	*map->key = mapping->mapped;
	list_append(&domain->mappings, &mapping->in_domain);
	return 0;
}

static struct mapping *mapping_of(struct domain *domain, const char *call, uint64_t key)
{
	for (struct link *at = domain->mappings.next; at != &domain->mappings; at = at->next) {
		struct mapping *mapping = OWNER(at, struct mapping, in_domain);

		if (mapping->mapped == key)
			return mapping;
	}
	violation("%s: key %#" PRIx64 " is not mapped by fi_mr_map_raw", call, key);
}

int key_unmap(struct domain *domain, uint64_t key)
{
	struct mapping *mapping = mapping_of(domain, "fi_mr_unmap_key", key);

	list_remove(&mapping->in_domain);
	free(mapping);
	return 0;
}

uint64_t key_for_provider(struct domain *domain, const char *call, uint64_t key)
{
	if (demands(DEMAND_MR_RAW))
		return mapping_of(domain, call, key)->real;
	if (key == FI_KEY_NOTAVAIL)
		violation("%s: the key is FI_KEY_NOTAVAIL", call);
	if (demands(DEMAND_MR_PROV_KEY) && (key & MARK_MASK) != MARK_CHOSEN)
		violation("%s: key %#" PRIx64 " is not from fi_mr_key", call, key);
	return key;
}
