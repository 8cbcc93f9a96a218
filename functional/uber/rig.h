/* The endpoint and the memory that a series of combinations shares. */
#pragma once

#include "../shared/atomics.h"
#include "axes.h"

/* The option slot in which a case's copy of the options carries its combination. */
#define OWN_COMBINATION 0

/* The lower of the two sides'. */
struct limits {
	uint64_t largest, inject, tx_pieces, rx_pieces, remote_pieces, depth;
	uint64_t is_ordered, has_cq_data;
	uint64_t elements[FAMILY_COUNT][OP_COUNT][ELEMENT_TYPES]; /* 0: no such atomic */
};

struct rig {
	struct trial *trial;
	struct port *port;
	struct limits limits;
	size_t prefix; /* room for the longest that either side has */

	/* Both sides lay these out alike. The second is on the host, and may be the first. */
	struct block *memory, *injected;
	struct remote remote;
	void *desc;
	uint8_t *noise; /* payloads are stretches of it */
	uint64_t serial;
	struct parcel *parcels;

	struct fid_cntr *counters[2]; /* by `of_receive` */
	uint64_t due[2];
};

/* A payload starts at most this far into the noise. */
#define NOISE_SLACK 65521

/* A case with the needs of this combination, which must outlast it. */
struct test_case rig_case(const struct combination *c, const char *name,
			  void (*run)(struct trial *));
const struct combination *combination_of(const struct test_case *c);
void rig_configure(const struct test_case *c, struct config *cfg);

/* That of the series, which the first case sets up. */
struct rig *rig_of(struct trial *t);

/* Both sides call it, with the same size. */
void rig_reserve(struct rig *rig, size_t size);
