#include "wakeup.h"

#include <pthread.h>
#include <unistd.h>

/* Providers keep time in whole milliseconds, and round at both ends. */
#define ROUNDING_MS 2
#define PAUSE_US 2000

struct waker {
	struct trial *trial;
	const char *call;
	ssize_t (*wake)(void *object);
	void *object;
	pthread_t thread;
	atomic_bool is_stopped;
};

void expect_waited(struct trial *t, uint64_t start_ns)
{
	uint64_t waited = now_ns() - start_ns;

	if (waited < (SHORT_WAIT_MS - ROUNDING_MS) * NS_PER_MS)
		trial_fail(t, "a wait that nothing ended: expected it to last %d ms, found %.3f",
			   SHORT_WAIT_MS, 1000 * seconds_of(waited));
}

bool opened_with(struct trial *t, enum fi_wait_obj wait, const char *call, ssize_t code)
{
	if (wait != FI_WAIT_NONE &&
	    (code == -FI_ENOSYS || code == -FI_EOPNOTSUPP || code == -FI_EINVAL))
		return false;
	expect_success(t, call, code);
	return true;
}

static void *keep_waking(void *argument)
{
	struct waker *waker = argument;

	for (usleep(PAUSE_US); !waker->is_stopped; usleep(PAUSE_US))
		expect_success(waker->trial, waker->call, waker->wake(waker->object));
	return NULL;
}

struct waker *waker_start(struct trial *t, const char *call, ssize_t (*wake)(void *object),
			  void *object)
{
	struct waker *waker = trial_alloc(sizeof(*waker));

	if (t->info->domain_attr->threading != FI_THREAD_SAFE)
		trial_skip(t, "a second thread needs --threading safe");
	*waker = (struct waker){ t, call, wake, object };

	int error = pthread_create(&waker->thread, NULL, keep_waking, waker);

	if (error)
		trial_try(t, fail_errno(&t->err, error, "cannot start a thread"));
	return waker;
}

void waker_stop(struct waker *waker)
{
	waker->is_stopped = true;
	pthread_join(waker->thread, NULL);
}
