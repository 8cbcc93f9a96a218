#include "conform/port.h"

#include <stdlib.h>
#include <string.h>

#include "base/arith.h"
#include "conform/block.h"
#include "conform/expect.h"

struct fid_av *av_open(struct trial *t, struct fid_domain *domain)
{
	struct fi_av_attr attr = { .type = t->info->domain_attr->av_type };
	struct fid_av *av;

	OPEN(t, av, fi_av_open(domain, &attr, &av, NULL));
	return av;
}

fi_addr_t av_insert(struct trial *t, struct fid_av *av, const struct name *name)
{
	fi_addr_t address = FI_ADDR_NOTAVAIL;

	RETURNS(t, 1, fi_av_insert(av, name->bytes, 1, &address, 0, NULL));
	return address;
}

struct fid_cntr *counter_open(struct trial *t, struct fid_domain *domain)
{
	struct fi_cntr_attr attr = { .events = FI_CNTR_EVENTS_COMP, .wait_obj = FI_WAIT_NONE };
	struct fid_cntr *counter;

	OPTIONAL(t, "counters", fi_cntr_open(domain, &attr, &counter, NULL));
	trial_own(t, &counter->fid);
	return counter;
}

static void bind_contexts(struct port *port, const struct port_plan *plan)
{
	struct trial *t = port->trial;
	const struct fi_ep_attr *attr = t->info->ep_attr;

	port->stx = plan->stx;
	port->receiver = plan->srx;
	if (attr->tx_ctx_cnt == FI_SHARED_CONTEXT && !port->stx)
		OPEN(t, port->stx,
		     fi_stx_context(port->domain, t->info->tx_attr, &port->stx, NULL));
	if (attr->rx_ctx_cnt == FI_SHARED_CONTEXT && !port->receiver)
		OPEN(t, port->receiver,
		     fi_srx_context(port->domain, t->info->rx_attr, &port->receiver, NULL));
	if (port->stx)
		CALL(t, fi_ep_bind(port->ep, &port->stx->fid, 0));
	if (port->receiver)
		CALL(t, fi_ep_bind(port->ep, &port->receiver->fid, 0));
	else
		port->receiver = port->ep;
}

static void bind_counters(struct port *port)
{
	struct trial *t = port->trial;
	uint64_t rma = t->info->caps & (FI_RMA | FI_ATOMIC) ? FI_WRITE | FI_READ : 0;

	port->tx_count = counter_open(t, port->domain);
	port->rx_count = counter_open(t, port->domain);
	OPTIONAL(t, "counters", fi_ep_bind(port->ep, &port->tx_count->fid, FI_SEND | rma));
	OPTIONAL(t, "counters", fi_ep_bind(port->ep, &port->rx_count->fid, FI_RECV));
}

static void note_file(struct port *port)
{
	struct name name;

	if (provider_is_shm(port->trial->info) &&
	    !name_of(&port->ep->fid, &name, &(struct error){ 0 }))
		trial_note_file(port->trial, name_file(&name, port->trial->info));
}

struct port *port_create(struct trial *t, const struct port_plan *plan)
{
	struct port *port = trial_alloc(sizeof(*port));

	plan = plan ? plan : trial_alloc(sizeof(*plan));
	*port = (struct port){ .trial = t,
			       .info = plan->info ? plan->info : t->info,
			       .domain = plan->domain ? plan->domain : trial_domain(t),
			       .peer = FI_ADDR_UNSPEC };
	port->tx = plan->tx ? plan->tx : queue_open(t, port->domain, NULL);
	port->rx = plan->rx ? plan->rx : queue_open(t, port->domain, NULL);
	OPEN(t, port->ep, fi_endpoint(port->domain, port->info, &port->ep, NULL));
	note_file(port);
	bind_contexts(port, plan);
	if (t->info->ep_attr->type == FI_EP_MSG) {
		CALL(t, fi_ep_bind(port->ep, &trial_eq(t)->fid, 0));
	} else {
		port->av = plan->av ? plan->av : av_open(t, port->domain);
		CALL(t, fi_ep_bind(port->ep, &port->av->fid, 0));
	}
	CALL(t, fi_ep_bind(port->ep, &port->tx->cq->fid, FI_TRANSMIT | plan->tx_flags));
	CALL(t, fi_ep_bind(port->ep, &port->rx->cq->fid, FI_RECV | plan->rx_flags));
	/* A case that binds counters of its own has checks of its own. */
	if (plan->before_enable)
		plan->before_enable(port, plan->context);
	else if (t->cfg->completion == COMPLETION_COUNTER)
		bind_counters(port);
	CALL(t, fi_enable(port->ep));
	note_file(port);
	return port;
}

