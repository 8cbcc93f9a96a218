#include <poll.h>

#include "shared/wakeup.h"

#define SIZE 32

static struct fid_eq *eq_open(struct trial *t, enum fi_wait_obj wait, uint64_t flags)
{
	struct fid_fabric *fabric = trial_fabric(t);
	struct fi_eq_attr attr = { .size = SIZE, .flags = flags, .wait_obj = wait };
	struct fid_eq *eq;

	OPTIONAL(t, "event queues with these flags and this wait object",
		 fi_eq_open(fabric, &attr, &eq, NULL));
	trial_own(t, &eq->fid);
	return eq;
}

/* Every field, and the type, tells event `n` from its neighbours. */
static uint32_t type_of(uint64_t n)
{
	return n % 2 ? FI_MR_COMPLETE : FI_NOTIFY;
}

static struct fi_eq_entry entry_of(struct fid_eq *eq, uint64_t n)
{
	return (struct fi_eq_entry){ &eq->fid, (char *)eq + n % 8, ~n };
}

static ssize_t put(struct fid_eq *eq, uint64_t n)
{
	struct fi_eq_entry entry = entry_of(eq, n);

	return fi_eq_write(eq, type_of(n), &entry, sizeof(entry), 0);
}

static void write_event(struct trial *t, struct fid_eq *eq, uint64_t n)
{
	trial_step(t, "fi_eq_write");
	expect_code(t, "fi_eq_write", sizeof(struct fi_eq_entry), put(eq, n));
}

static void read_event(struct trial *t, struct fid_eq *eq, uint64_t n, uint64_t flags, bool sleep)
{
	/* With room for two, of which a read may use one. */
	struct fi_eq_entry found[2] = { 0 }, expected[2] = { entry_of(eq, n) };
	uint32_t type = UINT32_MAX;

	if (sleep)
		RETURNS(t, sizeof(*found),
			fi_eq_sread(eq, &type, found, sizeof(found), FOREVER, flags));
	else
		RETURNS(t, sizeof(*found), fi_eq_read(eq, &type, found, sizeof(found), flags));
	expect_number(t, "number of the event", n, ~found->data);
	expect_number(t, "type of the event", type_of(n), type);
	expect_bytes(t, "the event and the room behind it", expected, found, sizeof(found));
}

static void expect_empty(struct trial *t, struct fid_eq *eq)
{
	struct fi_eq_entry entry;
	uint32_t type;

	RETURNS(t, -FI_EAGAIN, fi_eq_read(eq, &type, &entry, sizeof(entry), 0));
}

static void opens_empty(struct trial *t)
{
	static const enum fi_wait_obj waits[] = { FI_WAIT_NONE, FI_WAIT_UNSPEC, FI_WAIT_FD,
						  FI_WAIT_YIELD };
	struct fid_fabric *fabric = trial_fabric(t);

	for (size_t size = 1; size <= 4096; size *= 16) {
		for (size_t i = 0; i < LENGTH(waits); i++) {
			struct fi_eq_attr attr = { .size = size, .wait_obj = waits[i] };
			struct fid_eq *eq;

			if (!opened_with(t, waits[i], "fi_eq_open",
					 RESULT(t, fi_eq_open(fabric, &attr, &eq, t))))
				continue;
			trial_own(t, &eq->fid);
			expect_pointer(t, "context of the queue", t, eq->fid.context);
			expect_empty(t, eq);
			RETURNS(t, -FI_EAGAIN,
				fi_eq_readerr(eq, &(struct fi_eq_err_entry){ 0 }, 0));
		}
	}
}

static void keeps_what_is_written(struct trial *t)
{
	struct fid_eq *eq = eq_open(t, FI_WAIT_NONE, FI_WRITE);
	uint64_t written = 0, read = 0;

	/* Batches of every size make a ring wrap at every place. */
	for (int batch = 1; batch <= SIZE; batch++) {
		for (int i = 0; i < batch; i++)
			write_event(t, eq, written++);
		while (read < written)
			read_event(t, eq, read++, 0, false);
		expect_empty(t, eq);
	}
	/* Closing discards this one. */
	write_event(t, eq, 0);
}

