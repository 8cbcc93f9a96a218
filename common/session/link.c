#include "session/link.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"

#define CACHE_LINE 64
#define GREETINGS 5

/* Receives for signals, beyond those that the credits need. */
#define SPARE_RECEIVES 4

/* A generous guess at what an outstanding operation costs here and in the provider's queues. */
#define BYTES_PER_OPERATION 256

/* How each operation is posted, and the access that its two ends need. */
static const struct {
	enum verb verb;
	uint64_t source, sink;
} operations[] = {
	[OP_WRITE] = { VERB_WRITE, FI_WRITE, FI_REMOTE_WRITE },
	[OP_WRITEDATA] = { VERB_WRITEDATA, FI_WRITE, FI_REMOTE_WRITE },
	[OP_READ] = { VERB_READ, FI_REMOTE_READ, FI_READ },
	[OP_MSG] = { VERB_SEND, FI_SEND, FI_RECV },
	[OP_TAGGED] = { VERB_TAGGED_SEND, FI_SEND, FI_RECV },
	[OP_BASE] = { VERB_ATOMIC, FI_WRITE | FI_READ, FI_REMOTE_WRITE | FI_REMOTE_READ },
	[OP_FETCH] = { VERB_FETCH_ATOMIC, FI_WRITE | FI_READ, FI_REMOTE_WRITE | FI_REMOTE_READ },
	[OP_COMPARE] = { VERB_COMPARE_ATOMIC, FI_WRITE | FI_READ,
			 FI_REMOTE_WRITE | FI_REMOTE_READ },
	/* A registration is checked by writing to it. */
	[OP_FRESH] = { VERB_WRITE, FI_WRITE, FI_REMOTE_WRITE },
	[OP_CACHED] = { VERB_WRITE, FI_WRITE, FI_REMOTE_WRITE },
};

static struct slots slots_for(const struct config *cfg, const struct fi_info *info, uint64_t size)
{
	uint64_t alignment = cfg->page_aligned ? (uint64_t)getpagesize() : CACHE_LINE;
	uint64_t prefix = max_u64(provider_prefix(info, FI_SEND), provider_prefix(info, FI_RECV));
	uint64_t headroom = op_is_message(cfg->op) ? round_up(prefix, alignment) : 0;

	return (struct slots){ .count = cfg->slots,
			       .size = size,
			       .headroom = headroom,
			       .stride = add_u64(headroom, round_up(max_u64(size, 1), alignment)) };
}

static uint64_t region_bytes(const struct config *cfg, const struct fi_info *info, uint64_t size)
{
	return mul_u64(cfg->slots, slots_for(cfg, info, size).stride);
}

static uint64_t local_planes(const struct config *cfg)
{
	return op_is_atomic(cfg->op) ? PLANE_COUNT : 1;
}

/* Both ways, the peer's data stands in for acknowledgements, and it can lag a window. */
static uint64_t receive_depth(const struct link *link)
{
	return (link->posts && link->peer_posts ? 2 : 1) * link->credit + SPARE_RECEIVES;
}

uint64_t link_bytes(const struct link *link, const struct config *cfg, const struct fi_info *info,
		    uint64_t largest)
{
	uint64_t planes = link->posts * local_planes(cfg) + link->peer_posts;

	return add_u64(mul_u64(planes, region_bytes(cfg, info, largest)),
		       (cfg->window + receive_depth(link)) * BYTES_PER_OPERATION);
}

int link_open(struct link *link, const struct config *cfg, const struct fi_info *info,
	      struct channel *ch)
{
	return endpoint_open(&link->ep,
			     &(struct endpoint_plan){ .cfg = cfg,
						      .info = info,
						      .channel = ch,
						      .err = ch->err,
						      .is_client = link->is_client,
						      .has_notices = link_has_notices(link),
						      .sends = cfg->window,
						      .receives = receive_depth(link) });
}

static int make_region(struct endpoint *ep, struct region *region, uint64_t size, bool huge_pages,
		       uint64_t access)
{
	TRY(buffer_alloc(&region->buffer, size, huge_pages, ep->err));
	channel_note_progress(ep->channel);
	return region_register(region, ep, access);
}

static int open_signals(struct link *link)
{
	struct endpoint *ep = &link->ep;
	bool tagged = ep->cfg->op == OP_TAGGED;
	size_t headroom = max_u64(ep->send_prefix, ep->receive_prefix);
	struct slots slot = { .count = 1, .stride = headroom + CACHE_LINE, .headroom = headroom };
	struct flow_plan plan = { .slots = &slot, .local = &link->scratch };

	/* The halves keep a prefix that is being sent apart from one being received. */
	TRY(make_region(ep, &link->scratch, 2 * slot.stride, false, FI_SEND | FI_RECV));
	plan.verb = tagged ? VERB_TAGGED_RECEIVE : VERB_RECEIVE;
	flow_init(&link->signal_in, ep, &plan);
	slot.headroom += slot.stride;
	plan.verb = tagged ? VERB_TAGGED_SEND : VERB_SEND;
	plan.flags = signal_level(ep->cfg) |
		     (link->proof == PROOF_FENCE ? FI_FENCE | FI_DELIVERY_COMPLETE : 0);
	flow_init(&link->signal_out, ep, &plan);
	return 0;
}

