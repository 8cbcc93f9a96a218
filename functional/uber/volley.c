#include "volley.h"

#include "calls.h"

#define COUNTER_SLEEP_MS 1

/* An entry has one of each group, so those that an operation is not must be absent. */
#define KINDS (FI_SEND | FI_RECV | FI_READ | FI_WRITE | FI_TAGGED | FI_RMA | FI_ATOMIC)

/* Whether entries have the fields of this format. */
static bool format_has(const struct combination *c, enum fi_cq_format format)
{
	return !c->at[AXIS_CQ_FORMAT] || combination_meaning(c, AXIS_CQ_FORMAT) >= format;
}

static struct op *op_for(struct parcel *p, bool of_receive)
{
	struct op *op = op_new(p->rig->trial, "%s%.70s", of_receive ? "the receive for " : "",
			       parcel_title(p).text);

	op->is_silent = !combination_reports(p->c, of_receive);
	op->due_on = of_receive ? p->rig->port->rx : p->rig->port->tx;
	return op;
}

static void post(struct parcel *p, const struct op *op, ssize_t (*call)(struct parcel *))
{
	struct trial *t = p->rig->trial;
	ssize_t code;

	trial_step(t, "%s", op->what);
	while ((code = call(p)) == -FI_EAGAIN)
		trial_poll(t);
	expect_code(t, op->what, 0, code);
}

static ssize_t offer_empty_receive(struct parcel *p)
{
	struct block *block = p->rig->memory;
	struct iovec *iov = &p->vectors[ROLE_RESULT].iov[0];

	*iov = recv_iov(block, 0);
	return fi_recvmsg(p->rig->port->receiver,
			  &(struct fi_msg){ iov, &p->rig->desc, 1, FI_ADDR_UNSPEC, p->received },
			  FI_COMPLETION);
}

static void expect_arrival(struct parcel *p)
{
	if (combination_action(p->c) == ACTION_SEND) {
		p->received = op_for(p, true);
		post(p, p->received, call_receive);
	} else if (combination_has_cq_data(p->c)) {
		p->received = op_new(p->rig->trial, "the CQ data of an inbound write");
		p->received->due_on = p->rig->port->rx;
		if (provider_demands(p->rig->trial->info, FI_RX_CQ_DATA))
			post(p, p->received, offer_empty_receive);
		else
			queue_expect_notice(p->rig->port->rx, p->received);
	}
}

/* Until `more` operations have been counted, and no more than that. */
static void await_counted(struct rig *rig, const struct combination *c, bool of_receive,
			  size_t more)
{
	const char *what = of_receive ? "the receive counter" : "the transmit counter";
	struct fid_cntr *counter = rig->counters[of_receive];
	struct trial *t = rig->trial;
	uint64_t due = rig->due[of_receive] += more;

	if (!counter)
		return;
	trial_step(t, "fi_cntr_wait on %s", what);
	while (c->at[AXIS_COUNTER_WAIT] && more &&
	       fi_cntr_wait(counter, due, COUNTER_SLEEP_MS) == -FI_ETIMEDOUT)
		trial_poll(t);
	await_count(t, counter, what, due);
}

static const struct completion *await_kind(struct parcel *p, struct op *op, uint64_t direction)
{
	const struct completion *entry = await(op);
	uint64_t kind = (combination_meaning(p->c, AXIS_CLASS) & ~FI_MSG) | direction;
	/* An atomic that fetches may count as a read or as a write. */
	uint64_t either = combination_action(p->c) >= ACTION_FETCH ? FI_READ | FI_WRITE : 0;

	if (entry->queue != op->due_on)
		trial_fail(op->trial, "%s: found its entry on the other queue", op->what);
	if (format_has(p->c, FI_CQ_FORMAT_MSG))
		expect_flags(entry, kind & ~either, KINDS & ~kind & ~either);
	return entry;
}

/* Where a read or a fetch leaves its data on this side; ROLE_COUNT for any other. */
static enum role fetched_role(const struct combination *c)
{
	enum action action = combination_action(c);

	return action == ACTION_READ    ? ROLE_TARGET
	       : action >= ACTION_FETCH ? ROLE_RESULT
					: ROLE_COUNT;
}

