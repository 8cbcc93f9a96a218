/* The life of a benchmark process. */
#include "harness/bench.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"
#include "control/child.h"
#include "control/signals.h"
#include "fabric/rank.h"
#include "harness/process.h"
#include "harness/steer.h"
#include "session/ends.h"
#include "session/placement.h"

struct process {
	struct session session;
	const struct bench *bench;
	char **argv;
	struct config cfg;
	struct error err;
	struct rendezvous rendezvous;
	struct report report;
	struct steering steering;
};

static void tick(void *context)
{
	struct process *p = context;
	struct error why = { 0 };

	report_tick(&p->report);
	/* A provider also grows as it runs, as for messages that no receive awaits. */
	if (session_check_limit(&p->session, 0, &why))
		channel_stop_for(&p->session.channel, &why);
}

static void give_up(void *context, const struct error *why)
{
	struct process *p = context;
	struct error err = *why;

	session_unlink(&p->session);
	remove_files_of(getpid());
	if (p->rendezvous.local_server > 0) {
		kill(p->rendezvous.local_server, SIGKILL);
		remove_files_of(p->rendezvous.local_server);
	}
	report_abandon(&p->report, &err);
	signals_release();
	_exit(process_status(&p->cfg, &p->rendezvous, err.status));
}

static int measure(struct process *p, int fd)
{
	struct session *s = &p->session;

	s->watch = (struct watch){ .tick = tick, .give_up = give_up, .context = p };
	TRY(session_agree(s, &p->rendezvous, fd, &p->cfg, &p->err));
	TRY(steer_prepare(&p->steering));
	TRY(session_equip(s, p->bench->caps, p->bench->style));
	TRY(report_run(&p->report, s, p->argv));
	TRY(steer_run(&p->steering));
	/* Once the client ends, a script may start the next server on this port. */
	listener_stop(&p->rendezvous.listener);
	return channel_barrier(&s->channel, "done");
}

/*
 * Returns in a child, once for each client. Whatever a client's run leaks or crashes goes with
 * its process, and its options do not carry over to the next.
 */
static int fork_for_each_client(struct process *p, int *fd)
{
	for (;;) {
		struct error fate = { 0 };
		pid_t child;

		TRY(rendezvous_connect(&p->rendezvous, fd, &p->err));
		TRY(report_start_file(&p->report, &p->err));
		TRY(child_fork(&child, &p->err));
		if (!child) {
			listener_close(&p->rendezvous.listener);
			return 0;
		}
		close(*fd);
		/* A stop signal ends this process at once, and with it the child. */
		signals_release();
		if (child_await(child, "a client's server", &fate))
			say("%s; waiting for the next client", fate.text);
		signals_hold();
	}
}

/* The two sides of --local have one standard input, and would race to read a changing file. */
static void leave_input_to_client(struct process *p)
{
	p->cfg.interactive = false;
	for (int source = 0; source < SOURCE_COUNT; source++)
		option_withdraw(option_named(&p->cfg, "rules"), (enum source)source);
	p->cfg.rules[0] = '\0';
}

static int run(struct process *p)
{
	int fd;

	TRY(steer_check(&p->steering, &p->cfg, &p->err));
	TRY(ends_check_names(&p->cfg, &p->err));
	TRY(placement_pin(&p->cfg, &p->err));
	TRY(report_open_file(&p->report, &p->err));
	signals_hold();
	TRY(rendezvous_prepare(&p->rendezvous, &p->cfg, &p->err));
	p->report.silent = p->rendezvous.is_local_server;
	if (p->rendezvous.is_local_server)
		leave_input_to_client(p);
	TRY(p->cfg.persistent ? process_check_provider_apart(&p->cfg, &p->err)
			      : providers_check_names(&p->cfg, &p->err));
	TRY(p->cfg.persistent ? fork_for_each_client(p, &fd)
			      : rendezvous_connect(&p->rendezvous, &fd, &p->err));

	int status = measure(p, fd);

	session_close(&p->session);
	return status;
}

static void print_layout(const struct config *cfg)
{
	struct layout source = config_layout(cfg, true), destination = config_layout(cfg, false);

	for (uint64_t block = 0; block < cfg->blocks; block++)
		printf("%" PRIu64 " %" PRIu64 " %" PRIu64 "\n", block,
		       layout_place(&source, block).region,
		       layout_place(&destination, block).region);
}

int bench_main(const struct bench *bench, int argc, char **argv)
{
	const struct program program = { bench->name, bench->summary, bench->description,
					 bench->options | OPTS_BENCH | OPTS_PAIR | OPTS_DATA,
					 bench->settings };
	struct process p = { .bench = bench,
			     .argv = argv,
			     .steering = { bench, &p.session, &p.report } };
	int status;

	process_start(&p.cfg, &program, argc, argv, &p.err);
	report_init(&p.report, &p.cfg);
	if (process_print_about(&p.cfg, &p.err)) {
		status = process_flush();
	} else if (p.cfg.show_layout && !p.err.status) {
		print_layout(&p.cfg);
		status = process_flush();
	} else {
		if (!p.err.status)
			run(&p);
		rendezvous_close(&p.rendezvous, &p.cfg, &p.err);
		report_end(&p.report, &p.err);
		status = process_status(&p.cfg, &p.rendezvous, p.err.status);
		signals_release();
	}
	steer_free(&p.steering);
	config_free(&p.cfg);
	return status;
}
