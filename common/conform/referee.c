#include "conform/referee.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "conform/planner.h"
#include "control/child.h"
#include "control/signals.h"

#define TICK_NS (TICK_MS * NS_PER_MS)
#define POLL_MS 20

/* A hang that is on record is not waited out. One that may not come is given longer to pass. */
#define KNOWN_HANG_NS (60 * NS_PER_MS)
#define INTERMITTENT_HANG_NS (250 * NS_PER_MS)

/* Cases free nothing, so a long series is given a new process now and then. */
#define SERIES_MAX 1024

/* One case under way. */
struct bout {
	struct referee *r;
	const struct test_case *test_case;
	struct player *player;
	struct verdict ours, theirs;
	bool has_ours, has_theirs;

	uint64_t steps_seen, looked_ns, stalled_ns;
};

int referee_keep_watch(void *referee)
{
	struct referee *r = referee;

	if (now_ns() - r->vigil.before >= TICK_NS)
		vigil_keep(&r->vigil, r->channel);
	return 0;
}

static void fill_from_slate(const struct bout *b, struct verdict *verdict)
{
	snprintf(verdict->step, sizeof(verdict->step), "%.*s", STEP_TEXT_MAX - 1,
		 b->player->slate->step);
	snprintf(verdict->provider, sizeof(verdict->provider), "%.63s", b->player->slate->provider);
	verdict->version = fi_version();
}

/* Hands on all that has come, up to a verdict. */
static int relay(struct bout *b, struct channel *from, struct channel *to, struct verdict *verdict,
		 bool *has_verdict)
{
	json_t *message;

	while (!*has_verdict && (message = channel_take(from))) {
		char type[64];

		snprintf(type, sizeof(type), "%s",
			 json_string_value(json_object_get(message, "type")));
		b->stalled_ns = 0;
		if (strcmp(type, "verdict") == 0)
			*has_verdict = verdict_read(verdict, message) ||
				       channel_malformed(from, "verdict");
		else if (to && strcmp(type, "step") != 0)
			channel_send(to, type, json_incref(message));
		json_decref(message);
	}
	return b->r->err->status;
}

static void judge_exit(struct bout *b)
{
	struct error fate = { 0 };

	child_reap(b->player->pid, NS_PER_S, "the process", &fate);
	b->player->pid = 0;
	b->has_ours = true;
	b->ours.outcome =
		!fate.status && b->player->slate->is_finished ? OUTCOME_PASS : OUTCOME_CRASH;
	if (b->ours.outcome == OUTCOME_CRASH)
		error_set(&b->ours.why, STATUS_FAILED, "%s, during: %.*s",
			  fate.status ? fate.text : "the process exited", STEP_TEXT_MAX - 1,
			  b->player->slate->step);
}

static uint64_t patience(const struct bout *b)
{
	struct verdict hang = { OUTCOME_TIMEOUT };

	fill_from_slate(b, &hang);
	error_set(&hang.why, STATUS_TIMEOUT, "%s", hang.step);

	const struct known_failure *known =
		known_find(&b->r->known, b->r->cfg, b->test_case->name, &hang);

	if (!known || b->r->cfg->strict)
		return b->r->cfg->timeout_ns;
	return known->is_intermittent ? INTERMITTENT_HANG_NS : KNOWN_HANG_NS;
}

static void judge_stall(struct bout *b)
{
	const struct referee *r = b->r;
	uint64_t now = now_ns(), steps = b->player->slate->steps;

	if (now - b->looked_ns < POLL_MS * NS_PER_MS)
		return;
	/* Time that this process spent suspended is not the provider's fault. */
	b->stalled_ns += min_u64(now - b->looked_ns, 2 * TICK_NS);
	b->looked_ns = now;
	if (steps != b->steps_seen) {
		b->steps_seen = steps;
		b->stalled_ns = 0;
		if (r->channel)
			channel_send(r->channel, "step", json_object());
	}

	uint64_t limit = b->stalled_ns > KNOWN_HANG_NS ? patience(b) : KNOWN_HANG_NS;

	if (b->stalled_ns <= limit)
		return;
	b->has_ours = true;
	b->ours.outcome = OUTCOME_TIMEOUT;
	error_set(&b->ours.why, STATUS_TIMEOUT, "nothing moved for %g s", seconds_of(limit));
}

static int check_run(struct bout *b)
{
	struct referee *r = b->r;

	TRY(signals_check(r->err));
	if (!r->channel)
		return 0;
	referee_keep_watch(r);
	if (channel_stopped(r->channel) && !b->has_theirs) {
		char what[128];

		snprintf(what, sizeof(what), "the case %s", b->test_case->name);
		return channel_verdict(r->channel, what, r->err);
	}
	return 0;
}

