#include "rig.h"

#include <stdio.h>
#include <stdlib.h>

#include "../shared/ceiling.h"
#include "base/pattern.h"

#define LEAST_MEMORY (256 * KIB)

const struct combination *combination_of(const struct test_case *c)
{
	return (const struct combination *)(uintptr_t)
		c->variant; // NOLINT(performance-no-int-to-ptr)
}

void rig_configure(const struct test_case *c, struct config *cfg)
{
	const struct combination *combination = combination_of(c);
	enum wait_word wait = combination->at[AXIS_CQ_WAIT];

	memcpy(&cfg->own[OWN_COMBINATION], combination, sizeof(*combination));
	cfg->endpoint = combination->at[AXIS_ENDPOINT];
	cfg->wait = wait == WAITS_NEVER ? WAIT_SPIN : wait == WAITS_FD ? WAIT_FD : WAIT_SREAD;
	if (combination->provider[0])
		snprintf(cfg->provider, sizeof(cfg->provider), "%s", combination->provider);
}

static void refine(struct fi_info *hints, const struct config *cfg)
{
	struct fi_domain_attr *domain = hints->domain_attr;
	struct combination c;

	memcpy(&c, &cfg->own[OWN_COMBINATION], sizeof(c));
	hints->mode &= combination_meaning(&c, AXIS_MODE);
	hints->tx_attr->op_flags |= combination_meaning(&c, AXIS_TX_OP);
	hints->rx_attr->op_flags |= combination_meaning(&c, AXIS_RX_OP);
	/* A file knows nothing of -D, which needs this mode. */
	domain->mr_mode &= (int)combination_meaning(&c, AXIS_MR_MODE) |
			   (hints->caps & FI_HMEM ? FI_MR_HMEM : 0);
	domain->av_type = (enum fi_av_type)combination_meaning(&c, AXIS_AV);
	if (c.at[AXIS_PROGRESS] && cfg->data_progress == UNSET)
		domain->data_progress = (enum fi_progress)combination_meaning(&c, AXIS_PROGRESS);
	if (c.at[AXIS_THREADING] && !config_given(cfg, &cfg->threading))
		domain->threading = (enum fi_threading)combination_meaning(&c, AXIS_THREADING);
}

struct test_case rig_case(const struct combination *c, const char *name,
			  void (*run)(struct trial *))
{
	static const char *const pages[] = { "fi_msg(3)", "fi_tagged(3)", "fi_rma(3)",
					     "fi_atomic(3)" };
	uint64_t caps = combination_meaning(c, AXIS_CLASS) | combination_meaning(c, AXIS_CAPS);
	uint64_t of_messages = FI_SEND | FI_RECV;
	uint64_t of_memory = FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE;

	/* Naming one direction would rule out the others, and both sides do both. */
	if (caps & (of_messages | of_memory))
		caps |= (caps & (FI_MSG | FI_TAGGED) ? of_messages : 0) |
			(caps & (FI_RMA | FI_ATOMIC) ? of_memory : 0);
	return (struct test_case){ name, run, pages[c->at[AXIS_CLASS]],
				   "each transfer moves exactly its data, and is reported once, as "
				   "the endpoint was set up",
				   /* The CQ data of a write may use up a receive. */
				   .caps = caps |
					   (c->at[AXIS_CLASS] == CLASS_RMA
						    ? FI_MSG | (caps & of_memory ? of_messages : 0)
						    : 0),
				   .feature = "the modes and attributes in the name",
				   .refine = refine, .variant = (uintptr_t)c };
}

static enum fi_wait_obj wait_object(const struct combination *c, enum axis axis)
{
	return (enum fi_wait_obj)combination_meaning(c, axis);
}

static struct queue *open_queue(struct trial *t, const struct combination *c)
{
	struct fi_cq_attr attr = { .format = (enum fi_cq_format)combination_meaning(c,
										    AXIS_CQ_FORMAT),
				   .wait_obj = wait_object(c, AXIS_CQ_WAIT) };

	if (!attr.format)
		attr.format = t->info->caps & FI_TAGGED ? FI_CQ_FORMAT_TAGGED : FI_CQ_FORMAT_DATA;

	struct queue *queue = queue_open(t, trial_domain(t), &attr);

	if (attr.wait_obj == FI_WAIT_FD)
		OPTIONAL(t, "the descriptor of FI_WAIT_FD",
			 fi_control(&queue->cq->fid, FI_GETWAIT, &queue->fd));
	return queue;
}

static void open_event_queue(struct trial *t, const struct combination *c)
{
	struct fi_eq_attr attr = { .wait_obj = wait_object(c, AXIS_EQ_WAIT) };
	struct fid_fabric *fabric = trial_fabric(t);

	trial_try(t, optional((int)RESULT(t, fi_eq_open(fabric, &attr, &t->eq, NULL)),
			      "this wait object for an event queue", &t->err));
	trial_own(t, &t->eq->fid);
}

