#include "harness/steer.h"

#include <string.h>

#include "config/live.h"
#include "harness/sweep.h"
#include "memory/budget.h"
#include "session/plan.h"

/* Queues are opened once. This much room costs little, and -W asks for more. */
#define WINDOW_ROOM 1024

int steer_check(struct steering *st, struct config *cfg, struct error *err)
{
	TRY(grid_parse(&st->grid, cfg, err));
	return rules_load(&st->rules, cfg, err);
}

static unsigned ops_of_program(struct config *cfg)
{
	const struct option_row *row = option_named(cfg, "op");
	unsigned ops = 0;

	for (uint64_t op = 0; op < OP_COUNT; op++)
		if (!option_try(row, cfg, row->words[op], &(struct error){ 0 }))
			ops |= op_bit(op);
	return ops;
}

int steer_prepare(struct steering *st)
{
	struct session *s = st->session;
	struct config *cfg = s->cfg;
	struct scope *scope = &s->scope;
	uint64_t ours[] = { cfg->interactive, cfg->rules[0] != '\0', st->rules.widest },
		 theirs[LENGTH(ours)];

	TRY(channel_trade_numbers(&s->channel, "steering", ours, theirs, LENGTH(ours)));
	if (ours[0] && theirs[0])
		return fail(s->err, STATUS_FAILED,
			    "both sides were given --interactive; one leads");
	if (theirs[0] && cfg->sweep[0])
		return channel_malformed(&s->channel, "steering");
	st->leads = ours[0] || (!theirs[0] && s->is_client);
	grid_free(&st->grid);
	TRY(grid_parse(&st->grid, cfg, s->err));
	/* Backwards, which leaves the first point in force. */
	for (uint64_t point = st->grid.points; point-- > 0;) {
		TRY(grid_apply(&st->grid, cfg, point, s->err));
		scope->ops |= op_bit(cfg->op);
		scope->widest = max_u64(scope->widest, cfg->window);
	}
	if (ours[0] || theirs[0])
		scope->optional_ops = ops_of_program(cfg);

	bool is_open_ended = ours[0] || theirs[0] || ours[1] || theirs[1];

	if (is_open_ended && (cfg->program->options & OPTS_WINDOW))
		scope->widest = max_u64(max_u64(scope->widest, WINDOW_ROOM),
					min_u64(max_u64(ours[2], theirs[2]), WINDOW_MAX));
	scope->is_varied = is_open_ended || cfg->sweep[0];
	return 0;
}

int steer_rehearse(struct steering *st, struct error *err)
{
	struct session *s = st->session;
	struct error *usual = s->err;

	live_withdraw(s->cfg, SOURCE_RULE);
	TRY(live_refresh(s->cfg, err));
	s->err = err;

	int status = plan_work(s);

	/* The present buffers go first, on both sides, and the peer's new ones are much like these.
	 */
	if (!status)
		status = plan_check_memory(s, &s->sizes, plan_bytes(s, &s->sizes),
					   add_u64(memory_available(), s->bytes_held));
	s->err = usual;
	return status;
}

static int merge_rules(struct session *s, json_t *ours, json_t *theirs)
{
	const char *name;
	json_t *value;

	json_object_foreach (theirs, name, value) {
		const char *own = json_string_value(json_object_get(ours, name));
		const char *other = json_string_value(value);

		if (!other)
			return channel_malformed(&s->channel, "rules");
		if (own && strcasecmp(own, other) != 0)
			return fail(s->err, STATUS_FAILED,
				    "the peers disagree: the rules set %.40s to '%.40s' on the "
				    "server and "
				    "'%.40s' on the client",
				    name, s->is_client ? other : own, s->is_client ? own : other);
	}
	json_object_update(ours, theirs);
	return 0;
}

static int apply_rules(struct steering *st, uint64_t size)
{
	struct session *s = st->session;
	json_t *reply;

	TRY(rules_load(&st->rules, s->cfg, s->err));

	json_t *settings = rules_match(&st->rules, s->cfg, s->info->fabric_attr->prov_name, size);
	int status =
		channel_exchange(&s->channel, "rules", json_pack("{s:O}", "set", settings), &reply);

	if (!status)
		status = merge_rules(s, settings, json_object_get(reply, "set"));
	if (!status)
		status = rules_apply(s->cfg, settings, s->err);
	json_decref(reply);
	json_decref(settings);
	return status;
}

/* With the run-time values in force and planned for. */
static int measure(struct steering *st, uint64_t index)
{
	struct session *s = st->session;

	TRY(apply_rules(st, s->sizes.bytes[index]));
	TRY(plan_work(s));
	TRY(session_retune(s, s->sizes.bytes[index]));
	return sweep_size(st->bench, s, st->report, index);
}

static int go_to_point(struct steering *st, uint64_t point)
{
	struct session *s = st->session;
	struct error problem = { 0 };

	live_withdraw(s->cfg, SOURCE_RULE);
	TRY(grid_apply(&st->grid, s->cfg, point, s->err));
	return steer_rehearse(st, &problem) ? grid_fail(&st->grid, point, &problem, s->err) : 0;
}

int steer_lead(struct steering *st)
{
	struct session *s = st->session;
	uint64_t sizes = 0;

	/* A point that cannot be measured is refused before any is. */
	for (uint64_t point = 0; point < st->grid.points; point++) {
		TRY(go_to_point(st, point));
		sizes = max_u64(sizes, s->sizes.count);
		channel_note_progress(&s->channel);
	}
	for (uint64_t index = 0; index < sizes; index++) {
		for (uint64_t point = 0; point < st->grid.points; point++) {
			TRY(go_to_point(st, point));
			if (index >= s->sizes.count)
				continue;
			TRY(channel_send(&s->channel, "next",
					 json_pack("{s:I,s:o}", "index", (json_int_t)index, "set",
						   live_offer(s->cfg, SOURCE_RUN_TIME))));
			TRY(measure(st, index));
		}
	}
	return 0;
}

/* `*index` is negative once the leader is done. */
static int take_next(struct session *s, json_t *next, json_int_t *index)
{
	json_t *settings = NULL;

	if (json_unpack(next, "{s:I,s?o}", "index", index, "set", &settings))
		return channel_malformed(&s->channel, "next");
	if (*index < 0)
		return 0;
	live_withdraw(s->cfg, SOURCE_RULE);
	TRY(live_accept(s->cfg, settings, SOURCE_RUN_TIME, s->err));
	TRY(live_refresh(s->cfg, s->err));
	TRY(plan_work(s));
	return (uint64_t)*index < s->sizes.count ? 0 : channel_malformed(&s->channel, "next");
}

static int follow(struct steering *st)
{
	for (;;) {
		json_int_t index = -1;
		json_t *next;

		TRY(channel_receive(&st->session->channel, "next", &next));

		int status = take_next(st->session, next, &index);

		json_decref(next);
		if (status || index < 0)
			return status;
		TRY(measure(st, (uint64_t)index));
	}
}

int steer_run(struct steering *st)
{
	struct session *s = st->session;

	if (!s->scope.is_varied) {
		for (uint64_t i = 0; i < s->sizes.count; i++)
			TRY(sweep_size(st->bench, s, st->report, i));
		return 0;
	}
	if (!st->leads)
		return follow(st);
	TRY(s->cfg->interactive ? console_run(st) : steer_lead(st));
	return channel_send(&s->channel, "next", json_pack("{s:i}", "index", -1));
}

void steer_free(struct steering *st)
{
	grid_free(&st->grid);
	rules_free(&st->rules);
}
