#include "crew.h"

#include <errno.h>
#include <inttypes.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../shared/ports.h"
#include "base/clock.h"
#include "control/child.h"

#define WATCH_US 200

/* Well below the number of ephemeral ports, so that a new one is always found soon. */
#define PORTS_REMEMBERED 4096

/* What all crews of one side share. */
struct commons {
	atomic_flag is_busy;
	uint32_t opened, port_opened_as[UINT16_MAX + 1];
};

static void *shared_memory(struct trial *t, size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		trial_try(t, fail_errno(&t->err, errno, "cannot map memory"));
	return memory;
}

void foreman_start(struct foreman *f, struct trial *t, uint64_t seed)
{
	*f = (struct foreman){ t, seed, .commons = shared_memory(t, sizeof(*f->commons)) };
	t->channel.idle = foreman_watch;
	t->channel.idle_context = f;
	t->channel.nap_ns = NS_PER_MS;
}

struct crew *crew_new(struct foreman *f, unsigned count, const char *title, ...)
{
	struct crew *crew = shared_memory(f->trial, sizeof(*crew)), **end = &f->crews;
	va_list args;

	va_start(args, title);
	vsnprintf(crew->title, sizeof(crew->title), title, args);
	va_end(args);
	crew->count = count;
	while (*end)
		end = &(*end)->next;
	return *end = crew;
}

/* Notes its file for the referee. False if a client had its IP port not long ago. */
static bool enrol(struct foreman *f, const struct hand *hand)
{
	struct commons *commons = f->commons;
	struct sockaddr_in address;
	bool is_new = true;

	memcpy(&address, hand->name.bytes, sizeof(address));
	while (atomic_flag_test_and_set(&commons->is_busy))
		sched_yield();
	trial_note_file(f->trial, name_file(&hand->name, hand->trial.info));
	if (provider_uses_ip(hand->trial.info)) {
		uint32_t *last = &commons->port_opened_as[address.sin_port];

		is_new = !*last || commons->opened - *last > PORTS_REMEMBERED;
		*last = ++commons->opened;
	}
	atomic_flag_clear(&commons->is_busy);
	return is_new;
}

static void open_hand(struct foreman *f, struct hand *hand, int fd)
{
	const struct trial *parent = f->trial;
	struct trial *t = &hand->trial;

	*t = (struct trial){ parent->cfg, parent->test_case, .is_client = parent->is_client,
			     .needs = parent->needs, .slate = &hand->slate };
	channel_open(&t->channel, fd, "case", t->cfg->timeout_ns, &t->err);
	/* shm names endpoints after the process that asked, so the parent's answer will not do. */
	trial_step(t, "fi_getinfo");
	t->info = needs_match(&t->needs);
	if (!t->info)
		trial_fail(t, "fi_getinfo: expected the same answer as before, found none");
	if (t->is_client || hand->index)
		t->info = info_for_another(t);
	/* An address that came round again by chance would change the verdict from run to run. */
	do {
		desk_open(&hand->desk, t);
		trial_try(t, name_of(&hand->desk.port->ep->fid, &hand->name, &t->err));
	} while (!enrol(f, hand));
}

struct task {
	struct hand *hand;
	void (*work)(struct hand *hand);
	pthread_t thread;
};

static void *run_task(void *argument)
{
	struct task *task = argument;

	task->work(task->hand);
	task->hand->is_finished = true;
	return NULL;
}

static _Noreturn void be_crew(struct foreman *f, struct crew *crew, int fd,
			      void (*work)(struct hand *hand))
{
	struct task tasks[HANDS_MAX];
	unsigned count = crew->count;

	close(f->trial->channel.fd);
	for (unsigned i = 0; i < count; i++) {
		crew->hands[i].crew = crew;
		crew->hands[i].index = i;
		open_hand(f, &crew->hands[i], fd);
	}
	/* Until its files were noted, it needed a signal that lets the provider remove them. */
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	crew->is_open = true;
	for (unsigned i = 0; i < count; i++) {
		struct trial *t = &crew->hands[i].trial;

		tasks[i] = (struct task){ &crew->hands[i], work };

		int code = pthread_create(&tasks[i].thread, NULL, run_task, &tasks[i]);

		if (code)
			trial_try(t, fail_errno(&t->err, code, "cannot start a thread"));
	}
	for (unsigned i = 0; i < count; i++)
		pthread_join(tasks[i].thread, NULL);
	if (crew->is_suicide)
		raise(SIGKILL);
	while (crew->is_parked)
		pause();
	_exit(0);
}

void crew_start(struct foreman *f, struct crew *crew, void (*work)(struct hand *hand))
{
	struct trial *t = f->trial;
	int ends[2];
	pid_t pid;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		trial_try(t, fail_errno(&t->err, errno, "cannot start %s", crew->title));
	trial_try(t, child_fork(&pid, &t->err));
	if (!pid) {
		close(ends[0]);
		be_crew(f, crew, ends[1], work);
	}
	close(ends[1]);
	crew->pid = pid;
	channel_open(&crew->channel, ends[0], "crew", t->cfg->timeout_ns, &t->err);
}