struct fid_pep *trial_listener(struct trial *t)
{
	struct fid_eq *eq = trial_eq(t);

	if (t->listener)
		return t->listener;
	OPEN(t, t->listener, fi_passive_ep(t->fabric, t->info, &t->listener, NULL));
	CALL(t, fi_pep_bind(t->listener, &eq->fid, 0));
	CALL(t, fi_listen(t->listener));
	return t->listener;
}

struct fi_info *info_toward(struct trial *t, const struct name *listener)
{
	struct fi_info *info = must(fi_dupinfo(t->info));

	name_aim(listener, info);
	return info;
}

static struct words event_text(uint32_t type)
{
	struct words words = { "" };

	fi_tostr_r(words.text, sizeof(words.text), &type, FI_TYPE_EQ_EVENT);
	return words;
}

static void read_event_error(struct trial *t, struct fid_eq *eq, struct event *event)
{
	struct fi_eq_err_entry entry = { .err_data = event->data, .err_data_size = EVENT_DATA_MAX };

	RETURNS(t, sizeof(entry), fi_eq_readerr(eq, &entry, 0));
	if (!entry.err)
		trial_fail(t, "err of an error event: expected an error, found 0");
	event->err = entry.err;
	event->object = entry.fid;
	event->data_size = entry.err_data ? min_u64(entry.err_data_size, EVENT_DATA_MAX) : 0;
	if (event->data_size)
		memmove(event->data, entry.err_data, event->data_size);
}

struct event event_next(struct trial *t, struct fid_eq *eq, uint32_t type)
{
	size_t room = sizeof(struct fi_eq_cm_entry) + EVENT_DATA_MAX;
	struct fi_eq_cm_entry *entry = trial_alloc(room);
	struct event event = { 0 };
	ssize_t code;

	trial_step(t, "waiting for the event %s", event_text(type).text);
	while ((code = fi_eq_read(eq, &event.type, entry, room, 0)) == -FI_EAGAIN ||
	       (code > 0 && event.type == FI_SHUTDOWN && type != FI_SHUTDOWN))
		trial_poll(t);
	if (code == -FI_EAVAIL) {
		read_event_error(t, eq, &event);
		return event;
	}
	expect_at_least(t, "size of a connection event", sizeof(*entry),
			(uint64_t)expect_success(t, "fi_eq_read", code));
	event.object = entry->fid;
	event.info = entry->info;
	event.data_size = min_u64((size_t)code - sizeof(*entry), EVENT_DATA_MAX);
	memcpy(event.data, entry->data, event.data_size);
	return event;
}

struct event await_event(struct trial *t, struct fid_eq *eq, uint32_t type)
{
	struct event event = event_next(t, eq, type);

	if (event.err || event.type != type)
		trial_fail(t, "expected the event %s, found %s", event_text(type).text,
			   event.err ? code_text(-abs(event.err)).text
				     : event_text(event.type).text);
	return event;
}

static struct port *port_connect(struct trial *t, struct port_plan plan)
{
	struct port *port;
	struct name name;

	if (t->is_client) {
		trial_step(t, "waiting for the listener's address");
		trial_try(t, name_receive(&t->channel, &name));
		plan.info = must(fi_dupinfo(plan.info ? plan.info : t->info));
		name_aim(&name, plan.info);
		port = port_create(t, &plan);
		CALL(t, fi_connect(port->ep, name.bytes, NULL, 0));
	} else {
		trial_try(t, name_of(&trial_listener(t)->fid, &name, &t->err));
		trial_try(t, name_send(&t->channel, &name));
		plan.info = await_event(t, t->eq, FI_CONNREQ).info;
		port = port_create(t, &plan);
		CALL(t, fi_accept(port->ep, NULL, 0));
	}
	expect_pointer(t, "fid of FI_CONNECTED", &port->ep->fid,
		       await_event(t, t->eq, FI_CONNECTED).object);
	return port;
}

struct port *port_open(struct trial *t, const struct port_plan *plan)
{
	struct port *port;

	if (t->info->ep_attr->type == FI_EP_MSG) {
		port = port_connect(t, plan ? *plan : (struct port_plan){ 0 });
	} else {
		port = port_create(t, plan);

		struct name name = trial_trade_names(t, &port->ep->fid);

		port->peer = av_insert(t, port->av, &name);
	}
	/* A message from an address that is not inserted yet would be another case. */
	trial_barrier(t, "both endpoints are ready");
	return port;
}

void port_close(struct port *port)
{
	struct trial *t = port->trial;

	if (t->info->domain_attr->mr_mode & FI_MR_ENDPOINT)
		for (struct block *block = t->blocks; block; block = block->next)
			if (block->port == port)
				block_unregister(block);
	trial_close(t, &port->ep->fid);
}
