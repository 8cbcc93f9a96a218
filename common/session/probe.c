#include "session/probe.h"

#include <sched.h>

#include "base/arith.h"
#include "base/clock.h"
#include "base/text.h"
#include "fabric/completion.h"
#include "fabric/flow.h"
#include "fabric/provider.h"

/* Some RDMA providers take most of a second to make their first connection. */
#define PATIENCE_NS (2 * NS_PER_S)

struct probe {
	struct config cfg;
	struct endpoint ep;
	struct region scratch;
	struct flow in, out;
	struct name name;
};

static int open_side(struct probe *p, const struct endpoint_plan *plan)
{
	struct endpoint *ep = &p->ep;

	TRY(endpoint_open_unjoined(ep, plan, &p->name));

	bool tagged = !(ep->info->caps & FI_MSG);
	size_t headroom = max_u64(ep->send_prefix, ep->receive_prefix);
	struct slots slot = { .count = 1, .stride = headroom + 1, .headroom = headroom };
	struct flow_plan flow = { .slots = &slot, .local = &p->scratch, .no_inject = true };

	TRY(buffer_alloc(&p->scratch.buffer, &(struct buffer_plan){ 0 }, 2 * slot.stride, ep->err));
	TRY(region_register(&p->scratch, &ep->registrar, FI_SEND | FI_RECV));
	flow.verb = tagged ? VERB_TAGGED_RECEIVE : VERB_RECEIVE;
	flow_init(&p->in, ep, &flow);
	slot.headroom += slot.stride;
	flow.verb = tagged ? VERB_TAGGED_SEND : VERB_SEND;
	flow.no_defaults = true;
	flow_init(&p->out, ep, &flow);
	return flow_post(&p->in, 1);
}

static int trade_messages(struct probe *p)
{
	struct endpoint *ep = &p->ep;
	uint64_t deadline = now_ns() + PATIENCE_NS;

	while (!ep->messages || !p->out.next || !endpoint_drained(ep)) {
		if (now_ns() > deadline || channel_stopped(ep->channel))
			return fail(ep->err, STATUS_TIMEOUT, "no message came through within 2 s");
		TRY(flow_post(&p->in, 1 - p->in.next));
		TRY(flow_post(&p->out, 1 - p->out.next));
		TRY(endpoint_poll(ep));
		channel_note_progress(ep->channel);
		sched_yield();
	}
	return 0;
}

static int keep_going(void *context)
{
	struct probe *p = context;

	fi_cq_read(p->ep.cq, NULL, 0);
	return 0;
}

static int run(struct probe *p, const struct endpoint_plan *plan)
{
	struct channel *ch = plan->channel;
	uint64_t is_open = !open_side(p, plan), peer_is_open;

	TRY(channel_trade_numbers(ch, "probe", &is_open, &peer_is_open, 1));
	if (!is_open || !peer_is_open)
		return 0;
	if (!endpoint_join(&p->ep, &p->name, plan->is_client))
		trade_messages(p);
	TRY(ch->err->status);
	ch->idle = keep_going;
	ch->idle_context = p;
	return channel_barrier(ch, "probe");
}

/* Connected endpoints are tried through the reliable ones that ofi_rxm builds on them. */
static struct fi_info *info_to_try(struct probe *p, struct needs needs, const struct fi_info *info)
{
	if (p->cfg.endpoint != ENDPOINT_MSG) {
		struct fi_info *plain = must(fi_dupinfo(info));

		/* The probe binds no shared or scalable contexts. */
		plain->ep_attr->tx_ctx_cnt = plain->ep_attr->rx_ctx_cnt = 1;
		return plain;
	}
	/* The choice of the interface has proved these. */
	if (text_among(info->fabric_attr->prov_name, "tcp|net|sockets"))
		return NULL;
	p->cfg.endpoint = ENDPOINT_RDM;
	return needs_match(&(struct needs){ .cfg = &p->cfg,
					    .caps = FI_MSG,
					    .provider = needs.provider,
					    .source = needs.source });
}

int probe_provider(struct channel *ch, const struct needs *needs, const struct fi_info *info,
		   bool is_client, struct error *why)
{
	struct probe p = { .cfg = *needs->cfg };
	struct fi_info *tried = info_to_try(&p, *needs, info);
	uint64_t can = tried != NULL, peer_can = 0;
	int (*idle)(void *) = ch->idle;
	void *idle_context = ch->idle_context;
	int status = channel_trade_numbers(ch, "probe", &can, &peer_can, 1);

	if (!status && can && peer_can)
		status = run(&p, &(struct endpoint_plan){ &p.cfg, tried, ch, why, is_client,
							  .sends = 1, .receives = 1 });
	ch->idle = idle;
	ch->idle_context = idle_context;
	if (!regions_close_first(&p.ep.registrar))
		endpoint_stop(&p.ep);
	region_unregister(&p.scratch);
	endpoint_close(&p.ep);
	region_free(&p.scratch);
	fi_freeinfo(tried);
	return status;
}
