#include "harness/steer.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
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

int steer_load_rules(struct steering *st, struct error *err)
{
	const struct config *cfg = st->session->cfg;

	return cfg->use_rules == SWITCH_ON ? rules_load(&st->rules, cfg, err) : 0;
}

static struct occasion occasion_of(const struct session *s, uint64_t size)
{
	return (struct occasion){ s->info->fabric_attr->prov_name,
				  s->cfg->provider[0] ? s->cfg->provider : s->peer.provider, size };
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

	TRY(steer_load_rules(st, s->err));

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

/* Plans for the variables in force, and sees that any `sizes` fit in memory. */
static int try_plan(struct session *s, const struct size_list *sizes, struct error *err)
{
	struct error *usual = s->err;

	s->err = err;

	int status = plan_work(s);

	/* The present buffers go first, on both sides, and the peer's new ones are much like these.
	 */
	if (!status && sizes)
		status = plan_check_memory(s, sizes, plan_bytes(s, sizes),
					   add_u64(memory_available(), s->bytes_held));
	s->err = usual;
	return status;
}

static int plan_without_rules(struct session *s, const struct size_list *sizes, struct error *err)
{
	live_withdraw(s->cfg, SOURCE_RULE);
	TRY(live_refresh(s->cfg, err));
	return try_plan(s, sizes, err);
}

static int rehearse_rules(struct steering *st, uint64_t size, struct error *err)
{
	struct session *s = st->session;
	struct occasion occasion = occasion_of(s, size);
	json_t *settings = rules_match(&st->rules, s->cfg, &occasion);
	struct error problem = { 0 };
	char lines[64] = "";

	if (json_object_size(settings) && !rules_apply(s->cfg, settings, &problem))
		try_plan(s, &(struct size_list){ .count = 1, .bytes = { size } }, &problem);
	json_decref(settings);
	if (!problem.status)
		return 0;
	for (size_t i = 0; i < st->rules.count; i++)
		if (rule_applies(&st->rules.items[i], s->cfg, &occasion))
			snprintf(lines + strlen(lines), sizeof(lines) - strlen(lines), ", line %u",
				 st->rules.items[i].line);
	return fail(err, problem.status, "%.200s%s, at size %" PRIu64 ": %.400s", st->rules.path,
		    lines, size, problem.text);
}

int steer_rehearse(struct steering *st, struct error *err)
{
	struct session *s = st->session;

	TRY(plan_without_rules(s, &s->sizes, err));
	for (uint64_t i = 0; st->rules.count && i < s->sizes.count; i++) {
		TRY(rehearse_rules(st, s->sizes.bytes[i], err));
		channel_note_progress(&s->channel);
	}
	return plan_without_rules(s, NULL, err);
}

static int merge_rules(struct session *s, json_t *ours, json_t *theirs)
{
	const char *name;
	json_t *value;

	json_object_foreach (theirs, name, value) {
		const struct option_row *row = option_named(s->cfg, name);
		const char *own = json_string_value(json_object_get(ours, name));
		const char *other = json_string_value(value);

		if (!other || !row)
			return channel_malformed(&s->channel, "rules");
		if (own && !option_given(row) && !option_agrees(row, s->cfg, own, other))
			return fail(s->err, STATUS_FAILED,
				    "the peers disagree: the rules set %.40s to '%.40s' on the "
				    "server and "
				    "'%.40s' on the client",
				    name, s->is_client ? other : own, s->is_client ? own : other);
	}
	json_object_update(ours, theirs);
	return 0;
}

/* An option of one side alone, such as -D, can rule a setting out; then the other drops it too. */
static int keep_common_rules(struct session *s, json_t *ours, json_t *theirs)
{
	const char *name;
	json_t *value;
	void *next;

	(void)s;
	json_object_foreach_safe(ours, next, name, value) if (!json_object_get(theirs, name))
		json_object_del(ours, name);
	return 0;
}

/* Gives up the reference to `ours`. */
static int trade_rules(struct session *s, json_t *ours,
		       int (*combine)(struct session *s, json_t *ours, json_t *theirs))
{
	json_t *reply;
	int status =
		channel_exchange(&s->channel, "rules", json_pack("{s:O}", "set", ours), &reply);

	if (!status)
		status = combine(s, ours, json_object_get(reply, "set"));
	if (!status)
		status = rules_apply(s->cfg, ours, s->err);
	json_decref(reply);
	json_decref(ours);
	return status;
}

static int apply_rules(struct steering *st, uint64_t size)
{
	struct session *s = st->session;
	struct occasion occasion = occasion_of(s, size);

	TRY(steer_load_rules(st, s->err));
	TRY(rehearse_rules(st, size, s->err));
	live_withdraw(s->cfg, SOURCE_RULE);
	TRY(trade_rules(s, rules_match(&st->rules, s->cfg, &occasion), merge_rules));
	return trade_rules(s, live_offer(s->cfg, SOURCE_RULE), keep_common_rules);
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

static int go_to_point(struct steering *st, uint64_t point, bool rehearses)
{
	struct session *s = st->session;
	struct error problem = { 0 };

	live_withdraw(s->cfg, SOURCE_RULE);
	TRY(grid_apply(&st->grid, s->cfg, point, s->err));
	if (rehearses ? steer_rehearse(st, &problem) : try_plan(s, NULL, &problem))
		return grid_fail(&st->grid, point, &problem, s->err);
	return 0;
}

int steer_lead(struct steering *st)
{
	struct session *s = st->session;
	uint64_t sizes = 0;

	TRY(steer_load_rules(st, s->err));
	/* A point that cannot be measured is refused before any is. */
	for (uint64_t point = 0; point < st->grid.points; point++) {
		TRY(go_to_point(st, point, true));
		sizes = max_u64(sizes, s->sizes.count);
		channel_note_progress(&s->channel);
	}
	for (uint64_t index = 0; index < sizes; index++) {
		for (uint64_t point = 0; point < st->grid.points; point++) {
			TRY(go_to_point(st, point, false));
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

static void note_idle_rules(const struct steering *st)
{
	struct occasion occasion = occasion_of(st->session, 0);

	for (size_t i = 0; i < st->rules.count; i++)
		if (rule_names_provider(&st->rules.items[i], &occasion))
			return;
	if (st->rules.count)
		say("%s has no rule for provider %s", st->rules.path, occasion.provider);
}

int steer_run(struct steering *st)
{
	struct session *s = st->session;

	if (!s->scope.is_varied) {
		for (uint64_t i = 0; i < s->sizes.count; i++)
			TRY(sweep_size(st->bench, s, st->report, i));
		return 0;
	}
	note_idle_rules(st);
	if (!st->leads) {
		TRY(steer_rehearse(st, s->err));
		return follow(st);
	}
	TRY(s->cfg->interactive ? console_run(st) : steer_lead(st));
	return channel_send(&s->channel, "next", json_pack("{s:i}", "index", -1));
}

void steer_free(struct steering *st)
{
	grid_free(&st->grid);
	rules_free(&st->rules);
}
