/* The life of a conformance program. */
#include "conform/test.h"

#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "conform/planner.h"
#include "control/signals.h"
#include "fabric/rank.h"
#include "harness/process.h"
#include "session/choice.h"
#include "session/neighbour.h"
#include "session/path.h"
#include "session/placement.h"

struct process {
	struct config cfg;
	struct error err;
	struct rendezvous rendezvous;
	struct channel channel;
	struct referee referee;
	struct sheet sheet;
	struct agenda agenda;
};

static bool applies(const struct test_case *c, const struct config *cfg)
{
	return (!c->endpoints || (c->endpoints & 1U << cfg->endpoint)) &&
	       (!c->is_chosen || c->is_chosen(c, cfg));
}

static bool is_wanted(const struct test_case *c, const struct config *cfg)
{
	return applies(c, cfg) && (!cfg->cases[0] || text_matches(c->name, cfg->cases, ','));
}

/* Until the options are `complete`, the peer may still give the ones that make a case apply. */
static int check_case_names(const struct agenda *agenda, bool complete)
{
	const struct config *cfg = agenda->cfg;
	struct error *err = agenda->err;
	char copy[TEXT_MAX], *rest = copy;

	snprintf(copy, sizeof(copy), "%s", cfg->cases[0] ? cfg->cases : "*");
	while (rest) {
		const char *pattern = text_trim(strsep(&rest, ","));
		bool exists = false, is_runnable = false;

		for (const struct test_case *c = agenda->cases;
		     c < agenda->cases + agenda->count && !is_runnable; c++) {
			bool matches = text_matches(c->name, pattern, ',');

			exists |= matches;
			is_runnable |= matches && applies(c, cfg);
		}
		if (!exists)
			return fail(err, STATUS_FAILED,
				    "--case '%s': no such case; --list shows them", pattern);
		if (complete && !is_runnable)
			return fail(err, STATUS_FAILED,
				    "no case '%s' applies with these options; --list shows those "
				    "that do",
				    pattern);
	}
	return 0;
}

/* Started here, libfabric costs the cases nothing. But a child cannot use its parent's CUDA. */
static int check_provider(struct process *p)
{
	if (p->cfg.device != UNSET || p->cfg.hmem)
		return process_check_provider_apart(&p->cfg, &p->err);
	return providers_check_names(&p->cfg, &p->err);
}

static int learn_of_memory(struct referee *r)
{
	uint64_t ours = r->cfg->device != UNSET, theirs;
	struct neighbour neighbour = { 0 };

	if (r->peer.same_host)
		TRY(neighbour_open(&neighbour, r->channel, r->peer.is_client));
	r->remote_peer = !neighbour.line;
	neighbour_close(&neighbour);
	TRY(channel_trade_numbers(r->channel, "kinds", &ours, &theirs, 1));
	r->direct = ours || theirs;
	return 0;
}

static int meet_peer(struct process *p)
{
	struct referee *r = &p->referee;
	bool named_here = p->cfg.provider[0];
	int fd;

	TRY(rendezvous_prepare(&p->rendezvous, &p->cfg, &p->err));
	p->sheet.is_silent = p->rendezvous.is_local_server;
	r->is_quiet = p->sheet.is_silent;
	TRY(rendezvous_connect(&p->rendezvous, &fd, &p->err));
	/* Once the client ends, a script may start the next server on this port. */
	listener_close(&p->rendezvous.listener);
	r->channel = &p->channel;
	channel_open(r->channel, fd, p->rendezvous.is_client ? "server" : "client",
		     p->cfg.timeout_ns, &p->err);
	r->channel->spin_ns = 0;
	r->channel->idle = referee_keep_watch;
	r->channel->idle_context = r;
	TRY(hello_trade(r->channel, &p->rendezvous, &p->cfg, &r->peer));
	if (!named_here)
		TRY(check_provider(p));
	TRY(learn_of_memory(r));
	/* Once for all cases, unless it is plain that their provider has no use for it. */
	if (text_among(p->cfg.provider, "shm|sm2"))
		return p->cfg.interfaces[0] ? fail(&p->err, STATUS_FAILED,
						   "--iface names IP interfaces, and %s uses none",
						   p->cfg.provider)
					    : 0;
	TRY(path_choose(r->channel, &p->cfg, &r->peer));
	if (!p->sheet.is_silent)
		explain_paths(&r->peer, &p->cfg);
	return 0;
}

static int stand_alone(struct process *p)
{
	struct referee *r = &p->referee;

	r->peer.is_client = r->peer.is_absent = true;
	r->direct = p->cfg.device != UNSET;
	TRY(config_complete(&p->cfg, &p->err));
	return rendezvous_lone_home(&p->cfg, &r->peer.home, &p->err);
}

/* The first from here on, or NULL. */
static const struct test_case *next_wanted(const struct agenda *agenda, const struct test_case *c)
{
	for (; c < agenda->cases + agenda->count; c++)
		if (is_wanted(c, agenda->cfg))
			return c;
	return NULL;
}

