#include "control/child.h"

#include <errno.h>
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/arith.h"
#include "base/clock.h"

int child_fork(pid_t *pid, struct error *err)
{
	pid_t parent = getpid();

	fflush(NULL);
	*pid = fork();
	if (*pid < 0)
		return fail_errno(err, errno, "cannot fork");
	if (!*pid) {
		prctl(PR_SET_PDEATHSIG, SIGTERM);
		if (getppid() != parent)
			_exit(STATUS_FAILED);
	}
	return 0;
}

void remove_files_of(pid_t pid)
{
	char pattern[64];
	glob_t found;

	snprintf(pattern, sizeof(pattern), "/dev/shm/%d:%u:*", (int)pid, (unsigned)getuid());
	if (glob(pattern, GLOB_NOSORT, NULL, &found))
		return;
	for (size_t i = 0; i < found.gl_pathc; i++)
		unlink(found.gl_pathv[i]);
	globfree(&found);
}

static int judge(pid_t pid, int outcome, const char *name, struct error *err)
{
	if (WIFSIGNALED(outcome)) {
		remove_files_of(pid);
		return fail(err, STATUS_FAILED, "%s ended by signal: %s", name,
			    strsignal(WTERMSIG(outcome)));
	}
	if (WEXITSTATUS(outcome))
		return fail(err, WEXITSTATUS(outcome), "%s exited with status %d", name,
			    WEXITSTATUS(outcome));
	return 0;
}

int child_await(pid_t pid, const char *name, struct error *err)
{
	int outcome = 0;

	TEMP_FAILURE_RETRY(waitpid(pid, &outcome, 0));
	return judge(pid, outcome, name, err);
}

int child_reap(pid_t pid, uint64_t patience_ns, const char *name, struct error *err)
{
	uint64_t deadline = add_u64(now_ns(), patience_ns);
	int outcome = 0;

	while (!waitpid(pid, &outcome, WNOHANG)) {
		if (now_ns() >= deadline)
			kill(pid, SIGKILL);
		usleep(500);
	}
	return judge(pid, outcome, name, err);
}

int child_fork_briefly(uint64_t patience_ns, struct error *err)
{
	pid_t pid;

	TRY(child_fork(&pid, err));
	if (!pid)
		_exit(0);
	return child_reap(pid, patience_ns, "the child of -K", err);
}
