#include "desk.h"

#include <stdlib.h>

#include "base/pattern.h"

#define GUARD 64
#define BLANK 0xa5

uint64_t request_check(const struct request *request)
{
	const uint8_t *bytes = (const uint8_t *)request;
	uint64_t check = 0;

	for (size_t i = sizeof(check); i < REQUEST_HEAD + request->attached; i++)
		check = pattern_key(check, bytes[i]);
	return check;
}

void desk_open(struct desk *desk, struct trial *t)
{
	struct queue *queue = queue_open(t, trial_domain(t), NULL);

	queue->is_unread = true;
	*desk = (struct desk){ t, port_create(t, &(struct port_plan){ .tx = queue, .rx = queue }) };
	desk->registrar =
		(struct registrar){ t->cfg, t->info, t->domain, desk->port->ep, NULL, &t->err };
}

static void unregister(struct desk *desk, struct parcel *parcel)
{
	if (parcel->region.mr)
		expect_code(desk->trial, "fi_close of a region", 0,
			    region_unregister(&parcel->region));
}

void desk_close(struct desk *desk)
{
	if (regions_close_first(&desk->registrar))
		for (struct parcel *parcel = desk->parcels; parcel; parcel = parcel->next)
			unregister(desk, parcel);
	port_close(desk->port);
	for (struct parcel *parcel = desk->parcels; parcel; parcel = parcel->next)
		unregister(desk, parcel);
}

static bool read_one(struct desk *desk)
{
	struct trial *t = desk->trial;
	struct fid_cq *cq = desk->port->tx->cq;
	struct fi_cq_err_entry entry = { 0 }; /* it starts as a tagged entry does */
	struct parcel *parcel = desk->parcels;
	ssize_t code = fi_cq_read(cq, &entry, 1);

	if (code == -FI_EAGAIN)
		return false;
	if (code == -FI_EAVAIL) {
		expect_code(t, "fi_cq_readerr after -FI_EAVAIL", 1, fi_cq_readerr(cq, &entry, 0));
		if (!entry.err)
			trial_fail(t, "err of an error entry: expected an error, found 0");
		/* fi_cq(3) allows errors that belong to no operation, such as a peer's loss. */
		if (!entry.op_context)
			return false;
	} else {
		expect_code(t, "fi_cq_read", 1, code);
	}
	while (parcel && parcel != entry.op_context)
		parcel = parcel->next;
	if (!parcel || !parcel->is_posted || parcel->is_done)
		trial_fail(t,
			   "expected the context of an operation under way, found another in an "
			   "entry with %s and flags %s",
			   entry.err ? code_text(-abs(entry.err)).text : "no error",
			   flags_text(entry.flags, FI_TYPE_CQ_EVENT_FLAGS).text);
	parcel->entry = entry;
	parcel->is_done = true;
	t->slate->steps++;
	return true;
}

void desk_poll(struct desk *desk)
{
	if (!read_one(desk))
		trial_poll(desk->trial);
	else
		desk->trial->idle_polls = 0;
}

struct parcel *parcel_new(struct desk *desk, size_t size, size_t offset, uint64_t access)
{
	struct trial *t = desk->trial;
	struct parcel *parcel = trial_alloc(sizeof(*parcel));

	*parcel = (struct parcel){ .size = size,
				   .send_prefix = provider_prefix(t->info, FI_SEND),
				   .recv_prefix = provider_prefix(t->info, FI_RECV),
				   .next = desk->parcels };
	desk->parcels = parcel;

	size_t start = GUARD + offset + max_u64(parcel->send_prefix, parcel->recv_prefix);
	size_t whole = start + size + GUARD;
	char *memory = memset(must(malloc(whole)), BLANK, whole);
	uint64_t local = FI_SEND | FI_RECV | (t->info->caps & FI_RMA ? FI_READ | FI_WRITE : 0);

	parcel->data = memory + start;
	parcel->region.buffer =
		(struct buffer){ .home = memory, .wire = memory, .view = memory, .size = whole };
	trial_try(t, region_register(&parcel->region, &desk->registrar, local | access));
	parcel->desc = parcel->region.descriptor;
	return parcel;
}

void parcel_free(struct desk *desk, struct parcel *parcel)
{
	struct parcel **at = &desk->parcels;

	if (!parcel)
		return;
	while (*at != parcel)
		at = &(*at)->next;
	*at = parcel->next;
	unregister(desk, parcel);
	free(parcel->region.buffer.home);
	free(parcel);
}

static uint64_t key_of(const struct request *request)
{
	return pattern_key(request->guest, request->number);
}

void parcel_fill(struct parcel *parcel, const struct request *request)
{
	pattern_fill(parcel->data, parcel->size, key_of(request));
}

size_t parcel_first_wrong(const struct parcel *parcel, const struct request *request)
{
	return pattern_check(parcel->data, parcel->size, key_of(request));
}

static void expect_blank(struct desk *desk, const char *from, const char *end, const char *where)
{
	for (; from < end; from++)
		if ((uint8_t)*from != BLANK)
			trial_mismatch(desk->trial,
				       "a guard byte %s the payload: expected 0x%02x, found 0x%02x",
				       where, BLANK, (uint8_t)*from);
}

void parcel_expect(struct desk *desk, const struct parcel *parcel, const struct request *request)
{
	size_t at = parcel_first_wrong(parcel, request);
	const char *end = parcel->data + parcel->size;

	if (at < parcel->size)
		trial_mismatch(desk->trial, "byte %zu of %zu: expected 0x%02x, found 0x%02x", at,
			       parcel->size, pattern_byte(key_of(request), at),
			       (uint8_t)parcel->data[at]);
	expect_blank(desk, parcel->region.buffer.home,
		     parcel->data - max_u64(parcel->send_prefix, parcel->recv_prefix), "before");
	expect_blank(desk, end, end + GUARD, "after");
}

void parcel_expect_message(struct desk *desk, const struct parcel *parcel,
			   const struct request *request, bool is_tagged)
{
	expect_number(desk->trial, "the length of the message", parcel->size + parcel->recv_prefix,
		      parcel->entry.len);
	if (is_tagged)
		expect_hex(desk->trial, "the tag", request_tag(request), parcel->entry.tag);
	parcel_expect(desk, parcel, request);
}
