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
#include "harness/process.h"
#include "harness/sweep.h"
#include "session/placement.h"

struct process {
	struct session session;
	const struct bench *bench;
	char **argv;
	struct config cfg;
	struct error err;
	struct rendezvous rendezvous;
	struct report report;
};

static void draw_progress(void *context)
{
	report_tick(&((struct process *)context)->report);
}

static void give_up(void *context, const struct error *why)
{
	struct process *p = context;
	struct error err = *why;

	session_unlink(&p->session);
	if (p->rendezvous.local_server > 0)
		kill(p->rendezvous.local_server, SIGKILL);
	report_abandon(&p->report, &err);
	signals_release();
	_exit(process_status(&p->cfg, &p->rendezvous, err.status));
}

static enum style style_of(const struct bench *bench, const struct config *cfg)
{
	/* A read is a round trip by itself. */
	if (bench->style == STYLE_PINGPONG && cfg->op == OP_READ)
		return STYLE_SINGLE;
	if (bench->style == STYLE_SINGLE && (cfg->window > 1 || cfg->direction == DIRECTION_BI))
		return STYLE_STREAM;
	return bench->style;
}

static int measure(struct process *p, int fd)
{
	struct session *s = &p->session;

	s->watch = (struct watch){ .tick = draw_progress, .give_up = give_up, .context = p };
	TRY(session_agree(s, &p->rendezvous, fd, &p->cfg, &p->err));
	TRY(session_equip(s, p->bench->caps, style_of(p->bench, &p->cfg)));
	TRY(report_run(&p->report, s, p->argv));
	TRY(sweep(p->bench, s, &p->report));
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

static int run(struct process *p)
{
	int fd;

	TRY(placement_pin(&p->cfg, &p->err));
	TRY(report_open_file(&p->report, &p->err));
	signals_hold();
	TRY(rendezvous_prepare(&p->rendezvous, &p->cfg, &p->err));
	p->report.silent = p->rendezvous.is_local_server;
	TRY(p->cfg.persistent ? process_check_provider_apart(&p->cfg, &p->err)
			      : provider_check_name(p->cfg.provider, &p->err));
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
	struct process p = { .bench = bench, .argv = argv };
	int status;

	process_start(&p.cfg, &program, argc, argv, &p.err);
	report_init(&p.report, &p.cfg);
	if (process_print_about(&p.cfg)) {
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
	config_free(&p.cfg);
	return status;
}
