#include "control/signals.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>

#include "base/arith.h"

static const int stop_signals[] = { SIGINT, SIGTERM, SIGHUP };

/* One that was ignored on entry, as under nohup, stays ignored. */
static sigset_t heeded_signals(void)
{
	sigset_t set;

	sigemptyset(&set);
	for (size_t i = 0; i < LENGTH(stop_signals); i++) {
		struct sigaction action;

		sigaction(stop_signals[i], NULL, &action);
		if (action.sa_handler != SIG_IGN) {
			signal(stop_signals[i], SIG_DFL);
			sigaddset(&set, stop_signals[i]);
		}
	}
	return set;
}

void signals_hold(void)
{
	sigset_t set = heeded_signals();

	pthread_sigmask(SIG_BLOCK, &set, NULL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	signal(SIGCHLD, SIG_DFL);
#ifndef __SANITIZE_ADDRESS__
	/* libinfinipath turns a crash into exit 1 and a file in the working directory. */
	static const int crashes[] = { SIGSEGV, SIGBUS, SIGILL, SIGABRT };

	for (size_t i = 0; i < LENGTH(crashes); i++)
		signal(crashes[i], SIG_DFL);
#endif
}

void signals_release(void)
{
	sigset_t set = heeded_signals();

	pthread_sigmask(SIG_UNBLOCK, &set, NULL);
}

int signals_open(void)
{
	sigset_t set;

	sigemptyset(&set);
	for (size_t i = 0; i < LENGTH(stop_signals); i++)
		sigaddset(&set, stop_signals[i]);
	return signalfd(-1, &set, SFD_CLOEXEC);
}

int signals_check(struct error *err)
{
	sigset_t pending;

	sigpending(&pending);
	for (size_t i = 0; i < LENGTH(stop_signals); i++)
		if (sigismember(&pending, stop_signals[i]))
			return fail(err, EINTR, "interrupted by SIG%s",
				    sigabbrev_np(stop_signals[i]));
	return 0;
}
