/* The life of a rank. */
#include <sys/resource.h>
#include <unistd.h>

#include "base/text.h"
#include "cluster/job.h"
#include "control/signals.h"
#include "harness/process.h"
#include "report/report.h"
#include "session/ends.h"
#include "session/placement.h"

struct process {
	struct job job;
	struct config cfg;
	struct error err;
	struct start start;
	struct report report;
};

static int exit_status(const struct process *p, int status)
{
	return process_status(
		&p->cfg, &(struct rendezvous){ .is_local_server = p->cfg.local && p->start.rank },
		status);
}

/* A launcher puts the output of all ranks in one stream, which must hold one end record. */
static void say_why_if_silent(const struct process *p, const struct error *err)
{
	if (p->report.silent && !p->cfg.local && err->status)
		say("%s", err->text);
}

static void draw_progress(void *context)
{
	report_tick(&((struct process *)context)->report);
}

static void give_up(void *context, const struct error *why)
{
	struct process *p = context;
	struct error err = *why;

	endpoint_unlink(&p->job.ep);
	start_kill_children(&p->start);
	report_abandon(&p->report, &err);
	say_why_if_silent(p, &err);
	signals_release();
	_exit(exit_status(p, err.status));
}

/* Rank 0 has a socket for each rank, and so may a provider. */
static void allow_many_sockets(void)
{
	struct rlimit files;

	if (!getrlimit(RLIMIT_NOFILE, &files))
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
}

static int measure(struct process *p, char **argv)
{
	struct job *job = &p->job;

	job->team.watch = (struct watch){ .tick = draw_progress, .give_up = give_up, .context = p };
	TRY(muster_team(&job->muster, &job->team, &p->start, &p->cfg));
	TRY(ends_check_names(&p->cfg, &p->err));
	if (team_leads(&job->team))
		TRY(report_open_file(&p->report, &p->err));
	TRY(job_equip(job));
	TRY(job_sweep(job, &p->report, argv));
	return team_barrier(&job->team, "done");
}

static int run(struct process *p, char **argv)
{
	TRY(placement_pin(&p->cfg, &p->err));
	allow_many_sockets();
	signals_hold();

	int status = start_ranks(&p->start, &p->cfg, &p->err);

	p->report.silent = p->start.is_numbered && p->start.rank;
	TRY(status);
	status = measure(p, argv);
	job_close(&p->job);
	return status;
}

int cluster_main(const struct program *program, const struct workload *work, int argc, char **argv)
{
	struct process p = { .job = {
				     .session = { .cfg = &p.cfg, .err = &p.err, .is_client = true },
				     .team.err = &p.err,
				     .cfg = &p.cfg,
				     .err = &p.err,
				     .work = work } };
	int status;

	process_start(&p.cfg, program, argc, argv, &p.err);
	report_init(&p.report, &p.cfg);
	if (process_print_about(&p.cfg, &p.err)) {
		status = process_flush();
	} else {
		if (!p.err.status)
			run(&p, argv);
		start_close(&p.start, &p.cfg, &p.err);
		report_end(&p.report, &p.err);
		say_why_if_silent(&p, &p.err);
		status = exit_status(&p, p.err.status);
		signals_release();
	}
	config_free(&p.cfg);
	return status;
}