static void bind_counters(struct port *port, void *context)
{
	struct rig *rig = context;
	struct trial *t = rig->trial;
	const struct combination *c = combination_of(t->test_case);
	bool moves_messages = c->at[AXIS_CLASS] <= CLASS_TAGGED;
	uint64_t flags[] = { moves_messages ? FI_SEND : FI_READ | FI_WRITE, FI_RECV };

	for (int i = 0; c->at[AXIS_COMPLETION] != BY_QUEUE && i <= moves_messages; i++) {
		struct fi_cntr_attr attr = { .wait_obj = wait_object(c, AXIS_COUNTER_WAIT) };
		struct fid_cntr **counter = &rig->counters[i];

		trial_try(t,
			  optional((int)RESULT(t, fi_cntr_open(port->domain, &attr, counter, NULL)),
				   "counters with this wait object", &t->err));
		trial_own(t, &(*counter)->fid);
		OPTIONAL(t, "counters", fi_ep_bind(port->ep, &(*counter)->fid, flags[i]));
	}
}

static void count_elements(struct rig *rig)
{
	trial_step(rig->trial, "the valid calls of atomics");
	for (enum family family = 0; family < FAMILY_COUNT; family++) {
		for (unsigned i = 0; i < OP_COUNT * ELEMENT_TYPES; i++) {
			enum fi_op op = (enum fi_op)(i / ELEMENT_TYPES);
			enum fi_datatype type = (enum fi_datatype)(i % ELEMENT_TYPES);
			size_t count = 0;

			if (family_has(family, op) && arithmetic_defines(op, type) &&
			    !family_valid(rig->port, family, op, type, &count))
				rig->limits.elements[family][op][type] = count;
		}
	}
}

static void agree_on_limits(struct rig *rig, const struct combination *c)
{
	struct trial *t = rig->trial;
	const struct fi_tx_attr *tx = t->info->tx_attr;
	const struct fi_rx_attr *rx = t->info->rx_attr;
	uint64_t kind = combination_meaning(c, AXIS_CLASS);
	uint64_t *ours = (uint64_t *)&rig->limits, *theirs = trial_alloc(sizeof(rig->limits));
	size_t count =
		(kind == FI_ATOMIC ? sizeof(struct limits) : offsetof(struct limits, elements)) /
		sizeof(*ours);

	rig->limits = (struct limits){ transfer_ceiling(rig->port, kind),
				       inject_ceiling(rig->port, kind),
				       tx->iov_limit,
				       rx->iov_limit,
				       tx->rma_iov_limit,
				       min_u64(tx->size, rx->size),
				       (tx->msg_order & rx->msg_order & FI_ORDER_SAS) != 0,
				       t->info->domain_attr->cq_data_size > 0 };
	if (kind == FI_ATOMIC)
		count_elements(rig);
	trial_step(t, "waiting for the peer's limits");
	trial_try(t, channel_trade_numbers(&t->channel, "limits", ours, theirs, count));
	for (size_t i = 0; i < count; i++)
		ours[i] = min_u64(ours[i], theirs[i]);
	rig->prefix = max_u64(provider_prefix(t->info, FI_SEND), provider_prefix(t->info, FI_RECV));
	rig->prefix = max_u64(rig->prefix, min_u64(trial_trade(t, rig->prefix), MIB));
}

struct rig *rig_of(struct trial *t)
{
	const struct combination *c = combination_of(t->test_case);

	if (t->kept)
		return t->kept;

	struct rig *rig = t->kept = trial_alloc(sizeof(*rig));
	struct port_plan plan = { .tx_flags = combination_meaning(c, AXIS_TX_BIND),
				  .rx_flags = combination_meaning(c, AXIS_RX_BIND),
				  .before_enable = bind_counters,
				  .context = rig };

	rig->trial = t;
	if (c->at[AXIS_EQ_WAIT] != WAITS_UNSPEC)
		open_event_queue(t, c);
	plan.tx = open_queue(t, c);
	plan.rx = open_queue(t, c);
	rig->port = port_open(t, &plan);
	agree_on_limits(rig, c);
	return rig;
}

void rig_reserve(struct rig *rig, size_t size)
{
	struct trial *t = rig->trial;
	bool is_described = combination_of(t->test_case)->at[AXIS_MR_MODE] & MR_DESCRIBED;
	struct block_plan plan = { .is_bare = true };

	if (rig->memory && size <= rig->memory->size)
		return;
	size = max_u64(size, rig->memory ? 2 * rig->memory->size : LEAST_MEMORY);
	/* Remote access makes a block register, though the provider does not demand it. */
	if (is_described && !(t->info->caps & (FI_RMA | FI_ATOMIC)))
		plan.access = FI_SEND | FI_RECV | FI_REMOTE_READ;
	rig->memory = rig->injected = block_planned(rig->port, size, &plan);
	rig->desc = is_described ? fi_mr_desc(rig->memory->mr) : rig->memory->desc;
	plan.on_host = true;
	if (t->cfg->device != UNSET)
		rig->injected = block_planned(rig->port, size, &plan);
	rig->remote = block_trade(rig->port, rig->memory);
	/* A transfer has a source and a sink in the block, so it is at most half as long. */
	free(rig->noise);
	rig->noise = must(malloc(size / 2 + NOISE_SLACK));
	pattern_fill(rig->noise, size / 2 + NOISE_SLACK, pattern_key(0, 1));
}