/* The sides may have different lists, and what either knows excuses a failure on both. */
static int record(struct process *p, const struct test_case *c, const struct verdict *verdict,
		  double seconds)
{
	struct referee *r = &p->referee;
	const struct known_failure *known = known_find(&r->known, r->cfg, c->name, verdict);
	struct known_failure peers = { 0 };
	struct error why = { 0 };
	json_t *reply;

	if (r->channel && outcome_is_failure(verdict->outcome)) {
		TRY(channel_exchange(r->channel, "known",
				     json_pack("{s:s?}", "reason", known ? known->reason : NULL),
				     &reply));
		if (!known && !json_unpack(reply, "{s:s}", "reason", &peers.reason)) {
			error_set(&why, STATUS_FAILED, "%s", peers.reason);
			text_defuse(why.text);
			peers.reason = why.text;
			known = &peers;
		}
		json_decref(reply);
	}
	return sheet_record(&p->sheet, c, verdict, known, seconds, &p->err);
}

static int run_case(struct process *p, const struct test_case *c, const struct test_case *next)
{
	struct verdict verdict = { 0 };
	uint64_t start = now_ns();

	TRY(referee_run(&p->referee, c, c->series && next && next->series == c->series, &verdict));
	return record(p, c, &verdict, seconds_of(now_ns() - start));
}

static int run(struct process *p, const struct test *test)
{
	if (p->cfg.pin.is_auto)
		return fail(&p->err, STATUS_FAILED,
			    "--pin-core auto is for measuring; name the cores here");
	TRY(test->planner ? test->planner->prepare(&p->agenda)
			  : check_case_names(&p->agenda, false));
	TRY(known_load(&p->referee.known, &p->cfg, &p->err));
	TRY(ends_check_names(&p->cfg, &p->err));
	TRY(placement_pin(&p->cfg, &p->err));
	signals_hold();
	TRY(check_provider(p));
	TRY(test->options & OPTS_PAIR ? meet_peer(p) : stand_alone(p));
	if (test->planner)
		TRY(test->planner->plan(&p->agenda));
	TRY(check_case_names(&p->agenda, true));
	for (const struct test_case *c = next_wanted(&p->agenda, p->agenda.cases), *next; c;
	     c = next) {
		next = next_wanted(&p->agenda, c + 1);
		TRY(run_case(p, c, next));
	}
	return 0;
}

static int plan_alone(struct process *p, const struct planner *planner)
{
	TRY(planner->prepare(&p->agenda));
	TRY(check_provider(p));
	TRY(stand_alone(p));
	p->referee.is_quiet = true;
	return planner->plan(&p->agenda);
}

static int list_cases(const struct test *test, struct process *p)
{
	if ((test->planner && plan_alone(p, test->planner)) || check_case_names(&p->agenda, true)) {
		say("%s", p->err.text);
		return p->err.status;
	}
	for (const struct test_case *c = p->agenda.cases; (c = next_wanted(&p->agenda, c)); c++)
		sheet_list(test, c, &p->cfg);
	return process_flush();
}

static int run_and_end(struct process *p, const struct test *test)
{
	if (!p->err.status)
		run(p, test);

	bool is_whole = !p->err.status;

	referee_dismiss(&p->referee);
	if (p->referee.channel) {
		channel_hang_up(&p->channel);
		channel_close(&p->channel);
	}
	rendezvous_close(&p->rendezvous, &p->cfg, &p->err);
	/* The local server's score is the client's. */
	if (is_whole && !p->sheet.is_silent) {
		sheet_score(&p->sheet, &p->err);
		if (test->planner)
			test->planner->conclude(&p->sheet, &p->err);
	}
	sheet_end(&p->sheet, &p->err);
	known_free(&p->referee.known);
	peer_free(&p->referee.peer);
	signals_release();
	return process_status(&p->cfg, &p->rendezvous, p->err.status);
}

static int run_once(const struct test *test, int argc, char **argv, bool *again)
{
	const struct program program = { test->name,        test->summary,
					 test->description, test->options | OPTS_CASES,
					 test->settings,    test->own,
					 test->operand };
	struct process p = {
		.referee = { .test = test, .cfg = &p.cfg, .options = &p.cfg, .err = &p.err },
		.sheet = { .cfg = &p.cfg },
		.agenda = { &p.cfg, &p.err, &p.referee, NULL, test->cases, test->case_count }
	};

	process_start(&p.cfg, &program, argc, argv, &p.err);
	if (test->prepare && !p.err.status)
		test->prepare(&p.cfg, test->context, &p.err);

	int status = process_print_about(&p.cfg, &p.err) ? process_flush()
		     : p.cfg.list && !p.err.status       ? list_cases(test, &p)
							 : run_and_end(&p, test);

	if (test->planner) {
		*again = p.referee.channel && !config_is_client(&p.cfg) && !ferror(stdout) &&
			 test->planner->serves_on(&p.cfg);
		test->planner->release(&p.agenda);
	}
	config_free(&p.cfg);
	return status;
}

int test_main(const struct test *test, int argc, char **argv)
{
	bool again = false;
	int status;

	do
		status = run_once(test, argc, argv, &again);
	while (again);
	return status;
}
