#include "control/watch.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/arith.h"
#include "base/clock.h"
#include "control/signals.h"

/* How long the main thread has to notice that the channel was stopped. */
#define GRACE_NS NS_PER_S

static void judge(struct channel *ch, const struct vigil *spans)
{
	struct error signal = { 0 };

	if (signals_check(&signal))
		channel_stop(ch, signal.status, "%s", signal.text);
	else if (spans->silent > ch->timeout_ns)
		channel_stop(ch, STATUS_TIMEOUT,
			     "no sign of life from the %s for %g s (frozen or cut off)", ch->peer,
			     seconds_of(ch->timeout_ns));
	/* A silent peer explains a stall, so only one that is still heard counts. */
	else if (spans->stalled > add_u64(ch->timeout_ns, ch->allowance_ns) &&
		 spans->silent < TICK_MS * NS_PER_MS * 3)
		channel_stop(ch, STATUS_TIMEOUT, "the %s is alive but nothing has moved for %g s",
			     ch->peer, seconds_of(ch->timeout_ns));
}

bool vigil_keep(struct vigil *spans, struct channel *ch)
{
	/* Time that this process spent suspended is not the peer's fault. */
	uint64_t now = now_ns();
	uint64_t step = spans->before ? min_u64(now - spans->before, TICK_MS * NS_PER_MS * 2) : 0;
	struct pulse pulse = channel_pulse(ch);

	spans->before = now;
	spans->silent = pulse.heard ? 0 : spans->silent + step;
	spans->stalled = pulse.progress ? 0 : spans->stalled + step;
	spans->ignored += ch->stopped ? step : 0;
	spans->closing += ch->hung_up ? step : 0;
	judge(ch, spans);
	return !pulse.at_end;
}

static void give_up_if_stuck(struct watch *watch, const struct vigil *spans)
{
	struct channel *ch = watch->channel;
	struct error why = { 0 };

	if (ch->hung_up && spans->closing > ch->timeout_ns + GRACE_NS) {
		why = *ch->err;
		error_set(&why, STATUS_TIMEOUT, "the provider did not close within %g s",
			  seconds_of(ch->timeout_ns));
	} else if (!ch->hung_up && spans->ignored > GRACE_NS) {
		channel_verdict(ch, "a call that has not returned", &why);
		channel_abort(ch, &why);
	}
	if (why.status)
		watch->give_up(watch->context, &why);
}

static void *keep_watch(void *argument)
{
	struct watch *watch = argument;
	struct channel *ch = watch->channel;
	struct pollfd fds[] = { { watch->quit_fd, POLLIN, 0 },
				{ ch->fd, POLLRDHUP, 0 },
				{ watch->signal_fd, POLLIN, 0 } };
	struct vigil spans = { 0 };

	/* The kernel counts references on every socket call while a descriptor table is shared. */
	unshare(CLONE_FILES);

	for (; !fds[0].revents; poll(fds, LENGTH(fds), TICK_MS)) {
		bool is_open = vigil_keep(&spans, ch);

		give_up_if_stuck(watch, &spans);
		watch->tick(watch->context);
		/* Both stay readable, and poll passes over a negative descriptor. */
		if (!is_open)
			fds[1].fd = -1;
		if (fds[2].revents)
			fds[2].fd = -1;
	}
	return NULL;
}

int watch_start(struct watch *watch, struct channel *channel)
{
	watch->channel = channel;
	watch->signal_fd = signals_open();
	watch->quit_fd = eventfd(0, EFD_CLOEXEC);

	int code = watch->quit_fd < 0 ? errno
				      : pthread_create(&watch->thread, NULL, keep_watch, watch);

	/*
	 * Once a second thread exists, glibc switches to this cancellation type and back around
	 * every socket call, which costs tcp about 1%. Nothing here is ever cancelled.
	 */
	pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
	if (!code)
		return 0;
	close(watch->quit_fd);
	close(watch->signal_fd);
	watch->channel = NULL;
	return fail_errno(channel->err, code, "cannot start a thread");
}

void watch_end(struct watch *watch)
{
	if (!watch->channel)
		return;
	eventfd_write(watch->quit_fd, 1);
	pthread_join(watch->thread, NULL);
	close(watch->quit_fd);
	close(watch->signal_fd);
	watch->channel = NULL;
}