static void complete_transmit(struct parcel *p)
{
	enum action action = combination_action(p->c);
	bool is_done = !p->sent->is_silent || p->rig->counters[false];

	if (!p->sent->is_silent)
		await_kind(p, p->sent,
			   action == ACTION_SEND   ? FI_SEND
			   : action == ACTION_READ ? FI_READ
						   : FI_WRITE);
	if (fetched_role(p->c) != ROLE_COUNT)
		parcel_check(p, fetched_role(p->c), !is_done);
	/* The source of a read is the peer's to use. */
	if (is_done && action != ACTION_READ)
		parcel_spoil(p);
}

static void transmit(struct parcel *parcels, size_t count)
{
	for (struct parcel *p = parcels; p < parcels + count; p++) {
		p->sent = op_for(p, false);
		post(p, p->sent, call_transmit);
		if (combination_injects(p->c))
			parcel_spoil(p);
	}
	await_counted(parcels->rig, parcels->c, false, count);
	for (struct parcel *p = parcels; p < parcels + count; p++)
		complete_transmit(p);
}

static void complete_receive(struct parcel *p)
{
	const struct combination *c = p->c;

	if (!p->received->is_silent) {
		const struct completion *entry = await_kind(p, p->received, FI_RECV);

		if (format_has(c, FI_CQ_FORMAT_MSG))
			expect_length(entry, p->size + p->rig->memory->recv_prefix);
		if (format_has(c, FI_CQ_FORMAT_TAGGED) && c->at[AXIS_CLASS] == CLASS_TAGGED)
			expect_tag(entry, parcel_tag(p, true));
		if (format_has(c, FI_CQ_FORMAT_DATA) && combination_has_cq_data(c))
			expect_cq_data(entry, parcel_cq_data(p, true));
		else if (!combination_has_cq_data(c))
			expect_flags(entry, 0, FI_REMOTE_CQ_DATA);
	}
	parcel_check(p, ROLE_TARGET, p->received->is_silent && !p->rig->counters[true]);
}

/* Writes need not land in order, so the data of an entry says whose it is. */
static void await_notices(struct parcel *parcels, size_t count)
{
	bool has_data = format_has(parcels->c, FI_CQ_FORMAT_DATA);
	uint64_t noticed = 0;

	for (size_t i = 0; i < count; i++) {
		const struct completion *entry = await(parcels[i].received);
		size_t whose = 0;

		if (!has_data)
			continue;
		while (whose < count &&
		       ((noticed >> whose & 1) ||
			(uint32_t)entry->data != (uint32_t)parcel_cq_data(&parcels[whose], true)))
			whose++;
		if (whose == count)
			whose = (size_t)__builtin_ctzll(~noticed);
		expect_cq_data(entry, parcel_cq_data(&parcels[whose], true));
		noticed |= UINT64_C(1) << whose;
		parcel_check(&parcels[whose], ROLE_TARGET, false);
	}
	for (size_t i = 0; !has_data && i < count; i++)
		parcel_check(&parcels[i], ROLE_TARGET, false);
}

static void take_arrivals(struct parcel *parcels, size_t count)
{
	const struct combination *c = parcels->c;

	if (combination_action(c) == ACTION_SEND) {
		await_counted(parcels->rig, c, true, count);
		for (size_t i = 0; i < count; i++)
			complete_receive(&parcels[i]);
	} else if (combination_has_cq_data(c)) {
		await_notices(parcels, count);
	} else if (combination_action(c) != ACTION_READ) {
		/* A write may complete before it has landed, unless -U says otherwise. */
		bool is_delivered =
			parcels->rig->trial->needs.level && combination_reports(c, false);

		trial_barrier(parcels->rig->trial, "its transfers are posted");
		for (size_t i = 0; i < count; i++)
			parcel_check(&parcels[i], ROLE_TARGET, !is_delivered);
	}
}

void volley_run(struct parcel *parcels, size_t count)
{
	struct rig *rig = parcels->rig;
	size_t window = parcels->c->at[AXIS_STYLE] == STYLE_LATENCY ? 1 : count;

	for (struct parcel *p = parcels; p < parcels + count; p++) {
		p->serial = ++rig->serial;
		parcel_aim(p);
		parcel_prepare(p);
		expect_arrival(p);
	}
	trial_barrier(rig->trial, "its buffers are ready");
	for (size_t i = 0; i < count; i += window)
		transmit(parcels + i, window);
	take_arrivals(parcels, count);
	trial_barrier(rig->trial, "it has all its data");
	trial_read_queues(rig->trial);
	await_counted(rig, parcels->c, false, 0);
	await_counted(rig, parcels->c, true, 0);
}
