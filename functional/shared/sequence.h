/* Pairs of transfers that are posted back to back, in sizes that take different protocols. */
#pragma once

#include "conform/test.h"

#define PAIR_COUNT 7

enum transfer {
	BY_NOTHING,
	BY_WRITE,
	BY_READ,
	BY_ATOMIC_WRITE,
	BY_ATOMIC_READ,
	BY_SWAP, /* a fetching FI_ATOMIC_WRITE */
	BY_WRITEDATA,
	BY_SEND,
};

/* Who put a byte where it is. The first two are also the places in a pair. */
enum author {
	FIRST,
	SECOND,
	NEITHER
};

/* Each pair has a part of the target to itself, and uses the same offsets in the local blocks. */
struct pair {
	size_t at[2], size[2];
	size_t overlap; /* the second begins this far before the end of the first */
	struct op *ops[2];
};

struct sequence {
	struct port *port;
	enum transfer by[2];
	uint64_t second_flags;
	struct pair pairs[PAIR_COUNT];

	char *patterns[3]; /* by author */
	struct block *target, *sources[2], *sinks[2];
	struct remote remote;
};

bool transfer_reads(enum transfer by);
bool transfer_writes(enum transfer by);

/* Both sides call it, with the first three fields set. No RMA or atomic is larger than `most`. */
void sequence_prepare(struct sequence *s, size_t most, bool overlapping);

/* The client posts the two, and awaits them. */
void sequence_run(struct sequence *s, struct pair *pair);

/* Whether the author's bytes are in this range of the target or a sink; they must be. */
bool sequence_shows(struct block *block, size_t at, size_t size, enum author author);
void sequence_expect(struct sequence *s, const struct pair *pair, struct block *block, size_t at,
		     size_t size, enum author author);
