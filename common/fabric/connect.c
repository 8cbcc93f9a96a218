/* Joining two endpoints. Their names travel over the control channel. */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "fabric/completion.h"

static int get_name(struct endpoint *ep, struct fid *object, struct name *name)
{
	TRY(name_of(object, name, ep->err));
	snprintf(ep->shm_name, sizeof(ep->shm_name), "%.255s", name_file(name, ep->info));
	return 0;
}

static int await_event(struct endpoint *ep, uint32_t expected, struct fi_eq_cm_entry *entry)
{
	struct fi_eq_err_entry failure = { 0 };
	uint32_t event;
	ssize_t code;

	while ((code = fi_eq_read(ep->eq, &event, entry, sizeof(*entry), 0)) == -FI_EAGAIN) {
		if (channel_stopped(ep->channel))
			return channel_verdict(ep->channel, "the fabric connection", ep->err);
		usleep(100);
	}
	if (code == -FI_EAVAIL && fi_eq_readerr(ep->eq, &failure, 0) > 0)
		code = -abs(failure.err);
	if (code < 0)
		return endpoint_failed(ep, code, "connecting over the fabric");
	if (event != expected)
		return fail(ep->err, STATUS_FAILED, "connecting over the fabric gave the event %s",
			    fi_tostr(&event, FI_TYPE_EQ_EVENT));
	return 0;
}

static int accept_client(struct endpoint *ep, const struct endpoint_plan *plan)
{
	struct fi_eq_cm_entry entry;
	struct name name;

	TRY(required(fi_passive_ep(ep->fabric, ep->info, &ep->listener, NULL), "fi_passive_ep",
		     ep->err));
	TRY(required(fi_pep_bind(ep->listener, &ep->eq->fid, 0), "fi_pep_bind", ep->err));
	TRY(required(fi_listen(ep->listener), "fi_listen", ep->err));
	TRY(get_name(ep, &ep->listener->fid, &name));
	TRY(name_send(ep->channel, &name));
	TRY(await_event(ep, FI_CONNREQ, &entry));
	ep->request = entry.info;
	TRY(endpoint_create(ep, plan));
	TRY(required(fi_accept(ep->ep, NULL, 0), "fi_accept", ep->err));
	return await_event(ep, FI_CONNECTED, &entry);
}

static int connect_to_server(struct endpoint *ep, const struct endpoint_plan *plan)
{
	struct fi_eq_cm_entry entry;
	struct name name;

	TRY(name_receive(ep->channel, &name));
	name_aim(&name, ep->info);
	TRY(endpoint_create(ep, plan));
	TRY(required(fi_connect(ep->ep, name.bytes, NULL, 0), "fi_connect", ep->err));
	return await_event(ep, FI_CONNECTED, &entry);
}

static int open_fabric(struct endpoint *ep, const struct endpoint_plan *plan)
{
	struct fi_eq_attr events = { .wait_obj = FI_WAIT_UNSPEC };

	*ep = (struct endpoint){ .cfg = plan->cfg,
				 .channel = plan->channel,
				 .err = plan->err,
				 .wait = (enum wait_method)plan->cfg->wait,
				 .patience = 1,
				 .info = must(fi_dupinfo(plan->info)) };
	TRY(required(fi_fabric(ep->info->fabric_attr, &ep->fabric, NULL), "fi_fabric", ep->err));
	if (ep->cfg->endpoint != ENDPOINT_MSG && !ep->cfg->domain_eq && !plan->has_events)
		return 0;
	return required(fi_eq_open(ep->fabric, &events, &ep->eq, NULL), "fi_eq_open", ep->err);
}

int endpoint_open_unjoined(struct endpoint *ep, const struct endpoint_plan *plan, struct name *name)
{
	TRY(open_fabric(ep, plan));
	TRY(endpoint_create(ep, plan));
	return get_name(ep, &ep->ep->fid, name);
}

int endpoint_insert(struct endpoint *ep, const struct name *name, fi_addr_t *address)
{
	int count = fi_av_insert(ep->av, name->bytes, 1, address, 0, NULL);

	return count == 1 ? 0
			  : endpoint_failed(ep, count < 0 ? count : -FI_EADDRNOTAVAIL,
					    "fi_av_insert of the peer's address");
}

/*
 * The server inserts before it gives its own name, so the two never insert at once. On one host
 * they share an address vector that -a names, and sockets would give both the same place in it.
 */
int endpoint_join(struct endpoint *ep, const struct name *ours, bool is_client)
{
	struct name theirs;

	if (is_client)
		TRY(name_send(ep->channel, ours));
	TRY(name_receive(ep->channel, &theirs));

	int status = endpoint_insert(ep, &theirs, &ep->peer);

	if (!is_client)
		TRY(name_send(ep->channel, ours));
	return status;
}

int endpoint_open(struct endpoint *ep, const struct endpoint_plan *plan)
{
	struct name name;

	if (plan->cfg->endpoint != ENDPOINT_MSG) {
		TRY(endpoint_open_unjoined(ep, plan, &name));
		return endpoint_join(ep, &name, plan->is_client);
	}
	TRY(open_fabric(ep, plan));
	return plan->is_client ? connect_to_server(ep, plan) : accept_client(ep, plan);
}

void endpoint_unlink(const struct endpoint *ep)
{
	if (ep->shm_name[0])
		shm_unlink(ep->shm_name);
}
