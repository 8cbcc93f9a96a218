/* A payload cut into unequal segments, which lie in a block out of order and with gaps between. */
#pragma once

#include "conform/test.h"

struct segments {
	struct block *block; /* NULL for those of the peer */
	size_t count, size;
	size_t *offsets, *lengths;
	struct iovec *iov;
	void **descs;
	char *payload;
};

/* Only where they would lie; `size` is at least `count`. */
struct segments *segments_plan(size_t count, size_t size, uint64_t seed);

/* In a new block. For a message, `direction` is FI_SEND or FI_RECV, and the first has the prefix.
 */
struct segments *segments_new(struct port *port, size_t count, size_t size, uint64_t seed,
			      uint64_t direction);

/* As the targets of an RMA, in the peer's block. */
struct fi_rma_iov *segments_at(const struct segments *s, struct remote remote);

void segments_fill(struct segments *s);
void segments_expect(struct segments *s);

/* Keeps the provider going until the peer's write has put the payload in place. */
void segments_await(struct segments *s);
