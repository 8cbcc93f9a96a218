/* One endpoint of a client, which plays its script. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "crew.h"

/* A request whose response has not been awaited. */
struct errand {
	struct request request;
	struct parcel *letter, *payload, *receipt;
	struct errand *next;
};

struct visit {
	struct hand *hand;
	struct trial *t;
	struct desk *desk;
	struct errand *errands;
	uint32_t sent;
	bool is_doomed, is_greeted;
	char entry[48]; /* where it is in the script */
};

/*
 * A client dies only while no thread of its own is in the provider. Whether it held one of the
 * provider's locks would otherwise be a matter of chance, and so would the verdict.
 */
static void go_on(struct visit *v)
{
	if (v->hand->crew->is_suicide)
		pthread_exit(NULL);
	desk_poll(v->desk);
}

#define SUBMIT(v, parcel, call)                                                                    \
	do {                                                                                       \
		ssize_t code_;                                                                     \
		trial_step((v)->t, "%s: %.*s", (v)->entry, call_name_length(#call), #call);        \
		while ((code_ = (call)) == -FI_EAGAIN)                                             \
			go_on(v);                                                                  \
		expect_code((v)->t, #call, 0, code_);                                              \
		(parcel)->is_posted = true;                                                        \
	} while (0)

static void attach_name(struct visit *v, struct request *request)
{
	const struct name *name = &v->hand->name;

	if (name->size > ATTACHMENT_MAX)
		trial_skip(v->t, "the provider's addresses are over %d bytes", ATTACHMENT_MAX);
	request->attached = (uint16_t)name->size;
	memcpy(request->attachment, name->bytes, name->size);
}

static void attach_key(struct visit *v, struct request *request, const struct parcel *target)
{
	int mode = v->t->info->domain_attr->mr_mode;
	size_t size = ATTACHMENT_MAX;

	request->address = (uintptr_t)target->data -
			   (mode & FI_MR_VIRT_ADDR ? 0 : (uintptr_t)target->region.buffer.wire);
	if (!(mode & FI_MR_RAW)) {
		request->key = fi_mr_key(target->region.mr);
		return;
	}
	CALL(v->t,
	     fi_mr_raw_attr(target->region.mr, &request->raw_base, request->attachment, &size, 0));
	request->attached = (uint16_t)size;
}

/* Makes ready for all that the server will do. */
static void prepare(struct visit *v, struct errand *e, uint64_t offset)
{
	struct request *request = &e->request;
	enum service family = service_family(request->service);
	struct fid_ep *ep = v->desk->port->ep;
	uint64_t tag = request_tag(request);

	if (family < SERVICE_HELLO)
		e->payload = parcel_new(v->desk, request->size, offset,
					family == SERVICE_READ    ? FI_REMOTE_READ
					: family == SERVICE_WRITE ? FI_REMOTE_WRITE
								  : 0);
	if (family == SERVICE_SEND || family == SERVICE_READ)
		parcel_fill(e->payload, request);
	if (service_is_rma(family))
		attach_key(v, request, e->payload);
	if (family == SERVICE_HELLO)
		attach_name(v, request);
	if (family > SERVICE_TAG)
		e->receipt = parcel_new(v->desk, RECEIPT_SIZE, 0, 0);

	struct parcel *in = e->receipt ? e->receipt : e->payload;

	if (family == SERVICE_MSG)
		SUBMIT(v, in, fi_recv(ep, RECV_ARGS(in, in->size), FI_ADDR_UNSPEC, in));
	else
		SUBMIT(v, in, fi_trecv(ep, RECV_ARGS(in, in->size), FI_ADDR_UNSPEC, tag, 0, in));
}

static void ask(struct visit *v, const struct entry *entry)
{
	struct errand *e = trial_alloc(sizeof(*e)), **end = &v->errands;
	struct request *request = &e->request;
	struct port *port = v->desk->port;

	while (*end)
		end = &(*end)->next;
	*end = e;
	*request = (struct request){ .size = entry->size,
				     .guest = v->hand->guest,
				     .number = v->sent++,
				     .service = entry->service,
				     .is_doomed = v->is_doomed,
				     .is_held = entry->action == ACTION_HOLD };
	prepare(v, e, entry->offset);
	request->check = request_check(request);

	struct parcel *out = e->letter =
		parcel_new(v->desk, REQUEST_HEAD + request->attached, 0, 0);
	size_t prefix = out->send_prefix;

	memcpy(out->data, request, out->size);
	if (entry->service == SERVICE_INJECT && out->size <= v->t->info->tx_attr->inject_size) {
		SUBMIT(v, out,
		       fi_inject(port->ep, out->data - prefix, out->size + prefix, port->peer));
		out->is_done = true;
	} else {
		SUBMIT(v, out, fi_send(port->ep, SEND_ARGS(out, out->size), port->peer, out));
	}
	out = e->payload;
	if (entry->service == SERVICE_SEND)
		SUBMIT(v, out,
		       fi_tsend(port->ep, SEND_ARGS(out, out->size), port->peer,
				request_tag(request), out));
}

static void await_parcel(struct visit *v, const struct parcel *parcel, const char *what)
{
	if (!parcel || !parcel->is_posted)
		return;
	trial_step(v->t, "%s: waiting for %s (%zu bytes)", v->entry, what, parcel->size);
	while (!parcel->is_done)
		go_on(v);
	if (parcel->entry.err)
		trial_fail(v->t, "expected success, found %s",
			   code_text(-abs(parcel->entry.err)).text);
}

/* No order is asked of writes, so the receipt may have come first. */
static void await_write(struct visit *v, const struct errand *e)
{
	size_t reached = SIZE_MAX, at;

	while ((at = parcel_first_wrong(e->payload, &e->request)) < e->payload->size) {
		if (at != reached)
			trial_step(v->t, "%s: waiting for the right byte %zu of a completed write",
				   v->entry, at);
		reached = at;
		go_on(v);
	}
}

static void conclude_errand(struct visit *v, struct errand **at)
{
	struct errand *e = *at;
	enum service family = service_family(e->request.service);

	await_parcel(v, e->letter, "the request to be sent");
	await_parcel(v, e->payload, family == SERVICE_SEND ? "its send" : "the server's message");
	await_parcel(v, e->receipt, "the server's receipt");
	parcel_expect_message(v->desk, e->receipt ? e->receipt : e->payload, &e->request,
			      family != SERVICE_MSG);
	if (family == SERVICE_WRITE)
		await_write(v, e);
	if (e->payload && e->receipt)
		parcel_expect(v->desk, e->payload, &e->request);
	parcel_free(v->desk, e->letter);
	parcel_free(v->desk, e->payload);
	parcel_free(v->desk, e->receipt);
	*at = e->next;
	free(e);
}

/* A script is checked to have such a request. */
static void await_response(struct visit *v, enum service family)
{
	struct errand **at = &v->errands;

	while (*at && service_family((*at)->request.service) != family)
		at = &(*at)->next;
	if (*at)
		conclude_errand(v, at);
}

static void greet(struct visit *v, enum service greeting)
{
	if (v->is_greeted == (greeting == SERVICE_HELLO))
		return;
	while (v->errands)
		conclude_errand(v, &v->errands);
	ask(v, &(struct entry){ ACTION_REQUEST, greeting });
	await_response(v, greeting);
	v->is_greeted = !v->is_greeted;
}

static void doze(struct visit *v, uint64_t ms)
{
	trial_step(v->t, "%s", v->entry);
	for (uint64_t i = 0; i < ms; i++, v->t->slate->steps++)
		usleep(1000);
}

static void park(struct visit *v)
{
	struct crew *crew = v->hand->crew;

	trial_step(v->t, "waiting to be killed");
	while (!crew->must_stop)
		desk_poll(v->desk);
	if (crew->must_close) {
		desk_close(v->desk);
		for (struct parcel *parcel = v->desk->parcels; parcel; parcel = parcel->next)
			memset(parcel->data, 0, parcel->size);
	}
	crew->is_parked = true;
}

static void play_entry(struct visit *v, const struct entry *entry)
{
	switch (entry->action) {
	case ACTION_HELLO:
	case ACTION_GOODBYE:
		greet(v, entry->action == ACTION_HELLO ? SERVICE_HELLO : SERVICE_GOODBYE);
		break;
	case ACTION_REQUEST:
	case ACTION_HOLD:
		ask(v, entry);
		break;
	case ACTION_RESPONSE:
		await_response(v, entry->service);
		break;
	case ACTION_SLEEP:
		doze(v, entry->ms);
		break;
	case ACTION_PARK:
		park(v);
		break;
	case ACTION_EXIT:
		v->hand->crew->is_suicide = true;
		break;
	default:
		break;
	}
}

void stress_visit(struct hand *hand)
{
	struct visit v = { hand, &hand->trial, &hand->desk, .entry = "hello" };
	const struct entry *first = hand->script.entries, *end = first + hand->script.count;
	const struct entry *last = first;

	while (last < end - 1 && !entry_is_last(last))
		last++;
	v.is_doomed = entry_is_last(last);
	v.desk->port->peer = av_insert(v.t, v.desk->port->av, hand->server);
	greet(&v, SERVICE_HELLO);
	for (const struct entry *entry = first; entry <= last; entry++) {
		snprintf(v.entry, sizeof(v.entry), "entry %td, %s", entry - first + 1,
			 entry_name(entry));
		for (uint64_t i = 0; i < (entry_is_last(entry) ? 1 : entry->count); i++)
			play_entry(&v, entry);
	}
	if (v.is_doomed && last->action != ACTION_CLOSE)
		return;
	snprintf(v.entry, sizeof(v.entry), "goodbye");
	if (!v.is_doomed)
		greet(&v, SERVICE_GOODBYE);
	desk_close(v.desk);
	if (!v.is_doomed)
		trial_close_all(v.t);
}
