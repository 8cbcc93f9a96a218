#include "session/link.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "session/buffers.h"

#define GREETINGS 5

/* Receives for signals, beyond those that the credits need. */
#define SPARE_RECEIVES 4

/* A generous guess at what an outstanding operation costs here and in the provider's queues. */
#define BYTES_PER_OPERATION 256
#define BYTES_PER_MERGED_OPERATION 2048

/* The second window lets an acknowledgement go out before the used receives are replaced. */
static uint64_t receive_depth(uint64_t credit)
{
	return 2 * credit + SPARE_RECEIVES;
}

uint64_t link_bytes(const struct link *link, const struct size_list *sizes)
{
	return add_u64(buffers_host_bytes(link, sizes),
		       link->cfg->window * (link->cfg->merge ? BYTES_PER_MERGED_OPERATION
							     : BYTES_PER_OPERATION) +
			       receive_depth(link->credit) * BYTES_PER_OPERATION);
}

int link_open(struct link *link, struct channel *ch, uint64_t widest, bool has_notices)
{
	uint64_t credit = widest ? max_u64(widest, AHEAD_CREDIT) : link->credit;

	return endpoint_open(&link->ep,
			     &(struct endpoint_plan){ .cfg = link->cfg,
						      .info = link->info,
						      .channel = ch,
						      .err = ch->err,
						      .is_client = link->is_client,
						      .has_notices = has_notices,
						      .sends = widest ? widest : link->cfg->window,
						      .receives = receive_depth(credit) });
}

static struct slots signal_slot(const struct endpoint *ep)
{
	size_t headroom = max_u64(ep->send_prefix, ep->receive_prefix);

	return (struct slots){ .count = 1, .stride = headroom + CACHE_LINE, .headroom = headroom };
}

static void aim_signals(struct link *link)
{
	struct endpoint *ep = &link->ep;
	bool tagged = ep->cfg->op == OP_TAGGED;
	struct slots slot = signal_slot(ep);
	struct flow_plan plan = { .slots = &slot, .local = &link->scratch };

	plan.verb = tagged ? VERB_TAGGED_RECEIVE : VERB_RECEIVE;
	flow_init(&link->signal_in, ep, &plan);
	slot.headroom += slot.stride;
	plan.no_defaults = true;
	plan.verb = tagged ? VERB_TAGGED_SEND : VERB_SEND;
	plan.flags = signal_level(ep->cfg) |
		     (link->proof == PROOF_FENCE ? FI_FENCE | FI_DELIVERY_COMPLETE : 0);
	flow_init(&link->signal_out, ep, &plan);
	plan.flags = signal_level(ep->cfg);
	plan.no_inject = true;
	flow_init(&link->marker_out, ep, &plan);
}

