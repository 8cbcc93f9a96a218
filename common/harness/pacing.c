#include "harness/pacing.h"

/*
 * Over sockets, a side that posts a window of large transfers reads nothing meanwhile, and the
 * peer's data goes cold in the kernel. Taking turns keeps it in the cache.
 */
bool pacing_takes_turns(const struct link *link)
{
	return link->posts && link->peer_posts && link->slots.size >= 32 * KIB &&
	       provider_uses_ip(link->info);
}

/*
 * shm copies small transfers through a queue. A receiver that polls without pause keeps taking
 * that queue's cache lines, and its lock, from the sender; one that rests finds a batch.
 * A sender that waits for each transfer, or for a few, would only be held up.
 */
unsigned pacing_rest_ns(const struct link *link, uint64_t count)
{
	/* Larger ones take a buffer from a locked pool. */
	const size_t carried_inline = 192;

	if (link->cfg->poll_rest_ns != UNSET)
		return (unsigned)link->cfg->poll_rest_ns;
	if (!provider_is_shm(link->ep.info) || link->slots.size > link->ep.inject_limit ||
	    link_fetches(link) || link->proof == PROOF_DELIVERY || link->cfg->delivery_complete ||
	    link->cfg->window < 32 || count < 4 * link->cfg->window)
		return 0;
	if (!link->posts)
		return link_is_counted(link) ? 700 : 2000;
	if (!link->peer_posts || link_is_counted(link) || link->slots.size <= carried_inline)
		return 0;
	/* Both ways, the pause lets the peer finish its burst, which takes longer from afar. */
	return (unsigned)min_u64(500 + 8 * link->core_distance_ns, 2000);
}
