/* These waits have no timeout and nothing else drives the provider, so a lost wake-up is a hang. */
#include <errno.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "shared/dial.h"

#define WATCHED_MAX 2

struct watch {
	struct trial *trial;
	int epoll;
	struct fid *objects[WATCHED_MAX];
	int count;
};

static struct watch watch_new(struct trial *t)
{
	return (struct watch){ t, epoll_create1(EPOLL_CLOEXEC) };
}

static void watch_add(struct watch *watch, struct fid *object)
{
	struct trial *t = watch->trial;
	int fd = -1;

	CALL(t, fi_control(object, FI_GETWAIT, &fd));
	/* Queues may share a descriptor. */
	if (epoll_ctl(watch->epoll, EPOLL_CTL_ADD, fd, &(struct epoll_event){ EPOLLIN }) &&
	    errno != EEXIST)
		trial_fail(t, "epoll_ctl of the descriptor %d: expected success, found %s", fd,
			   strerror(errno));
	watch->objects[watch->count++] = object;
}

static struct watch watch_port(struct port *port)
{
	struct watch watch = watch_new(port->trial);

	watch_add(&watch, &port->tx->cq->fid);
	watch_add(&watch, &port->rx->cq->fid);
	return watch;
}

static bool may_sleep(struct watch *watch)
{
	int code = fi_trywait(trial_fabric(watch->trial), watch->objects, watch->count);

	if (code != -FI_EAGAIN)
		expect_code(watch->trial, "fi_trywait", 0, code);
	return !code;
}

static void sleep_on(const struct watch *watch)
{
	TEMP_FAILURE_RETRY(epoll_wait(watch->epoll, &(struct epoll_event){ 0 }, 1, -1));
}

static void sleep_until(struct watch *watch, const struct op *op)
{
	trial_step(watch->trial, "in epoll_wait for %s", op->what);
	for (; !op->unread; trial_poll(watch->trial))
		if (may_sleep(watch))
			sleep_on(watch);
}

/* The peer sends only once fi_trywait has succeeded, so the descriptor alone can tell of it. */
static void sleep_through_barrier(struct watch *watch, struct port *port)
{
	struct trial *t = port->trial;

	trial_step(t, "waiting for fi_trywait to succeed on idle queues");
	while (!may_sleep(watch))
		trial_poll(t);
	port->tx->is_unread = port->rx->is_unread = true;
	trial_barrier(t, "the receiver may sleep");
	trial_step(t, "in epoll_wait for a message sent after fi_trywait");
	sleep_on(watch);
	port->tx->is_unread = port->rx->is_unread = false;
}

static void completions_wake(struct trial *t)
{
	/* The last is more than a socket takes at once, so the sender has to be woken too. */
	static const size_t sizes[] = { 1, 200, 20000, 3 * MIB };
	struct port *port = port_open(t, NULL);
	struct watch watch = watch_port(port);

	for (size_t i = 0; i < LENGTH(sizes); i++) {
		size_t size = fitting(port, sizes[i]);
		struct block *block = block_new(port, size);
		bool sends = t->is_client == i % 2;
		struct op *op;

		if (sends) {
			trial_barrier(t, "the receiver may sleep");
			op = post_send(block, size, i);
		} else {
			op = post_recv(block);
			sleep_through_barrier(&watch, port);
		}
		sleep_until(&watch, op);
		if (sends)
			await_done(op);
		else
			await_message(op, size, i);
	}
}

static void entry_forbids_sleep(struct trial *t)
{
	struct port *port = port_open(t, NULL);
	size_t size = fitting(port, 100);

	if (t->is_client) {
		trial_barrier(t, "the receive is posted");
		await_done(post_send(block_new(port, size), size, 1));
		return;
	}

	struct op *op = post_recv(block_new(port, size));
	struct watch watch = watch_new(t);

	watch_add(&watch, &port->rx->cq->fid);
	port->rx->is_unread = true;
	trial_barrier(t, "the receive is posted");
	trial_step(t, "waiting for fi_trywait to give -FI_EAGAIN for an unread entry");
	/* A read of no entries drives the provider, and leaves the queue as it is. */
	for (; may_sleep(&watch); trial_poll(t))
		fi_cq_read(port->rx->cq, NULL, 0);
	port->rx->is_unread = false;
	await_message(op, size, 1);
}

/* Leaves the event in the queue. */
static void sleep_until_event(struct watch *watch, const char *what)
{
	struct trial *t = watch->trial;
	size_t room = sizeof(struct fi_eq_cm_entry) + EVENT_DATA_MAX;
	void *entry = trial_alloc(room);
	uint32_t type;

	trial_step(t, "in epoll_wait for %s", what);
	do {
		if (may_sleep(watch))
			sleep_on(watch);
	} while (fi_eq_read(trial_eq(t), &type, entry, room, FI_PEEK) == -FI_EAGAIN);
}

static void events_wake(struct trial *t)
{
	struct fid_fabric *fabric = trial_fabric(t);
	struct watch watch = watch_new(t);
	struct port *port;

	/* In place of the harness's queue, which need not have a descriptor. */
	OPTIONAL(t, "FI_WAIT_FD on event queues",
		 fi_eq_open(fabric, &(struct fi_eq_attr){ .wait_obj = FI_WAIT_FD }, &t->eq, NULL));
	trial_own(t, &t->eq->fid);
	watch_add(&watch, &t->eq->fid);

	struct name listener = dial_listener_name(t);

	if (t->is_client) {
		port = dial_caller(t, &listener);
		CALL(t, fi_connect(port->ep, listener.bytes, NULL, 0));
	} else {
		sleep_until_event(&watch, "FI_CONNREQ");

		struct event request = await_event(t, t->eq, FI_CONNREQ);

		port = dial_answerer(t, &request);
		CALL(t, fi_accept(port->ep, NULL, 0));
	}
	sleep_until_event(&watch, "FI_CONNECTED");
	dial_connected(port);
}

static const struct test_case cases[] = {
	{ "completions", completions_wake, "fi_poll(3)",
	  "once fi_trywait has succeeded, a completion signals the descriptor of its queue" },
	{ "trywait", entry_forbids_sleep, "fi_poll(3)",
	  "fi_trywait gives -FI_EAGAIN while a queue has an entry" },
	{ "events", events_wake, "fi_poll(3)",
	  "once fi_trywait has succeeded, a connection event signals the descriptor of its queue" },
};

/* clang-format off */
static const struct test test = {
	.name = "fi_msg_epoll",
	.summary = "Waiting for queues with epoll",
	.description = "Sleeps in epoll_wait on the descriptors of completion and event queues.",
	.options = OPTS_PAIR | OPTS_DATA,
	.caps = FI_MSG,
	SETTINGS({ "endpoint", "msg" }, { "wait", "fd" }),
	CASES(cases),
};
/* clang-format on */

int main(int argc, char **argv)
{
	return test_main(&test, argc, argv);
}
