#include "harness/stream.h"

#include "harness/payload.h"
#include "harness/round.h"

static bool is_in_parts(const struct stream *st)
{
	return st->checked || st->link->any_staging;
}

/* Staging copies one half of the slots while the other half is on the wire. */
static bool overlaps(const struct stream *st)
{
	return !st->checked && st->link->overlaps_staging && st->link->slots.count > 1;
}

static uint64_t per_round(const struct stream *st)
{
	const struct link *link = st->link;

	if (st->checked)
		return link_checked_at_once(link);
	if (!overlaps(st))
		return link->slots.count;
	/* A batch visits each slot once, so smaller parts leave less of it to the first copy. */
	return link->slots.guarded ? div_up(link->slots.count, 8) : link->slots.count / 2;
}

/* Transfers that are timed one by one take their own copies with them. */
static int stage(const struct stream *st, const struct bank *bank, enum move move, struct span span)
{
	if (st->each || !bank_is_staged(bank))
		return 0;
	return bank_start(bank, &st->link->slots, move, span, st->link->ep.err);
}

static int await_staging(const struct stream *st, const struct bank *bank)
{
	return bank_is_staged(bank) ? bank_await(bank, st->link->ep.err) : 0;
}

static int run_part(struct stream *st, struct span part, uint64_t after, bool is_first)
{
	struct link *link = st->link;
	struct span next = { part.first + part.count, min_u64(after, per_round(st)) };

	if (st->checked) {
		TRY(payload_fill(link, part));
		TRY(payload_expect(link, part));
	}
	if (is_first || !overlaps(st))
		TRY(stage(st, &link->source, MOVE_STAGE_OUT, part));
	TRY(await_staging(st, &link->source));
	if (overlaps(st))
		TRY(stage(st, &link->source, MOVE_STAGE_OUT, next));

	TRY(round_open(st, part.count));
	TRY(round_finish(st));

	/* The previous part's slots are the next one's. */
	TRY(await_staging(st, &link->sink));
	TRY(stage(st, &link->sink, MOVE_STAGE_IN, part));
	if (!after || !overlaps(st))
		TRY(await_staging(st, &link->sink));
	return st->checked ? payload_check(link, part) : 0;
}

static struct stream stream_for(struct link *link, const struct pass *pass)
{
	return (struct stream){ .link = link,
				.iterations = pass->iterations,
				.checked = pass->checked || link->proof == PROOF_PATTERN };
}

uint64_t stream_window(struct link *link)
{
	struct stream st = stream_for(link, &(struct pass){ .checked = link->cfg->verify });

	return is_in_parts(&st) ? min_u64(link->cfg->window, per_round(&st)) : link->cfg->window;
}

/* Empty rounds at both ends bring the first and last filling, copy and check inside the clock. */
int stream_prepare(struct stream *st, struct link *link, const struct pass *pass)
{
	*st = stream_for(link, pass);
	return round_open(st, is_in_parts(st) ? 0 : st->iterations);
}

int stream_run(struct stream *st)
{
	TRY(round_finish(st));
	if (!is_in_parts(st))
		return 0;
	for (uint64_t left = st->iterations; left; left -= st->count) {
		struct span part = { st->link->transfer, min_u64(left, per_round(st)) };

		TRY(run_part(st, part, left - part.count, left == st->iterations));
	}
	TRY(round_open(st, 0));
	return round_finish(st);
}