/*
 * Providers connect on first use. That is set-up, so even -w 0 does not time it. The later
 * round trips show how long a pass must be for its own not to matter.
 */
static int greet(struct link *link)
{
	link->round_trip_ns = UINT64_MAX;
	for (int trip = 0; trip < GREETINGS; trip++) {
		TRY(flow_post_one(&link->signal_in));
		if (!trip)
			TRY(channel_barrier(link->ep.channel, "greet"));

		uint64_t start = now_ns();

		if (link->is_client)
			TRY(flow_post_one(&link->signal_out));
		TRY(endpoint_await(&link->ep, &link->ep.messages, ++link->messages_due,
				   "the first messages over the fabric"));
		if (!link->is_client)
			TRY(flow_post_one(&link->signal_out));
		link->round_trip_ns = min_u64(link->round_trip_ns, now_ns() - start);
	}
	return endpoint_drain(&link->ep);
}

int link_equip(struct link *link, uint64_t largest)
{
	struct endpoint *ep = &link->ep;
	uint64_t op = ep->cfg->op, bytes = region_bytes(ep->cfg, ep->info, largest);
	bool huge = ep->cfg->huge_pages == SWITCH_ON;

	ep->log_capacity = link_checked_at_once(link) + SPARE_RECEIVES;
	link->arrivals = must(calloc(ep->log_capacity, sizeof(*link->arrivals)));
	link->claimed = must(calloc(ep->log_capacity, sizeof(*link->claimed)));
	if (link_has_source(link, op))
		TRY(make_region(ep, &link->source, bytes * local_planes(ep->cfg), huge,
				operations[op].source));
	if (link_has_sink(link, op))
		TRY(make_region(ep, &link->sink, bytes, huge, operations[op].sink));
	if (!op_is_message(op))
		TRY(region_exchange(ep, op == OP_READ ? &link->source : &link->sink,
				    &link->remote));
	TRY(open_signals(link));
	return ep->cfg->endpoint == ENDPOINT_DGRAM ? 0 : greet(link);
}

void link_set_size(struct link *link, uint64_t size)
{
	const struct config *cfg = link->ep.cfg;
	bool delivery = cfg->delivery_complete || link->proof == PROOF_DELIVERY;

	link->slots = slots_for(cfg, link->ep.info, size);
	link->size_index++;
	link->transfer = 0;
	link->out = link->in = (struct flow){ 0 };
	/* Zeros keep sums finite, and make every swap succeed. */
	if (op_is_atomic(cfg->op)) {
		buffer_clear(&link->source.buffer);
		buffer_clear(&link->sink.buffer);
	}

	/* After a loss, a receive may still be posted when the size changes. */
	struct slots roomy = link->slots;

	if (cfg->endpoint == ENDPOINT_DGRAM)
		roomy.size = link->sink.buffer.size - roomy.headroom;
	if (link->posts)
		flow_init(&link->out, &link->ep,
			  &(struct flow_plan){
				  .verb = link_has_notices(link) ? VERB_WRITEDATA
								 : operations[cfg->op].verb,
				  .slots = &link->slots,
				  .local = cfg->op == OP_READ ? &link->sink : &link->source,
				  .remote = op_is_message(cfg->op) ? NULL : &link->remote,
				  .flags = (delivery ? FI_DELIVERY_COMPLETE : 0) |
					   (cfg->use_more ? FI_MORE : 0) });
	if (link->peer_posts && op_is_message(cfg->op))
		flow_init(&link->in, &link->ep,
			  &(struct flow_plan){ .verb = link->signal_in.verb,
					       .slots = &roomy,
					       .local = &link->sink });
}

void link_close(struct link *link)
{
	struct region *regions[] = { &link->source, &link->sink, &link->scratch, &link->trial };

	if (!regions_close_first(&link->ep))
		endpoint_stop(&link->ep);
	region_forget(&link->ep, &link->remote);
	for (size_t i = 0; i < LENGTH(regions); i++)
		region_unregister(regions[i]);
	endpoint_close(&link->ep);
	for (size_t i = 0; i < LENGTH(regions); i++)
		buffer_free(&regions[i]->buffer);
	free(link->arrivals);
	free(link->claimed);
}