static void await_news(const struct bout *b)
{
	struct pollfd fds[] = { { b->has_ours ? -1 : b->player->channel.fd, POLLIN, 0 },
				{ b->r->channel && !b->has_theirs ? b->r->channel->fd : -1, POLLIN,
				  0 } };

	/* The heartbeat's look at the socket may have taken in a message. */
	if (fds[1].fd < 0 || !channel_has_mail(b->r->channel))
		poll(fds, LENGTH(fds), POLL_MS);
}

static int reach_our_verdict(struct bout *b)
{
	struct channel *peer = b->r->channel;

	for (;; await_news(b)) {
		TRY(relay(b, &b->player->channel, peer ? peer : &b->player->channel, &b->ours,
			  &b->has_ours));
		if (peer) {
			TRY(relay(b, peer, &b->player->channel, &b->theirs, &b->has_theirs));
			channel_note_progress(peer);
		}
		TRY(check_run(b));
		if (!b->has_ours && channel_stopped(&b->player->channel))
			judge_exit(b);
		if (!b->has_ours)
			judge_stall(b);
		if (b->has_ours ||
		    (b->has_theirs && b->theirs.outcome != OUTCOME_PASS && !b->theirs.goes_on))
			break;
	}
	b->has_ours = true;
	fill_from_slate(b, &b->ours);
	return 0;
}

static int reach_verdict(struct bout *b, struct verdict *verdict)
{
	struct referee *r = b->r;

	TRY(reach_our_verdict(b));
	if (!r->channel) {
		*verdict = b->ours;
		if (verdict->outcome == OUTCOME_TIMEOUT)
			text_join(verdict->why.text, sizeof(verdict->why.text), ": ", b->ours.step);
		return 0;
	}
	TRY(channel_send(r->channel, "verdict", verdict_json(&b->ours)));
	for (;; await_news(b)) {
		TRY(relay(b, r->channel, NULL, &b->theirs, &b->has_theirs));
		if (b->has_theirs)
			break;
		TRY(check_run(b));
	}
	*verdict = r->peer.is_client ? verdict_of_pair(&b->theirs, &b->ours)
				     : verdict_of_pair(&b->ours, &b->theirs);
	return verdict->outcome == OUTCOME_STOPPED ? channel_malformed(r->channel, "verdict") : 0;
}

static void clear_up(struct player *player)
{
	if (player->pid > 0) {
		kill(player->pid, SIGKILL);
		child_await(player->pid, "", &(struct error){ 0 });
	}
	slate_remove_files(player->slate);
	munmap(player->slate, sizeof(*player->slate));
	channel_close(&player->channel);
	*player = (struct player){ 0 };
}

void referee_dismiss(struct referee *r)
{
	if (r->player.first)
		clear_up(&r->player);
}

static int start_player(struct referee *r, const struct test_case *c, bool has_sequel)
{
	struct player *player = &r->player;
	int ends[2];

	player->slate = mmap(NULL, sizeof(*player->slate), PROT_READ | PROT_WRITE,
			     MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (player->slate == MAP_FAILED || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return fail_errno(r->err, errno, "cannot start a case");

	int status = child_fork(&player->pid, r->err);

	if (!status && !player->pid) {
		close(ends[0]);
		play(r, c, has_sequel, ends[1], player->slate);
	}
	close(ends[1]);
	channel_open(&player->channel, ends[0], "case", r->cfg->timeout_ns, r->err);
	player->first = c;
	return status;
}

static void configure(struct referee *r, const struct test_case *c)
{
	if (!r->test->planner)
		return;
	r->configured = *r->options;
	r->cfg = &r->configured;
	r->test->planner->configure(c, &r->configured);
}

int referee_run(struct referee *r, const struct test_case *c, bool has_sequel,
		struct verdict *verdict)
{
	struct player *player = &r->player;
	struct bout b = { .r = r, .test_case = c, .player = player, .looked_ns = now_ns() };

	configure(r, c);
	if (c->series && c->series == r->skipped_series) {
		*verdict = r->skip;
		return signals_check(r->err);
	}
	has_sequel &= !player->first || c - player->first < SERIES_MAX;

	int status =
		player->first
			? channel_send(&player->channel, "next",
				       json_pack("{s:i,s:b}", "distance", (int)(c - player->first),
						 "has_sequel", has_sequel))
			: start_player(r, c, has_sequel);

	if (!status)
		status = reach_verdict(&b, verdict);
	if (!status && verdict->goes_on && has_sequel)
		return 0;
	if (!status && verdict->outcome == OUTCOME_SKIP && !verdict->goes_on) {
		r->skipped_series = c->series;
		r->skip = *verdict;
	}
	referee_dismiss(r);
	return status;
}
