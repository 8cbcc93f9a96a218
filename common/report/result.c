#include "report/result.h"

#include <math.h>
#include <stdlib.h>

#include "base/arith.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/version.h"
#include "config/live.h"
#include "config/share.h"
#include "session/host.h"

#define RESULTS_FORMAT 1

/* Waiting for a core for this share of the time moves a figure by about its own interval. */
#define PREEMPTED_SHARE 0.02

/* Steps between core distances are 2 to 4 times; the probe's own noise is far below that. */
#define DISTANCE_STEP 1.5

const struct percentile percentiles[PERCENTILE_COUNT] = {
	{ "min_usec", "min", 0 },      { "p50_usec", "p50", 500 },  { "p99_usec", "p99", 990 },
	{ "p999_usec", "p99.9", 999 }, { "max_usec", "max", 1000 },
};

const unsigned quantile_permilles[QUANTILE_COUNT] = { 0,   10,  50,  100, 250, 500, 750, 900,
						      950, 980, 990, 995, 998, 999, 1000 };

const char *direction_name(const struct session *s)
{
	if (s->style == STYLE_PINGPONG)
		return "pingpong";
	return s->cfg->alternate ? "alternate" : config_word(s->cfg, &s->cfg->direction);
}

struct label memory_name(const struct session *s, enum side side)
{
	static const char *const methods[METHOD_COUNT] = { "host", "direct", "dmabuf", "staged" };
	const struct side_memory *memory = &s->memory[side];
	struct label name = { "host" };

	if (memory->method != METHOD_HOST)
		snprintf(name.text, sizeof(name.text), "%s-%s",
			 config_words(s->cfg, &s->cfg->device)[memory->device_kind],
			 methods[memory->method]);
	return name;
}

static void put(json_t *record, const char *key, json_t *value)
{
	json_object_set_new(record, key, value);
}

static void put_count(json_t *record, const char *key, uint64_t value)
{
	put(record, key, json_integer((json_int_t)value));
}

static void put_real(json_t *record, const char *key, double value)
{
	put(record, key, isfinite(value) ? json_real(value) : json_null());
}

static void put_text(json_t *record, const char *key, const char *value)
{
	put(record, key, text_json(value));
}

static bool was_preempted(const struct usage *usage)
{
	return (double)usage->queued_ns > PREEMPTED_SHARE * (double)usage->wall_ns;
}

static json_t *flags_of(const struct result *result, const struct session *s)
{
	bool checks = s->cfg->verify || s->proof == PROOF_PATTERN;
	bool checks_apart = s->style == STYLE_SINGLE || s->style == STYLE_REGISTRATION;
	const struct {
		const char *name;
		bool raised;
	} flags[] = {
		{ "includes-checking", checks && !checks_apart },
		{ "lossy", result->lost },
		{ "window-cut", result->window < s->cfg->window && s->style == STYLE_STREAM },
		{ "shared-core", result->shared_core },
		{ "preempted", was_preempted(&result->usage[SIDE_CLIENT]) ||
				       was_preempted(&result->usage[SIDE_SERVER]) },
		{ "core-distance-changed",
		  result->farthest_ns > DISTANCE_STEP * result->nearest_ns },
		{ "unsteady", result->unsteady },
	};
	json_t *list = json_array();

	for (size_t i = 0; i < LENGTH(flags); i++)
		if (flags[i].raised)
			json_array_append_new(list, json_string(flags[i].name));
	return list;
}

