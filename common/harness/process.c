#include "harness/process.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/text.h"
#include "base/version.h"
#include "control/child.h"
#include "fabric/rank.h"

/* Otherwise a socket would take the place of a closed stdout, and be sent the results. */
static void occupy_standard_descriptors(void)
{
	int fd;

	while ((fd = open("/dev/null", O_RDONLY)) >= 0 && fd <= STDERR_FILENO)
		continue;
	close(fd);
}

void process_start(struct config *cfg, const struct program *program, int argc, char **argv,
		   struct error *err)
{
	occupy_standard_descriptors();
	config_parse(cfg, program, argc, argv, err);
}

bool process_print_about(struct config *cfg, struct error *err)
{
	if (cfg->help)
		config_print_help(cfg);
	else if (cfg->version)
		printf("%s (fabmark) %s\n", cfg->program->name, FABMARK_VERSION);
	else if (cfg->show_config && !err->status && !config_complete(cfg, err))
		config_show(cfg);
	else
		return false;
	return true;
}

int process_flush(void)
{
	if (!fflush(stdout) && !ferror(stdout))
		return 0;
	say("cannot write to standard output");
	return STATUS_FAILED;
}

int process_check_provider_apart(const struct config *cfg, struct error *err)
{
	pid_t child;

	TRY(child_fork(&child, err));
	if (!child) {
		if (providers_check_names(cfg, err))
			say("%s", err->text);
		_exit(err->status);
	}
	return child_await(child, "the check of -p", err);
}

int process_status(const struct config *cfg, const struct rendezvous *r, int status)
{
	uint64_t expected = cfg->expected_error;

	if (expected == UNSET || r->is_local_server)
		return status;
	if (!status)
		say("the run succeeded, but --expect-error %u wanted it to fail",
		    (unsigned)expected);
	return (uint64_t)status == expected ? 0 : status ? status : STATUS_FAILED;
}
