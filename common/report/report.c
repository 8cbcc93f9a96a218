#include "report/report.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/arith.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "report/formats.h"

#define QUIET_NS (NS_PER_S / 2)

void report_init(struct report *report, const struct config *cfg)
{
	*report = (struct report){ .cfg = cfg,
				   .lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP,
				   .on_terminal = isatty(STDERR_FILENO) };
}

int report_open_file(struct report *report, struct error *err)
{
	if (!report->cfg->output[0])
		return 0;
	report->file = fopen(report->cfg->output, "ae");
	return report->file ? 0 : fail_errno(err, errno, "--output '%s'", report->cfg->output);
}

static void erase_line(struct report *report)
{
	if (report->line_drawn)
		fputs("\r\033[K", stderr);
	report->line_drawn = false;
}

static void write_to(FILE *out, const char *name, enum format format, json_t *record,
		     uint64_t results_before, struct error *err)
{
	errno = 0;
	print_record(out, format, record, results_before);
	if (fflush(out) || ferror(out))
		error_set_errno(err, errno, "cannot write to %s", name);
}

/* Gives up the reference to `record`. */
static int publish(struct report *report, json_t *record, bool is_saved, struct error *err)
{
	pthread_mutex_lock(&report->lock);
	erase_line(report);
	report->last_row_ns = now_ns();
	report->activity.phase = NULL;
	pthread_mutex_unlock(&report->lock);

	/* Outside the lock: a reader that stalls must not stall the heartbeats too. */
	report->writing = true;
	if (!report->silent) {
		if (report->file && is_saved)
			write_to(report->file, report->cfg->output, FORMAT_JSON, record, 0, err);
		write_to(stdout, "standard output", (enum format)report->cfg->format, record,
			 report->results, err);
	}
	report->writing = false;
	json_decref(record);
	return err->status;
}

static double host_number(const struct session *s, const char *key)
{
	return json_number_value(json_object_get(s->hosts[session_side(s)], key));
}

static void summarise(const struct session *s)
{
	const struct config *cfg = s->cfg;
	uint32_t version = fi_version();

	say("provider %s, domain %s, %s endpoint, libfabric %u.%u", s->info->fabric_attr->prov_name,
	    s->info->domain_attr->name, config_word(cfg, &cfg->endpoint), FI_MAJOR(version),
	    FI_MINOR(version));
	say("%s, direction %s%s, window %" PRIu64 ", slots %" PRIu64
	    ", %.0f%% on huge pages, delivery proof %s",
	    config_word(cfg, &cfg->op), direction_name(s),
	    cfg->direction == DIRECTION_BI || cfg->alternate ? " (rates are per direction)" : "",
	    cfg->window, cfg->slots,
	    100 * host_number(s, "huge_page_bytes") / host_number(s, "buffer_bytes"),
	    proof_name(s->proof));
	if (s->memory[SIDE_CLIENT].method || s->memory[SIDE_SERVER].method)
		say("memory %s on the client, %s on the server", memory_name(s, SIDE_CLIENT).text,
		    memory_name(s, SIDE_SERVER).text);
	for (const struct device *d = s->devices.items; d < s->devices.items + s->devices.count;
	     d++)
		say("device %d is %s at %s, driver %s, runtime %s", d->index, d->name,
		    d->pci_address, d->driver_version, d->runtime_version);
	if (s->links[0].overlaps_staging && !config_given(cfg, &cfg->slots) &&
	    s->style != STYLE_BATCH)
		say("staging adds slots at small sizes; each result records its own number");
	if (s->sizes.count < cfg->sizes.count)
		say("%" PRIu64 " sizes are left out, as the provider cannot carry them",
		    cfg->sizes.count - s->sizes.count);
}

int report_start_file(struct report *report, struct error *err)
{
	struct stat file;

	if (report->file && !report->has_run && !fstat(fileno(report->file), &file) &&
	    S_ISREG(file.st_mode) && ftruncate(fileno(report->file), 0))
		return fail_errno(err, errno, "cannot replace %s", report->cfg->output);
	report->has_run = true;
	return 0;
}

int report_record(struct report *report, json_t *record, struct error *err)
{
	bool is_result = !strcmp(json_string_value(json_object_get(record, "type")), "result");

	TRY(publish(report, record, true, err));
	report->results += is_result;
	return 0;
}

int report_run(struct report *report, const struct session *s, char **argv)
{
	if (report->silent)
		return 0;
	summarise(s);
	TRY(report_start_file(report, s->err));
	return report_record(report, run_record(s, argv), s->err);
}

int report_result(struct report *report, const struct session *s, const struct result *result)
{
	return report_record(report, result_record(result, s), s->err);
}

int report_reply(struct report *report, json_t *record, struct error *err)
{
	return publish(report, record, false, err);
}

void report_end(struct report *report, struct error *err)
{
	if (atomic_exchange(&report->ended, true))
		return;
	publish(report,
		json_pack("{s:s,s:i,s:o}", "type", "end", "status", err->status, "error",
			  text_json(err->status ? err->text : NULL)),
		true, err);
	if (report->file && fclose(report->file))
		error_set_errno(err, errno, "cannot write to %s", report->cfg->output);
	report->file = NULL;
	if (err->status && !report->silent)
		say("%s", err->text);
}

void report_abandon(struct report *report, struct error *err)
{
	if (report->writing)
		say("%s; the results cannot be written, as nothing reads them", err->text);
	else
		report_end(report, err);
}

void report_activity(struct report *report, const struct activity *activity)
{
	pthread_mutex_lock(&report->lock);
	report->activity = *activity;
	pthread_mutex_unlock(&report->lock);
}

void report_tick(struct report *report)
{
	const struct activity *now = &report->activity;

	if (!report->on_terminal || report->silent)
		return;
	pthread_mutex_lock(&report->lock);

	uint64_t quiet = now_ns() - report->last_row_ns;

	if (now->phase && quiet > QUIET_NS) {
		uint64_t done = max_u64(*now->transfer, now->first) - now->first;

		fprintf(stderr, "\r\033[Ksize %s (%" PRIu64 " of %" PRIu64 "): %s, %.1f s",
			label_size(now->size).text, now->size_number, now->size_count, now->phase,
			seconds_of(quiet));
		if (done && now->is_whole_phase)
			fprintf(stderr, ", %.0f%%", 100 * (double)done / (double)now->iterations);
		report->line_drawn = true;
	}
	pthread_mutex_unlock(&report->lock);
}
