/* The commands of --interactive. Each gets one closing reply, so that a program can wait for it. */
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/lines.h"
#include "base/text.h"
#include "config/live.h"
#include "harness/steer.h"

/* Room for the longest list of sizes. */
#define LINE_MAX_BYTES (64 * KIB)
#define LOOK_MS 20

struct console {
	struct steering *steering;
	struct session *session;
	struct error complaint; /* about this command; the run goes on */
	size_t filled, used;
	bool at_end;
	char input[LINE_MAX_BYTES + 1];
};

static int reply(struct console *c, json_t *record)
{
	return report_reply(c->steering->report, record, c->session->err);
}

/* Waiting for a command is no stall, but a peer that goes away still ends the run. */
static int read_more(struct console *c)
{
	struct channel *ch = &c->session->channel;

	do {
		if (channel_stopped(ch))
			return channel_verdict(ch, "a command", ch->err);
		channel_note_progress(ch);
		TRY(ch->idle(ch->idle_context));
	} while (poll(&(struct pollfd){ STDIN_FILENO, POLLIN, 0 }, 1, LOOK_MS) <= 0);

	ssize_t got = read(STDIN_FILENO, c->input + c->filled, LINE_MAX_BYTES - c->filled);

	if (got < 0 && errno != EAGAIN && errno != EINTR)
		return fail_errno(ch->err, errno, "cannot read a command");
	c->at_end = !got;
	c->filled += got > 0 ? (size_t)got : 0;
	return 0;
}

/* `*line` is NULL at the end of the input. */
static int read_line(struct console *c, char **line)
{
	char *end;

	memmove(c->input, c->input + c->used, c->filled -= c->used);
	while (!(end = memchr(c->input, '\n', c->filled)) && !c->at_end) {
		if (c->filled == LINE_MAX_BYTES)
			return fail(c->session->err, STATUS_FAILED, "a command is over 64 KiB");
		TRY(read_more(c));
	}
	c->used = end ? (size_t)(end - c->input) + 1 : c->filled;
	*(end ? end : c->input + c->filled) = '\0';
	*line = c->used ? c->input : NULL;
	return 0;
}

static int list(struct console *c)
{
	const struct config *cfg = c->session->cfg;

	for (const struct option_row *row = cfg->rows; row < cfg->refused; row++)
		if (!row->is_command)
			TRY(reply(c, variable_record(row, cfg)));
	return 0;
}

static int get(struct console *c, const char *name)
{
	const struct config *cfg = c->session->cfg;
	const struct option_row *row = option_spelt(cfg, name);

	if (!row || row->is_command)
		option_unknown(cfg, name, &c->complaint);
	else if (row >= cfg->refused)
		option_refuse(row, cfg, &c->complaint);
	else
		return reply(c, variable_record(row, cfg));
	return 0;
}

static int assign(struct config *cfg, struct option_row *row, const char *value, struct error *err)
{
	if (value)
		return option_give(row, cfg, value, SOURCE_RUN_TIME, err);
	option_withdraw(row, SOURCE_RUN_TIME);
	return 0;
}

/* With no value, back to that of the start. What is refused changes nothing. */
static int set(struct console *c, const char *name, const char *value)
{
	struct config *cfg = c->session->cfg;
	struct option_row *row;

	if (live_find(cfg, name, &row, &c->complaint))
		return 0;

	const char *given = row->given[SOURCE_RUN_TIME];
	char *before = given ? must(strdup(given)) : NULL;
	bool is_about_rules = strstr(row->name, "rules");

	if (assign(cfg, row, value, &c->complaint) || live_refresh(cfg, &c->complaint) ||
	    (is_about_rules && steer_load_rules(c->steering, &c->complaint)) ||
	    steer_rehearse(c->steering, &c->complaint)) {
		assign(cfg, row, before, c->session->err);
		live_withdraw(cfg, SOURCE_RULE);
		live_refresh(cfg, c->session->err);
		/* If it has gone bad meanwhile, the next measurement says so. */
		steer_load_rules(c->steering, &(struct error){ 0 });
	}
	free(before);
	return c->session->err->status;
}

static int run(struct console *c)
{
	struct config *cfg = c->session->cfg;

	TRY(steer_lead(c->steering));
	/* What a rule said held for one size only. */
	live_withdraw(cfg, SOURCE_RULE);
	return live_refresh(cfg, c->session->err);
}

static char *next_word(char **rest)
{
	char *word = *rest + strspn(*rest, " \t");

	*rest = word + strcspn(word, " \t=");
	if (**rest)
		*(*rest)++ = '\0';
	*rest += strspn(*rest, " \t=");
	return word;
}

static int obey(struct console *c, char *rest, bool *quit)
{
	const char *command = next_word(&rest), *name = next_word(&rest);

	*quit = text_among(command, "quit|exit") && !*name;
	if (*quit)
		return 0;
	if (text_among(command, "list") && !*name)
		return list(c);
	if (text_among(command, "run") && !*name)
		return run(c);
	if (text_among(command, "get") && *name && !*rest)
		return get(c, name);
	if (text_among(command, "unset") && *name && !*rest)
		return set(c, name, NULL);
	if (text_among(command, "set") && *rest)
		return set(c, name, rest);
	error_set(&c->complaint, STATUS_FAILED,
		  "the commands are list, get NAME, set NAME VALUE, unset NAME, run and quit");
	return 0;
}

static int converse(struct console *c)
{
	for (bool quit = false; !quit;) {
		char *line = NULL;

		TRY(read_line(c, &line));
		if (!line)
			return 0;
		line = line_without_comment(line + (strncmp(line, "\xef\xbb\xbf", 3) ? 0 : 3));
		if (!*line || *line == '#')
			continue;
		c->complaint = (struct error){ 0 };
		TRY(obey(c, line, &quit));
		TRY(reply(c, json_pack("{s:s,s:o}", "type", "reply", "error",
				       text_json(c->complaint.status ? c->complaint.text : NULL))));
	}
	return 0;
}

int console_run(struct steering *st)
{
	struct console *c = must(calloc(1, sizeof(*c)));

	c->steering = st;
	c->session = st->session;

	int status = converse(c);

	free(c);
	return status;
}
