/* The life of a conformance program. */
#include "conform/test.h"

#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "conform/referee.h"
#include "conform/sheet.h"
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
static int check_case_names(const struct test *test, const struct config *cfg, bool complete,
			    struct error *err)
{
	char copy[TEXT_MAX], *rest = copy;

	snprintf(copy, sizeof(copy), "%s", cfg->cases[0] ? cfg->cases : "*");
	while (rest) {
		const char *pattern = text_trim(strsep(&rest, ","));
		bool exists = false, is_runnable = false;

		for (const struct test_case *c = test->cases; c < test->cases + test->case_count;
		     c++) {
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
		return 0;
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

static int run_case(struct process *p, const struct test_case *c)
{
	struct verdict verdict = { 0 };
	uint64_t start = now_ns();

	TRY(referee_run(&p->referee, c, &verdict));
	return sheet_record(&p->sheet, c, &verdict,
			    known_find(&p->referee.known, &p->cfg, c->name, &verdict),
			    seconds_of(now_ns() - start), &p->err);
}

static int run(struct process *p, const struct test *test)
{
	if (p->cfg.format == FORMAT_CSV)
		return fail(&p->err, STATUS_FAILED,
			    "--format csv: verdicts come as table, yaml or json");
	if (p->cfg.pin.is_auto)
		return fail(&p->err, STATUS_FAILED,
			    "--pin-core auto is for measuring; name the cores here");
	TRY(check_case_names(test, &p->cfg, false, &p->err));
	TRY(known_load(&p->referee.known, &p->cfg, &p->err));
	TRY(ends_check_names(&p->cfg, &p->err));
	TRY(placement_pin(&p->cfg, &p->err));
	signals_hold();
	TRY(check_provider(p));
	TRY(test->options & OPTS_PAIR ? meet_peer(p) : stand_alone(p));
	TRY(check_case_names(test, &p->cfg, true, &p->err));
	for (const struct test_case *c = test->cases; c < test->cases + test->case_count; c++)
		if (is_wanted(c, &p->cfg))
			TRY(run_case(p, c));
	return 0;
}

static int list_cases(const struct test *test, struct process *p)
{
	if (check_case_names(test, &p->cfg, true, &p->err)) {
		say("%s", p->err.text);
		return p->err.status;
	}
	for (const struct test_case *c = test->cases; c < test->cases + test->case_count; c++)
		if (is_wanted(c, &p->cfg))
			sheet_list(test, c, &p->cfg);
	return process_flush();
}

static int run_and_end(struct process *p, const struct test *test)
{
	if (!p->err.status)
		run(p, test);

	bool is_whole = !p->err.status;

	if (p->referee.channel) {
		channel_hang_up(&p->channel);
		channel_close(&p->channel);
	}
	rendezvous_close(&p->rendezvous, &p->cfg, &p->err);
	/* The local server's score is the client's. */
	if (is_whole && !p->sheet.is_silent)
		sheet_score(&p->sheet, &p->err);
	sheet_end(&p->sheet, &p->err);
	known_free(&p->referee.known);
	peer_free(&p->referee.peer);
	signals_release();
	return process_status(&p->cfg, &p->rendezvous, p->err.status);
}

int test_main(const struct test *test, int argc, char **argv)
{
	const struct program program = { test->name,        test->summary,
					 test->description, test->options | OPTS_CASES,
					 test->settings,    test->own,
					 test->operand };
	struct process p = { .referee = { .test = test, .cfg = &p.cfg, .err = &p.err },
			     .sheet = { .cfg = &p.cfg } };

	process_start(&p.cfg, &program, argc, argv, &p.err);

	int status = process_print_about(&p.cfg, &p.err) ? process_flush()
		     : p.cfg.list && !p.err.status       ? list_cases(test, &p)
							 : run_and_end(&p, test);

	config_free(&p.cfg);
	return status;
}