static void peek_leaves_event(struct trial *t)
{
	struct fid_eq *eq = eq_open(t, FI_WAIT_UNSPEC, FI_WRITE);

	write_event(t, eq, 0);
	write_event(t, eq, 1);
	for (int n = 0; n < 2; n++) {
		read_event(t, eq, n, FI_PEEK, false);
		read_event(t, eq, n, FI_PEEK, true);
		read_event(t, eq, n, 0, n);
	}
	expect_empty(t, eq);
}

static void sread_times_out(struct trial *t)
{
	struct fid_eq *eq = eq_open(t, FI_WAIT_UNSPEC, 0);
	struct fi_eq_entry entry;
	uint32_t type;

	RETURNS(t, -FI_EAGAIN, fi_eq_sread(eq, &type, &entry, sizeof(entry), 0, 0));
	TIMES_OUT(t, -FI_EAGAIN, fi_eq_sread(eq, &type, &entry, sizeof(entry), SHORT_WAIT_MS, 0));
}

static ssize_t put_first(void *eq)
{
	return put(eq, 0);
}

static void sread_wakes(struct trial *t)
{
	struct fid_eq *eq = eq_open(t, FI_WAIT_UNSPEC, FI_WRITE);
	struct waker *waker = waker_start(t, "fi_eq_write", put_first, eq);

	read_event(t, eq, 0, 0, true);
	waker_stop(waker);
}

static void descriptor_signals(struct trial *t)
{
	struct fid_eq *eq = eq_open(t, FI_WAIT_FD, FI_WRITE);
	struct fid_fabric *fabric = trial_fabric(t);
	struct pollfd watched = { -1, POLLIN };
	struct fid *object = &eq->fid;

	CALL(t, fi_control(object, FI_GETWAIT, &watched.fd));
	/* The second round needs the descriptor to have been armed again. */
	for (int n = 0; n < 2; n++) {
		POST(t, fi_trywait(fabric, &object, 1));
		write_event(t, eq, n);
		RETURNS(t, 1, poll(&watched, 1, FOREVER));
		if (watched.revents & POLLNVAL)
			trial_fail(t, "FI_GETWAIT: expected an open descriptor, found %d",
				   watched.fd);
		RETURNS(t, -FI_EAGAIN, fi_trywait(fabric, &object, 1));
		read_event(t, eq, n, 0, false);
	}
}

static void bind_eq(struct port *port, void *eq)
{
	OPTIONAL(port->trial, "event queues on connectionless endpoints",
		 fi_ep_bind(port->ep, eq, 0));
}

static void bound_is_busy(struct trial *t)
{
	struct port_plan plan = { .context = &trial_eq(t)->fid };

	if (t->info->ep_attr->type != FI_EP_MSG)
		plan.before_enable = bind_eq;
	port_create(t, &plan);
	RETURNS(t, -FI_EBUSY, fi_close(plan.context));
}

static const struct test_case cases[] = {
	{ "open", opens_empty, "fi_eq(3)",
	  "a new queue has neither events nor errors, so reading either gives -FI_EAGAIN" },
	{ "write-read", keeps_what_is_written, "fi_eq(3)",
	  "a queue holds as many events as its size, and each read takes one, as it was written" },
	{ "peek", peek_leaves_event, "fi_eq(3)", "FI_PEEK reads an event without consuming it" },
	{ "sread-timeout", sread_times_out, "fi_eq(3)",
	  "fi_eq_sread of an empty queue gives -FI_EAGAIN once the timeout has passed" },
	{ "sread-wakes", sread_wakes, "fi_eq(3)",
	  "fi_eq_sread with a negative timeout returns when an event comes" },
	{ "wait-fd", descriptor_signals, "fi_poll(3)",
	  "an event after fi_trywait signals the descriptor, and fi_trywait fails until it is "
	  "read" },
	{ "busy", bound_is_busy, "fi_eq(3)",
	  "closing a queue that an endpoint is bound to gives -FI_EBUSY" },
};

/* clang-format off */
static const struct test test = {
	.name = "fi_eq_test",
	.summary = "Event queues",
	.description = "Writes events to a queue, and reads, peeks at and waits for them.",
	SETTINGS(THREAD_SAFE_BY_DEFAULT),
	CASES(cases),
};
/* clang-format on */

int main(int argc, char **argv)
{
	return test_main(&test, argc, argv);
}
