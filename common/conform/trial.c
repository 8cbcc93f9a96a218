/* Ending a case, and keeping in step with the peer. */
#include "conform/trial.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"
#include "conform/test.h"

/* Round trips on the control channel, with polls between them, that a case takes to settle. */
#define SETTLING_TRIPS 2
#define SETTLING_POLLS 16

#define FORMAT_INTO(text, format)                                                                  \
	do {                                                                                       \
		va_list args;                                                                      \
		va_start(args, format);                                                            \
		vsnprintf(text, sizeof(text), format, args);                                       \
		va_end(args);                                                                      \
	} while (0)

/* It stays until its parent ends it, so that the peer sees no second failure when it goes. */
static _Noreturn void conclude(struct trial *t, struct error *why)
{
	struct verdict verdict = { why->status == STATUS_UNSUPPORTED ? OUTCOME_SKIP : OUTCOME_FAIL,
				   *why };
	char ignored[256];

	channel_send(&t->channel, "verdict", verdict_json(&verdict));
	while (read(t->channel.fd, ignored, sizeof(ignored)) > 0)
		continue;
	/* The parent has died, and cannot clear up. */
	slate_remove_files(t->slate);
	_exit(STATUS_FAILED);
}

void trial_fail(struct trial *t, const char *format, ...)
{
	struct error why = { STATUS_FAILED };

	FORMAT_INTO(why.text, format);
	conclude(t, &why);
}

void trial_mismatch(struct trial *t, const char *format, ...)
{
	struct error why = { STATUS_MISMATCH };

	FORMAT_INTO(why.text, format);
	conclude(t, &why);
}

void trial_skip(struct trial *t, const char *format, ...)
{
	struct error why = { STATUS_UNSUPPORTED };

	FORMAT_INTO(why.text, format);
	conclude(t, &why);
}

void trial_omit(struct trial *t, const char *format, ...)
{
	t->omission.status = STATUS_UNSUPPORTED;
	FORMAT_INTO(t->omission.text, format);
}

void trial_try(struct trial *t, int status)
{
	if (status)
		conclude(t, &t->err);
}

void trial_step(struct trial *t, const char *format, ...)
{
	FORMAT_INTO(t->slate->step, format);
	t->slate->steps++;
	if (t->cfg->verbose)
		say("%s, %s: %s", t->test_case->name, t->is_client ? "client" : "server",
		    t->slate->step);
}

void trial_barrier(struct trial *t, const char *what)
{
	trial_step(t, "waiting for the peer, until %s", what);
	trial_try(t, channel_barrier(&t->channel, "barrier"));
}

uint64_t trial_trade(struct trial *t, uint64_t ours)
{
	uint64_t theirs = 0;

	trial_step(t, "waiting for a number from the peer");
	trial_try(t, channel_trade_numbers(&t->channel, "number", &ours, &theirs, 1));
	return theirs;
}

struct name trial_trade_names(struct trial *t, struct fid *ours)
{
	struct name name;

	trial_step(t, "fi_getname");
	trial_try(t, name_of(ours, &name, &t->err));
	trial_step(t, "waiting for the peer's address");
	trial_try(t, name_send(&t->channel, &name));
	trial_try(t, name_receive(&t->channel, &name));
	return name;
}

void trial_settle(struct trial *t)
{
	for (int trip = 0; trip < SETTLING_TRIPS; trip++) {
		trial_barrier(t, "all has settled");
		for (int i = 0; i < SETTLING_POLLS; i++)
			trial_read_queues(t);
	}
}

void *trial_alloc(size_t size)
{
	return must(calloc(1, size + 1));
}

void trial_note_file(struct trial *t, const char *name)
{
	/* By the time that the ring comes round, the earliest endpoints are long closed. */
	if (*name)
		snprintf(t->slate->files[t->slate->file_count++ % FILES_MAX], TEXT_MAX, "%s", name);
}
