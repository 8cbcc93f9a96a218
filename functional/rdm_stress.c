#include <errno.h>
#include <inttypes.h>

#include "base/lines.h"
#include "base/pattern.h"
#include "base/text.h"
#include "memory/budget.h"
#include "stress/rounds.h"

/* The referee keeps the name of each endpoint's file. */
#define CLIENTS_MAX (FILES_MAX / HANDS_MAX)
#define MIX_SIZE_MAX (16 * MIB)

/* Growth must show over every stretch of GROWTH_SPAN laps, so a pool that grows once is no leak. */
#define GROWTH_LAPS 10
#define GROWTH_SPAN 2
#define HEAP_SLACK (16 * KIB)

enum {
	SCRIPT,
	SEED,
	CLIENTS,
	THREADS,
	REQUESTS
};

static const char built_in_script[] = "[{\"op\": \"tag_req\", \"size\": 3000, \"count\": 3},"
				      " {\"op\": \"tag_resp\", \"count\": 3},"
				      " {\"op\": \"goodbye\"}, {\"op\": \"hello\"},"
				      " {\"op\": \"msg_inject_req\", \"size\": 16},"
				      " {\"op\": \"sleep\", \"ms\": 1}, {\"op\": \"msg_resp\"}]";

static struct rounds *start(struct trial *t, uint64_t threads)
{
	return rounds_open(t, t->cfg->own[SEED].number, (unsigned)threads);
}

/* Where both sides have it. Without, there are still messages to mix. */
static bool add_rma(struct trial *t)
{
	struct needs needs = t->needs, more = t->needs;
	struct fi_info *info = must(fi_dupinfo(t->info));

	more.caps |= FI_RMA;

	bool ours = provider_upgrade(&needs, &more, &info);

	if (!trial_trade(t, ours) || !ours)
		return false;
	t->needs = needs;
	t->info = info;
	return true;
}

static void killed(struct trial *t)
{
	struct rounds *r = start(t, 1);

	if (!r)
		return;
	for (uint64_t i = 0; i < t->cfg->iterations; i++) {
		round_of_death_before(r, 1U << t->variant);
		round_of_death_during(r, 1U << t->variant);
		round_of_witness(r);
	}
	rounds_close(r, false);
}

static void close_after_death(struct trial *t)
{
	struct rounds *r = start(t, 1);

	if (!r)
		return;
	round_of_death_during(r, 1U << SERVICE_TAG);
	rounds_close(r, true);
}

static void closed(struct trial *t)
{
	struct rounds *r = start(t, 1);

	if (!r)
		return;
	for (uint64_t i = 0; i < t->cfg->iterations; i++)
		round_of_close_before(r, 1U << SERVICE_SEND);
	round_of_witness(r);
	rounds_close(r, false);
}

/* Each client's buffers, and the server's for it, which may be on this host too. */
static int check_memory(const struct config *cfg, uint64_t bytes_each, struct error *err)
{
	uint64_t needed = 2 * bytes_each * cfg->own[CLIENTS].number, available = memory_available();

	if (needed > available)
		return fail(err, ENOMEM,
			    "the clients may need %" PRIu64 " MiB at once, and %" PRIu64
			    " MiB are available; lower -C or the sizes",
			    needed / MIB, available / MIB);
	return 0;
}

static void round_of_mix(struct rounds *r, bool is_rude, uint64_t *drawn)
{
	static const enum action endings[] = { ACTION_EXIT, ACTION_GOODBYE, ACTION_CLOSE };
	const union own_value *own = r->foreman.trial->cfg->own;
	struct mix mix = r->mix;

	mix.requests = own[REQUESTS].number;
	round_begin(r, "a random mix");
	for (uint64_t client = 0; client < own[CLIENTS].number; client++) {
		struct script scripts[HANDS_MAX];

		mix.ending = is_rude ? endings[client % LENGTH(endings)] : ACTION_GOODBYE;
		for (unsigned i = 0; i < r->threads; i++)
			scripts[i] = mix_random(&mix, pattern_key(own[SEED].number, (*drawn)++));
		round_add(r, scripts, r->threads);
	}
	round_end(r);
}

