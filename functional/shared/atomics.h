/* A batch of atomics, one for each supported operation and type, each on memory of its own. */
#pragma once

#include "arithmetic.h"
#include "conform/test.h"

enum family {
	FAMILY_BASE,
	FAMILY_FETCH,
	FAMILY_COMPARE,
	FAMILY_COUNT
};

enum form {
	FORM_PLAIN,
	FORM_VECTOR,
	FORM_MSG,
	FORM_INJECT
};

/* Where the elements of one role lie. Two segments lie in reverse order, with a gap between. */
struct spread {
	struct fi_ioc segments[2];
	void *descs[2];
	size_t count;
};

struct atomic {
	enum family family;
	enum fi_op op;
	enum fi_datatype type;
	size_t first_sample, count;
	size_t offset; /* of its memory in each block */
	struct spread spreads[ROLE_COUNT];
	struct fi_rma_ioc targets[2]; /* the second may be empty */
	struct op *context;
	struct atomic *next;
};

struct batch {
	struct port *port;
	enum form form;
	struct atomic *first, *last;
	size_t count, size;
	struct block *blocks[ROLE_COUNT]; /* the server has the target, and the client the rest */
	char *before[ROLE_COUNT], *after, *found;
};

bool family_has(enum family family, enum fi_op op);
const char *family_call(enum family family);

/* What the family's valid call gives. */
int family_valid(struct port *port, enum family family, enum fi_op op, enum fi_datatype type,
		 size_t *count);

/* As await_done, but an atomic that fetches may count as a read or as a write. */
void await_access(struct op *op);

/* Adds as many atomics of at most `most` elements as it takes to try every sample. */
void batch_add(struct batch *batch, enum family family, enum fi_op op, enum fi_datatype type,
	       size_t most);

/* Both sides call these: the first once, and the second before each round. */
void batch_lay_out(struct batch *batch);
void batch_reset(struct batch *batch);

/* Checks this side's block. With `waits`, the target's elements may still be on their way. */
void batch_check(struct batch *batch, bool waits);