/* No operation may be outstanding. */
static void fit_to_variables(struct link *link)
{
	struct endpoint *ep = &link->ep;

	endpoint_tune(ep, link->cfg->window, receive_depth(link->credit));
	ep->log_capacity = link->cfg->window + SPARE_RECEIVES;
	free(link->arrivals);
	free(link->claimed);
	link->arrivals = must(calloc(ep->log_capacity, sizeof(*link->arrivals)));
	link->claimed = must(calloc(link->cfg->window, sizeof(*link->claimed)));
	aim_signals(link);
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

int link_equip(struct link *link, const struct size_list *sizes)
{
	struct endpoint *ep = &link->ep;

	TRY(buffers_open(link, sizes));
	/* The halves keep a prefix that is being sent apart from one being received. */
	TRY(buffer_alloc(&link->scratch.buffer, &(struct buffer_plan){ 0 },
			 2 * signal_slot(ep).stride, ep->err));
	TRY(region_register(&link->scratch, &ep->registrar, FI_SEND | FI_RECV));
	fit_to_variables(link);
	return ep->cfg->endpoint == ENDPOINT_DGRAM ? 0 : greet(link);
}

/* A stream leaves a receive posted for its next round, which may now never come. */
static int use_up_receives(struct link *link)
{
	struct endpoint *ep = &link->ep;
	uint64_t ours = ep->receives.capacity - ep->receives.available, theirs;

	link->messages_due = ep->messages + ours;
	link->is_streaming = false;
	TRY(channel_trade_numbers(ep->channel, "posted", &ours, &theirs, 1));
	if (theirs > SPARE_RECEIVES)
		return channel_malformed(ep->channel, "posted");
	while (theirs--)
		TRY(flow_post_one(&link->signal_out));
	TRY(endpoint_await(ep, &ep->messages, link->messages_due, "the end of a measurement"));
	return endpoint_drain(ep);
}

int link_retune(struct link *link)
{
	if (link->cfg->endpoint == ENDPOINT_DGRAM) {
		endpoint_tune(&link->ep, link->ep.sends.capacity, link->ep.receives.capacity);
		return 0;
	}
	TRY(use_up_receives(link));
	fit_to_variables(link);
	return 0;
}

void link_drop_buffers(struct link *link)
{
	buffers_unregister(link);
	buffers_free(link);
}

static void aim_transfers(struct link *link)
{
	static const enum verb verbs[] = {
		[OP_WRITE] = VERB_WRITE,
		[OP_WRITEDATA] = VERB_WRITEDATA,
		[OP_READ] = VERB_READ,
		[OP_MSG] = VERB_SEND,
		[OP_TAGGED] = VERB_TAGGED_SEND,
		[OP_BASE] = VERB_ATOMIC,
		[OP_FETCH] = VERB_FETCH_ATOMIC,
		[OP_COMPARE] = VERB_COMPARE_ATOMIC,
		/* A registration is checked by writing to it. */
		[OP_FRESH] = VERB_WRITE,
		[OP_CACHED] = VERB_WRITE,
	};
	const struct config *cfg = link->cfg;
	bool delivery = cfg->delivery_complete || link->proof == PROOF_DELIVERY;

	flow_init(&link->out, &link->ep,
		  &(struct flow_plan){ .verb = link_has_notices(link) ? VERB_WRITEDATA
								      : verbs[cfg->op],
				       .slots = &link->slots,
				       .local = link_local_bank(link)->regions,
				       .remote = link_remote_bank(link)->remotes,
				       .flags = (delivery ? FI_DELIVERY_COMPLETE : 0) |
						(cfg->use_more ? FI_MORE : 0) });
	if (link->slots.guarded)
		scatter_init(&link->scatter, &link->out, &link->slots, link_local_bank(link),
			     link_remote_bank(link));
}

static void aim_receives(struct link *link)
{
	struct slots slots = link->slots;

	/* After a loss, a receive may still be posted when the size changes. */
	if (link->cfg->endpoint == ENDPOINT_DGRAM)
		slots.size = bank_buffer(&link->sink, 0)->size - slots.headroom;
	flow_init(&link->in, &link->ep,
		  &(struct flow_plan){ .verb = link->signal_in.verb,
				       .slots = &slots,
				       .local = link->sink.regions });
}

/* Zeros keep sums finite, and make every swap succeed. */
static int clear_operands(const struct bank *bank, struct error *err)
{
	if (!bank->regions)
		return 0;

	const struct buffer *buffer = bank_buffer(bank, 0);

	memset(buffer->view, 0, buffer->size);
	return buffer_move(buffer, MOVE_PUSH, 0, buffer->size, err);
}

int link_set_size(struct link *link, uint64_t size)
{
	link->slots = slots_for(link, size);
	link->source.layout.blocks = link->sink.layout.blocks = link->slots.count;
	link->size_index++;
	link->transfer = 0;
	link->out = link->in = (struct flow){ 0 };
	if (link->posts)
		aim_transfers(link);
	if (link->peer_posts && op_is_message(link->cfg->op))
		aim_receives(link);
	if (!op_is_atomic(link->cfg->op))
		return 0;
	TRY(clear_operands(&link->source, link->ep.err));
	return clear_operands(&link->sink, link->ep.err);
}

void link_close(struct link *link)
{
	if (!regions_close_first(&link->ep.registrar))
		endpoint_stop(&link->ep);
	buffers_unregister(link);
	region_unregister(&link->scratch);
	endpoint_close(&link->ep);
	buffers_free(link);
	region_free(&link->scratch);
	scatter_free(&link->scatter);
	free(link->arrivals);
	free(link->claimed);
}
