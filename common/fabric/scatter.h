/* A flow whose slots lie in several regions, differently at the two ends. */
#pragma once

#include "fabric/flow.h"

struct segments;

struct scatter {
	const struct slots *slots;
	const struct bank *local, *remote;
	struct flow single;        /* posts one block, wherever it is aimed */
	uint64_t merge;            /* most blocks in one operation */
	struct segments *segments; /* one set per operation of the endpoint */
};

/* Turns `flow`, made for the first region of each bank, into one over all of them. */
void scatter_init(struct scatter *scatter, struct flow *flow, const struct slots *slots,
		  const struct bank *local, const struct bank *remote);
void scatter_free(struct scatter *scatter);