void crew_kill(struct crew *crew)
{
	crew->is_suicide = true;
	if (crew->pid)
		kill(crew->pid, SIGKILL);
}

struct words foreman_place(const struct foreman *f)
{
	struct words words;

	snprintf(words.text, sizeof(words.text), "--seed %" PRIu64 ", round %u%s%s", f->seed,
		 f->round, f->phase ? ", " : "", f->phase ? f->phase : "");
	return words;
}

static struct words hand_place(const struct foreman *f, const struct crew *crew, unsigned index)
{
	struct words words;
	char thread[24] = "";

	if (crew->count > 1)
		snprintf(thread, sizeof(thread), ", thread %u", index + 1);
	snprintf(words.text, sizeof(words.text), "%.80s, %s%s: %.120s", foreman_place(f).text,
		 crew->title, thread, crew->hands[index].slate.step);
	return words;
}

/* How much a thread's step says about a failure or a hang. Only a verdict uses its channel. */
static int interest(const struct hand *hand)
{
	return 4 * hand->trial.channel.active + 2 * hand->is_owed +
	       (hand->slate.steps && !hand->is_finished);
}

static unsigned hand_of_note(const struct crew *crew)
{
	unsigned best = 0;

	for (unsigned i = 1; i < crew->count; i++)
		if (interest(&crew->hands[i]) > interest(&crew->hands[best]))
			best = i;
	return best;
}

static void hear_verdict(struct foreman *f, struct crew *crew)
{
	json_t *message = channel_take(&crew->channel);
	struct trial *t = f->trial;
	struct verdict verdict;

	if (!message)
		return;
	if (!verdict_read(&verdict, message))
		trial_try(t, channel_malformed(&crew->channel, "verdict"));
	if (verdict.outcome == OUTCOME_SKIP)
		trial_skip(t, "%s", verdict.why.text);

	unsigned index = hand_of_note(crew);
	char *step = crew->hands[index].slate.step;

	/* The reason for a call's failure starts with that call. */
	if (!strncmp(verdict.why.text, step, strlen(step)))
		*step = '\0';
	trial_try(t, fail(&t->err, verdict.why.status, "%s%s%s", hand_place(f, crew, index).text,
			  *step ? ": " : "", verdict.why.text));
}

static void notice_end(struct foreman *f, struct crew *crew)
{
	int status;

	if (waitpid(crew->pid, &status, WNOHANG) <= 0)
		return;
	crew->pid = 0;
	if (crew->is_suicide ? WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL
			     : !status && crew->hands[0].is_finished)
		return;
	/* To end as it did makes it the case's crash. */
	trial_step(f->trial, "%s", hand_place(f, crew, hand_of_note(crew)).text);
	if (WIFSIGNALED(status)) {
		/* A second core file would replace the one that matters. */
		prctl(PR_SET_DUMPABLE, 0);
		signal(WTERMSIG(status), SIG_DFL);
		raise(WTERMSIG(status));
	}
	_exit(WEXITSTATUS(status));
}

int foreman_watch(void *foreman)
{
	struct foreman *f = foreman;
	const struct crew *busy = NULL;
	uint64_t steps = f->round;

	for (struct crew *crew = f->crews; crew; crew = crew->next) {
		if (crew->pid) {
			hear_verdict(f, crew);
			notice_end(f, crew);
		}
		for (unsigned i = 0; i < crew->count; i++)
			steps += crew->hands[i].slate.steps + crew->hands[i].is_finished;
		steps += !crew->pid;
		if (!busy && crew->pid)
			busy = crew;
	}
	/* Only their progress is a sign of life, so the referee sees a hang as in any case. */
	if (steps != f->steps) {
		snprintf(f->trial->slate->step, STEP_TEXT_MAX, "%.*s", STEP_TEXT_MAX - 1,
			 busy ? hand_place(f, busy, hand_of_note(busy)).text
			      : foreman_place(f).text);
		f->trial->slate->steps++;
	}
	f->steps = steps;
	return 0;
}

void foreman_wait(struct foreman *f)
{
	foreman_watch(f);
	usleep(WATCH_US);
}

void foreman_collect(struct foreman *f)
{
	for (const struct crew *crew = f->crews; crew; crew = crew->next)
		while (crew->pid)
			foreman_wait(f);
	while (f->crews) {
		struct crew *crew = f->crews;

		f->crews = crew->next;
		for (struct hand *hand = crew->hands; hand < crew->hands + crew->count; hand++) {
			if (hand->slate.file_count)
				shm_unlink(name_file(&hand->name, f->trial->info));
			script_free(&hand->script);
		}
		channel_close(&crew->channel);
		munmap(crew, sizeof(*crew));
	}
}
