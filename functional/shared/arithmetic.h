/* What fi_atomic(3) says that each operation does to an element, and values to try it on. */
#pragma once

#include "conform/expect.h"

/* Those of libfabric 2.0, which a program built on older headers may meet too. */
#define OP_DIFF ((enum fi_op)(FI_MSWAP + 1))
#define OP_COUNT (OP_DIFF + 1)
#define ELEMENT_TYPES (FI_UINT128 + 5)

#define ELEMENT_MAX (2 * sizeof(long double))
#define SAMPLE_COUNT 12

enum role {
	ROLE_TARGET,
	ROLE_OPERAND,
	ROLE_COMPARE,
	ROLE_RESULT,
	ROLE_COUNT
};

const char *op_name(enum fi_op op);
const char *element_name(enum fi_datatype type);
size_t element_size(enum fi_datatype type);

/* The running library has both, and the manual gives them a meaning together. */
bool arithmetic_defines(enum fi_op op, enum fi_datatype type);

/*
 * Together the samples tell every operation, width and signedness from every other. No result
 * depends on rounding or on signed overflow. A result's sample differs from the target's.
 */
void element_sample(enum fi_datatype type, size_t sample, enum role role, void *element);

void element_apply(enum fi_op op, enum fi_datatype type, void *target, const void *operand,
		   const void *compare);

/* By value, since a long double has padding and a zero has two signs. */
bool element_equals(enum fi_datatype type, const void *a, const void *b);

struct words element_text(enum fi_datatype type, const void *element);