static int by_value(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

static void put_passes(json_t *record, const struct result *result)
{
	json_t *list = json_array();
	double distances[PASSES_LISTED];
	size_t known = 0;

	for (uint64_t i = 0; i < min_u64(result->measured.passes, PASSES_LISTED); i++) {
		const struct pass_entry *pass = &result->passes[i];
		json_t *entry = json_object();

		put_count(entry, "iterations", pass->iterations);
		put_real(entry, "seconds", seconds_of(pass->ns));
		put_real(entry, "core_distance_ns", pass->core_distance_ns);
		json_array_append_new(list, entry);
		if (!isnan(pass->core_distance_ns))
			distances[known++] = pass->core_distance_ns;
	}
	qsort(distances, known, sizeof(*distances), by_value);
	put_real(record, "core_distance_ns", known ? distances[known / 2] : NAN);
	put(record, "passes", list);
}

static void put_figures(json_t *record, const struct result *result, const struct config *cfg)
{
	double transfers =
		(double)result->measured.iterations * (double)result->transfers_per_iteration;
	double usec = (double)result->measured.ns / 1e3;
	double mb_per_s = transfers * (double)result->size / usec;

	put_count(record, "iterations", result->measured.iterations);
	put_count(record, "transfers_per_iteration", result->transfers_per_iteration);
	put_real(record, "seconds", seconds_of(result->measured.ns));
	put_count(record, "samples", result->measured.passes);
	put_real(record, "mb_per_s", mb_per_s);
	put_real(record, "total_mb_per_s",
		 mb_per_s * (cfg->alternate ? (double)cfg->threads /
						      (double)result->transfers_per_iteration
			     : cfg->direction == DIRECTION_BI ? 2
							      : 1));
	put_real(record, "usec_per_xfer", usec / transfers);
	put_real(record, "mxfers_per_s", transfers / usec);
	put_real(record, "ci95_pct", series_ci95_pct(&result->measured));
	put_count(record, "warmup_iterations", result->warmup.iterations);
	put_real(record, "warmup_seconds", seconds_of(result->warmup.ns));
}

static double usec_at(const struct result *result, const struct session *s, unsigned permille)
{
	for (size_t i = 0; s->style != STYLE_STREAM && i < QUANTILE_COUNT; i++)
		if (quantile_permilles[i] == permille)
			return (double)result->quantile_ns[i] / 1e3 /
			       (s->style == STYLE_PINGPONG ? 2 : 1);
	return NAN;
}

static void put_latencies(json_t *record, const struct result *result, const struct session *s)
{
	double iterations = (double)result->measured.iterations;
	json_t *distribution = s->style == STYLE_STREAM ? json_null() : json_array();

	for (size_t i = 0; i < PERCENTILE_COUNT; i++)
		put_real(record, percentiles[i].key, usec_at(result, s, percentiles[i].permille));
	for (size_t i = 0; json_is_array(distribution) && i < QUANTILE_COUNT; i++)
		json_array_append_new(distribution,
				      json_pack("[f,f]", quantile_permilles[i] / 10.0,
						usec_at(result, s, quantile_permilles[i])));
	put(record, "distribution", distribution);
	put_count(record, "clock_cost_ns", result->clock_cost_ns);
	if (s->style == STYLE_REGISTRATION) {
		put_real(record, "register_usec",
			 ((double)result->measured.ns - (double)result->release_ns) / 1e3 /
				 iterations);
		put_real(record, "release_usec", (double)result->release_ns / 1e3 / iterations);
	}
	if (s->style == STYLE_BATCH)
		put(record, "blocks_per_operation",
		    result->blocks_per_operation
			    ? json_integer((json_int_t)result->blocks_per_operation)
			    : json_null());
	if (s->cfg->endpoint == ENDPOINT_DGRAM)
		put_count(record, "lost", result->lost);
}

static double cpu_pct(const struct usage *usage)
{
	return 100 * (double)usage->cpu_ns / (double)usage->wall_ns;
}

/* Checking and staging can cut the window short, and staging can add slots. */
static json_t *settings_of(const struct result *result, const struct config *cfg)
{
	json_t *settings = live_settings(cfg);
	json_t *used = json_pack("{s:I,s:I}", "window", (json_int_t)result->window, "slots",
				 (json_int_t)result->slots);

	json_object_update_existing(settings, used);
	json_decref(used);
	return settings;
}

json_t *result_record(const struct result *result, const struct session *s)
{
	const struct config *cfg = s->cfg;
	json_t *record = json_pack("{s:s}", "type", "result");

	put_text(record, "provider", s->info->fabric_attr->prov_name);
	put_text(record, "op", config_word(cfg, &cfg->op));
	put_text(record, "direction", direction_name(s));
	put_count(record, "size", result->size);
	put_count(record, "window", result->window);
	put_count(record, "slots", result->slots);
	put_count(record, "threads", cfg->threads);
	put_figures(record, result, cfg);
	/* Where the window decides whether there are any, all results still have the same fields.
	 */
	if ((s->scope.is_varied ? s->base_style : s->style) != STYLE_STREAM)
		put_latencies(record, result, s);
	put(record, "verified", json_boolean(cfg->verify));
	put_text(record, "delivery_proof", proof_name(s->proof));
	put_text(record, "call", result->call);
	put_text(record, "client_memory", memory_name(s, SIDE_CLIENT).text);
	put_text(record, "server_memory", memory_name(s, SIDE_SERVER).text);
	put_real(record, "client_cpu_pct", cpu_pct(&result->usage[SIDE_CLIENT]));
	put_real(record, "server_cpu_pct", cpu_pct(&result->usage[SIDE_SERVER]));
	put(record, "flags", flags_of(result, s));
	put_passes(record, result);
	put(record, "settings", settings_of(result, cfg));
	put(record, "varied", live_varied(cfg));
	return record;
}

json_t *run_record(const struct session *s, char **argv)
{
	json_t *record = json_pack("{s:s,s:i}", "type", "run", "format", RESULTS_FORMAT);
	json_t *command = json_array();
	time_t now = time(NULL);
	char started[32];

	for (; *argv; argv++)
		json_array_append_new(command, text_json(*argv));
	strftime(started, sizeof(started), "%FT%TZ", gmtime_r(&now, &(struct tm){ 0 }));
	put_text(record, "program", s->cfg->program->name);
	put_text(record, "version", FABMARK_VERSION);
	put(record, "command", command);
	put_text(record, "started", started);
	put_text(record, "role", s->is_client ? "client" : "server");
	put(record, "hosts",
	    json_pack("{s:O,s:O}", "client", s->hosts[SIDE_CLIENT], "server",
		      s->hosts[SIDE_SERVER]));
	put(record, "same_host", json_boolean(s->peer.same_host));
	put_text(record, "provider", s->info->fabric_attr->prov_name);
	put(record, "choice",
	    json_pack("{s:O,s:O?}", "providers", s->peer.providers, "paths", s->peer.paths));
	put(record, "variables", config_record(s->cfg));
	put(record, "environment", host_environment());
	return record;
}
