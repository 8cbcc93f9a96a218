/* What follows from the variables in force, and whether this connection can carry it. */
#pragma once

#include "session/session.h"

static inline unsigned op_bit(uint64_t op)
{
	return 1U << op;
}

/* Opens nothing yet, but leaves `s->info` able to do all that the run may come to. */
int plan_provider(struct session *s, uint64_t caps);

/* Works out the style, the proof, the sizes and each link's part. It talks to nobody. */
int plan_work(struct session *s);

/* The same for what depends on the open endpoints, whose limits can be below the provider's. */
int plan_trade_limits(struct session *s);

/* The host memory that this side's links take for these sizes. */
uint64_t plan_bytes(const struct session *s, const struct size_list *sizes);

/* Refuses sizes that do not fit in `available`, beside the bytes of a peer on the same host. */
int plan_check_memory(const struct session *s, const struct size_list *sizes, uint64_t peer_bytes,
		      uint64_t available);
