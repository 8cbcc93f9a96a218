#include "control/watch.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/arith.h"
#include "base/clock.h"
#include "control/signals.h"

/* How long the main thread has to notice that the channel was stopped. */
#define GRACE_NS NS_PER_S

static void judge(struct channel *channels, const struct vigil *spans, size_t count)
{
	struct channel *ch = channels;
	struct error signal = { 0 };
	uint64_t stalled = UINT64_MAX;
	size_t quietest = 0;

	for (size_t i = 0; i < count; i++) {
		stalled = min_u64(stalled, spans[i].stalled);
		quietest = spans[i].silent > spans[quietest].silent ? i : quietest;
	}
	if (signals_check(&signal))
		channel_stop(ch, signal.status, "%s", signal.text);
	else if (spans[quietest].silent > ch->timeout_ns)
		channel_stop(&channels[quietest], STATUS_TIMEOUT,
			     "no sign of life from %s for %g s (frozen or cut off)",
			     channels[quietest].peer, seconds_of(ch->timeout_ns));
	/* A silent peer explains a stall, so only one that is still heard counts. */
	else if (stalled > add_u64(ch->timeout_ns, ch->allowance_ns) &&
		 spans[quietest].silent < TICK_MS * NS_PER_MS * 3)
		channel_stop(ch, STATUS_TIMEOUT, "%s is alive but nothing has moved for %g s",
			     count > 1 ? "every peer" : ch->peer, seconds_of(ch->timeout_ns));
}

static void take_pulse(struct vigil *spans, struct channel *ch)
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
	spans->at_end = pulse.at_end;
}

void vigil_keep_all(struct vigil *spans, struct channel *channels, size_t count)
{
	for (size_t i = 0; i < count; i++)
		take_pulse(&spans[i], &channels[i]);
	judge(channels, spans, count);
	if (count > 1)
		channels_stop_together(channels, count);
}

bool vigil_keep(struct vigil *spans, struct channel *ch)
{
	vigil_keep_all(spans, ch, 1);
	return !spans->at_end;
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
		for (size_t i = 0; i < watch->count; i++)
			channel_abort(&ch[i], &why);
	}
	if (why.status)
		watch->give_up(watch->context, &why);
}

static void *keep_watch(void *argument)
{
	struct watch *watch = argument;
	size_t count = watch->count;
	struct pollfd *fds = must(calloc(count + 2, sizeof(*fds)));
	struct pollfd *quit = &fds[count], *signals = quit + 1;
	struct vigil *spans = must(calloc(count, sizeof(*spans)));

	for (size_t i = 0; i < count; i++)
		fds[i] = (struct pollfd){ watch->channel[i].fd, POLLRDHUP, 0 };
	*quit = (struct pollfd){ watch->quit_fd, POLLIN, 0 };
	*signals = (struct pollfd){ watch->signal_fd, POLLIN, 0 };

	/* The kernel counts references on every socket call while a descriptor table is shared. */
	unshare(CLONE_FILES);

	for (; !quit->revents; poll(fds, count + 2, TICK_MS)) {
		vigil_keep_all(spans, watch->channel, count);
		give_up_if_stuck(watch, spans);
		watch->tick(watch->context);
		/* These stay readable, and poll passes over a negative descriptor. */
		for (size_t i = 0; i < count; i++)
			if (spans[i].at_end)
				fds[i].fd = -1;
		if (signals->revents)
			signals->fd = -1;
	}
	free(fds);
	free(spans);
	return NULL;
}

int watch_start(struct watch *watch, struct channel *channel)
{
	return watch_start_all(watch, channel, 1);
}

int watch_start_all(struct watch *watch, struct channel *channels, size_t count)
{
	watch->channel = channels;
	watch->count = count;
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
	return fail_errno(channels->err, code, "cannot start a thread");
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