static void mixed(struct trial *t)
{
	enum service end = add_rma(t) ? SERVICE_HELLO : SERVICE_READ;
	struct rounds *r = start(t, t->cfg->own[THREADS].number);
	bool is_rude = t->variant;
	uint64_t drawn = 0;

	if (!r)
		return;
	trial_try(t, check_memory(t->cfg, r->mix.largest * MIX_WINDOW * r->threads, &t->err));
	for (uint64_t i = 0; i < t->cfg->iterations; i++) {
		round_of_mix(r, is_rude, &drawn);
		if (!is_rude)
			continue;
		/*
		 * What the mix has under way at a death depends on timing. This death does not, so
		 * a provider that cannot bear one fails in every run and not in some.
		 */
		round_of_death_before(r, (1U << end) - 1);
		round_of_witness(r);
	}
	rounds_close(r, !is_rude);
}

static void check_script(struct trial *t, const struct script *script, bool has_rma)
{
	uint64_t limit = t->info->ep_attr->max_msg_size - provider_prefix(t->info, FI_SEND);

	for (size_t i = 0; i < script->count; i++) {
		if (service_is_rma(script->entries[i].service) && !has_rma)
			trial_skip(t, "entry %zu needs FI_RMA, which the provider does not offer",
				   i + 1);
		if (script->entries[i].size > limit)
			trial_skip(t, "the size of entry %zu is above the provider's max_msg_size",
				   i + 1);
	}
	trial_try(t, check_memory(t->cfg, script->peak_bytes, &t->err));
}

static void scripted(struct trial *t)
{
	const struct script *script = t->context;
	bool has_rma = add_rma(t);

	if (t->is_client)
		check_script(t, script, has_rma);

	struct rounds *r = start(t, t->cfg->own[THREADS].number);

	if (!r)
		return;
	for (uint64_t i = 0; i < t->cfg->iterations; i++) {
		round_begin(r, "the script");
		for (uint64_t client = 0; client < t->cfg->own[CLIENTS].number; client++) {
			struct script copy = { 0 };

			for (size_t k = 0; k < script->count; k++)
				script_add(&copy, script->entries[k]);
			round_add(r, &copy, 1);
		}
		round_end(r);
		round_of_witness(r);
	}
	rounds_close(r, false);
}

static void growth(struct trial *t)
{
	static const char *const names[] = { "open files", "shared mappings", "bytes of heap" };
	struct rounds *r = start(t, 1);
	uint64_t use[GROWTH_LAPS][USE_COUNT];
	unsigned growing = (1U << USE_COUNT) - 1;

	if (!r)
		return;
	for (size_t lap = 0; lap < GROWTH_LAPS && growing; lap++) {
		if (t->variant)
			round_of_death_during(r, 1U << SERVICE_TAG);
		round_of_witness(r);
		rounds_audit(r, use[lap]);
		for (size_t i = 0; i < USE_COUNT && lap >= GROWTH_SPAN; i++)
			if (use[lap][i] <= use[lap - GROWTH_SPAN][i] + (i == USE_HEAP) * HEAP_SLACK)
				growing &= ~(1U << i);
	}
	for (size_t i = 0; i < USE_COUNT; i++)
		if (growing & 1U << i)
			trial_fail(
				t,
				"%s: the server's %s: expected them to level off, found a steady "
				"rise from %" PRIu64 " to %" PRIu64,
				foreman_place(&r->foreman).text, names[i], use[0][i],
				use[GROWTH_LAPS - 1][i]);
	rounds_close(r, false);
}

/* Requests may come before their receives, and more of them than a queue holds. */
static void manage_resources(struct fi_info *hints, const struct config *cfg)
{
	(void)cfg;
	hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
}

#define NEEDS(more) more, .feature = "FI_RM_ENABLED", .refine = manage_resources
#define SURVIVES "the server goes on serving after a client is killed "

