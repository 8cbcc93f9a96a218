#include "fabric/scatter.h"

#include <stdlib.h>

#include "base/arith.h"
#include "fabric/completion.h"

#define SEGMENTS_MAX 32

/* The provider may read these until the operation completes (FI_ASYNC_IOV). */
struct segments {
	struct iovec local[SEGMENTS_MAX];
	void *descriptors[SEGMENTS_MAX];
	struct fi_rma_iov remote[SEGMENTS_MAX];
};

static inline void locate(const struct scatter *s, uint64_t transfer, struct iovec *local,
			  void **descriptor, struct fi_rma_iov *remote)
{
	struct spot here = bank_spot(s->local, s->slots, transfer);
	struct spot there = bank_spot(s->remote, s->slots, transfer);
	const struct region *ours = &s->local->regions[here.region];
	const struct remote_region *theirs = &s->remote->remotes[there.region];

	*local = (struct iovec){ ours->buffer.wire + here.at, s->slots->size };
	*descriptor = ours->descriptor;
	*remote = (struct fi_rma_iov){ theirs->address + there.at, s->slots->size, theirs->key };
}

static int post_singly(struct flow *flow, uint64_t count)
{
	struct flow *single = &flow->scatter->single;

	for (uint64_t end = flow->next + count; flow->next < end; flow->next++) {
		struct fi_rma_iov remote;
		struct iovec local;

		locate(flow->scatter, flow->next, &local, &single->descriptor, &remote);
		single->local = local.iov_base;
		single->address = remote.addr;
		single->key = remote.key;
		TRY(flow_post(single, 1));
		if (single->next == flow->next)
			break;
	}
	return 0;
}

static int post_merged(struct flow *flow, uint64_t count)
{
	const struct scatter *s = flow->scatter;
	struct endpoint *ep = flow->ep;
	struct pool *pool = &ep->sends;

	while (count && pool->available) {
		struct operation *op = pool->free[pool->available - 1];
		struct segments *parts = &s->segments[op - pool->all];
		size_t blocks = min_u64(count, s->merge);
		const struct fi_msg_rma message = {
			parts->local, parts->descriptors,     blocks, ep->peer, parts->remote,
			blocks,       pool_context(pool, op), 0
		};
		uint64_t flags = blocks < count && pool->available > 1 ? flow->flags
								       : flow->flags & ~FI_MORE;

		for (size_t i = 0; i < blocks; i++)
			locate(s, flow->next + i, &parts->local[i], &parts->descriptors[i],
			       &parts->remote[i]);

		ssize_t code = flow->verb == VERB_READ ? fi_readmsg(ep->ep, &message, flags)
						       : fi_writemsg(ep->ep, &message, flags);

		if (code)
			return flow_turned_down(flow, code);
		pool->available--;
		flow->next += blocks;
		count -= blocks;
	}
	return 0;
}

static uint64_t most_merged(const struct endpoint *ep, size_t size)
{
	const struct fi_tx_attr *tx = ep->info->tx_attr;
	uint64_t segments = min_u64(min_u64(tx->iov_limit, tx->rma_iov_limit), SEGMENTS_MAX);

	return max_u64(min_u64(segments, ep->size_limit / max_u64(size, 1)), 1);
}

void scatter_init(struct scatter *scatter, struct flow *flow, const struct slots *slots,
		  const struct bank *local, const struct bank *remote)
{
	struct endpoint *ep = flow->ep;

	scatter_free(scatter);
	*scatter = (struct scatter){ slots, local, remote, *flow,
				     ep->cfg->merge ? most_merged(ep, slots->size) : 1 };
	/* It stays on whatever block it is aimed at. */
	scatter->single.span = scatter->single.stride;
	flow->scatter = scatter;
	flow->post = post_singly;
	flow->per_operation = scatter->merge;
	if (scatter->merge == 1)
		return;
	scatter->segments = must(calloc(ep->sends.capacity, sizeof(*scatter->segments)));
	flow->post = post_merged;
	flow->injects = false;
	flow->call = flow->verb == VERB_READ ? "fi_readmsg" : "fi_writemsg";
}

void scatter_free(struct scatter *scatter)
{
	free(scatter->segments);
	scatter->segments = NULL;
}
