/* Providers install signal handlers to clean up. They must then let the signal take its course. */
#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "conform/test.h"
#include "control/child.h"

#define HANDLED_STATUS 42

static void leave(int number)
{
	(void)number;
	_exit(HANDLED_STATUS);
}

static _Noreturn void be_victim(struct trial *t, int number, bool has_handler, int ready)
{
	struct sigaction action;

	/* It must go with its parent even if the provider swallows signals. */
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	/* A shell starts background jobs with SIGINT ignored. */
	sigaction(number, NULL, &action);
	if (has_handler || action.sa_handler == SIG_IGN)
		signal(number, has_handler ? leave : SIG_DFL);
	port_create(t, NULL);
	close(ready);
	for (;;)
		trial_poll(t);
}

/* Signals a child that is polling an endpoint, and gives its status as waitpid does. */
static int fate_of_victim(struct trial *t, int number, bool has_handler)
{
	int ready[2], status = 0;
	pid_t pid;

	if (pipe(ready))
		trial_try(t, fail_errno(&t->err, errno, "cannot open a pipe"));
	trial_try(t, child_fork(&pid, &t->err));
	if (!pid)
		be_victim(t, number, has_handler, ready[1]);
	close(ready[1]);
	TEMP_FAILURE_RETRY(read(ready[0], &(char){ 0 }, 1));
	trial_step(t, "waiting for SIG%s to end the process", sigabbrev_np(number));
	kill(pid, number);
	TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
	return status;
}

static _Noreturn void wrong_fate(struct trial *t, const char *expected, int status)
{
	if (WIFSIGNALED(status))
		trial_fail(t, "the process: expected %s, found it killed by SIG%s", expected,
			   sigabbrev_np(WTERMSIG(status)));
	trial_fail(t, "the process: expected %s, found exit status %d", expected,
		   WEXITSTATUS(status));
}

static void signal_kills(struct trial *t)
{
	int number = (int)t->variant, status = fate_of_victim(t, number, false);

	if (!WIFSIGNALED(status) || WTERMSIG(status) != number)
		wrong_fate(t, "death by the signal sent", status);
}

static void handler_runs(struct trial *t)
{
	int status = fate_of_victim(t, SIGINT, true);

	if (!WIFEXITED(status) || WEXITSTATUS(status) != HANDLED_STATUS)
		wrong_fate(t, "an exit from its own handler", status);
}

static const struct test_case cases[] = {
	{ "sigint", signal_kills, "signal(7)", "SIGINT kills a process that has an endpoint open",
	  .variant = SIGINT },
	{ "sigterm", signal_kills, "signal(7)", "SIGTERM kills a process that has an endpoint open",
	  .variant = SIGTERM },
	{ "own-handler", handler_runs, "signal(7)",
	  "a handler that was installed before the endpoint was opened still runs" },
};

/* clang-format off */
static const struct test test = {
	.name = "sighandler_test",
	.summary = "Signals and a provider's handlers",
	.description = "Signals a process that has an endpoint open, and checks how it ends.",
	.caps = FI_MSG,
	CASES(cases),
};
/* clang-format on */

int main(int argc, char **argv)
{
	return test_main(&test, argc, argv);
}