static const struct test_case cases[] = {
	{ "polite", mixed, "fi_endpoint(3)",
	  "clients that come and go at once each get their own data, whole", NEEDS(0) },
	{ "killed-msg", killed, "fi_domain(3)", SURVIVES "with a message on its way to it",
	  NEEDS(0), .variant = SERVICE_MSG },
	{ "killed-tag", killed, "fi_domain(3)", SURVIVES "with a tagged message on its way to it",
	  NEEDS(0), .variant = SERVICE_TAG },
	{ "killed-send", killed, "fi_domain(3)", SURVIVES "while it sends", NEEDS(0),
	  .variant = SERVICE_SEND },
	{ "killed-read", killed, "fi_domain(3)", SURVIVES "while its memory is read", NEEDS(FI_RMA),
	  .variant = SERVICE_READ },
	{ "killed-write", killed, "fi_domain(3)", SURVIVES "while its memory is written",
	  NEEDS(FI_RMA), .variant = SERVICE_WRITE },
	{ "killed-close", close_after_death, "fi_endpoint(3)",
	  "closing an endpoint ends its transfers to a killed client, so its domain closes too",
	  NEEDS(0) },
	{ "closed-send", closed, "fi_endpoint(3)",
	  "fi_close discards a send, so what the buffer holds afterwards is never received",
	  NEEDS(0) },
	{ "random", mixed, "fi_endpoint(3)",
	  "clients that close or are killed with transfers under way do no harm to others",
	  NEEDS(0), .variant = true },
	{ "growth", growth, "fi_av(3)",
	  "the server keeps no files or memory for clients whose addresses it has removed",
	  NEEDS(0) },
	{ "growth-killed", growth, "fi_domain(3)",
	  "a transmit to a killed client ends, if only in an error, and leaves nothing behind",
	  NEEDS(0), .variant = true },
	{ "script", scripted, "fi_endpoint(3)",
	  "the server goes on serving after clients have played a script", NEEDS(0),
	  .order = FI_ORDER_SAS },
};

static int load_script(struct config *cfg, struct script *script, struct error *err)
{
	const char *path = cfg->own[SCRIPT].text;
	struct error why = { 0 };
	struct lines lines;

	if (!lines_open(&lines, "-u", path, err) && script_read(script, lines.rest, &why))
		error_set(err, why.status, "-u '%s': %s", path, why.text);
	lines_close(&lines);
	return err->status;
}

static int prepare(struct config *cfg, void *script, struct error *err)
{
	if (sizes_largest(&cfg->sizes) > MIX_SIZE_MAX)
		return fail(err, STATUS_FAILED, "-S: at most 16m; a script may have larger sizes");
	if (!cfg->own[SCRIPT].text[0])
		return script_read(script, built_in_script, err);
	if (!config_is_client(cfg) && !cfg->list)
		return fail(err, STATUS_FAILED,
			    "-u is for the client, which alone plays the script");
	TRY(load_script(cfg, script, err));
	if (cfg->cases[0] && !text_matches("script", cfg->cases, ','))
		return fail(err, STATUS_FAILED, "--case leaves out 'script', which plays -u");
	/* This is all that the server learns of it. */
	return option_give(option_named(cfg, "case"), cfg, "script", SOURCE_COMMAND_LINE, err);
}

/* clang-format off */
static const struct test test = {
	.name = "fi_rdm_stress",
	.summary = "A server whose clients come, go and die mid-transfer",
	.description = "Clients are processes that play a script or a seeded random mix. After "
		       "those that misbehave, a well-behaved one must still be served. See "
		       "fabmark-stress(7).",
	.options = OPTS_PAIR,
	.caps = FI_MSG | FI_TAGGED,
	SETTINGS({ "endpoint", "rdm" },
		 { "size", "300000", "the largest transfer, but for those of a script" },
		 { "iterations", "1", "times that each case's clients come" },
		 { "delivery-complete" }, { "withhold-mr-mode" }),
	OWN_OPTIONS({ "script", "u", TYPE_TEXT, SCOPE_SIDE, OWN(SCRIPT),
		      "on the client: play this JSON script, and run no other case",
		      .argument = "FILE" },
		    { "seed", "", TYPE_COUNT, SCOPE_BOTH, OWN(SEED),
		      "decides what each thread of a random mix does",
		      .fallback = "1", .max = INT64_MAX },
		    { "connections", "C", TYPE_COUNT, SCOPE_BOTH, OWN(CLIENTS),
		      "client processes at once, in a mix or a script",
		      .fallback = "3", .min = 1, .max = CLIENTS_MAX },
		    { "threads", "n", TYPE_COUNT, SCOPE_BOTH, OWN(THREADS),
		      "threads of the server and of a mix's clients, each with its own endpoint",
		      .fallback = "2", .min = 1, .max = HANDS_MAX },
		    { "requests", "", TYPE_COUNT, SCOPE_BOTH, OWN(REQUESTS),
		      "most requests of each thread in a random mix",
		      .fallback = "40", .min = 1, .max = 100000 }),
	CASES(cases),
	.prepare = prepare,
};
/* clang-format on */

int main(int argc, char **argv)
{
	struct script script = { 0 };
	struct test with_script = test;

	with_script.context = &script;

	int status = test_main(&with_script, argc, argv);

	script_free(&script);
	return status;
}
