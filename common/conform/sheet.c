#include "conform/sheet.h"

#include <errno.h>
#include <stdio.h>

#include "base/text.h"

/* A line of JSON is also an item of a YAML list. Gives up the reference to `record`. */
static void print_record(const struct config *cfg, json_t *record)
{
	if (cfg->format == FORMAT_YAML)
		fputs("- ", stdout);
	json_dumpf(record, stdout,
		   JSON_REAL_PRECISION(6) | (cfg->format == FORMAT_JSON ? JSON_COMPACT : 0));
	putchar('\n');
	json_decref(record);
}

static int flush(struct error *err)
{
	errno = 0;
	if (fflush(stdout) || ferror(stdout))
		return fail_errno(err, errno, "cannot write to standard output");
	return 0;
}

static json_t *case_record(const struct test_case *c)
{
	return json_pack("{s:s,s:s,s:s,s:s}", "type", "case", "name", c->name, "page", c->page,
			 "rule", c->rule);
}

static struct words needs_text(const struct test *test, const struct test_case *c)
{
	struct words needs = { "" };
	size_t size = sizeof(needs.text);

	if (test->caps | c->caps)
		needs = flags_text(test->caps | c->caps, FI_TYPE_CAPS);
	if (c->order)
		text_join(needs.text, size, ", ", flags_text(c->order, FI_TYPE_MSG_ORDER).text);
	if (c->cq_data)
		text_join(needs.text, size, ", ", "remote CQ data");
	if (c->feature)
		text_join(needs.text, size, ", ", c->feature);
	return needs;
}

void sheet_list(const struct test *test, const struct test_case *c, const struct config *cfg)
{
	struct words needs = needs_text(test, c);

	if (cfg->format == FORMAT_TABLE) {
		printf("%s\n    needs %s\n    %s: %s\n", c->name,
		       needs.text[0] ? needs.text : "no capability", c->page, c->rule);
		return;
	}

	json_t *record = case_record(c);

	json_object_set_new(record, "needs", json_string(needs.text));
	print_record(cfg, record);
}

/* The line of fabtests' unit tests, which scripts look for. */
static void print_line(const struct test_case *c, const struct verdict *verdict,
		       const struct known_failure *known, bool is_excused)
{
	static const char *const words[] = { [OUTCOME_PASS] = "PASS!",
					     [OUTCOME_SKIP] = "skipped because: ",
					     [OUTCOME_TIMEOUT] = "FAIL: timeout: ",
					     [OUTCOME_FAIL] = "FAIL: ",
					     [OUTCOME_CRASH] = "FAIL: crash: " };
	bool is_failure = outcome_is_failure(verdict->outcome);

	printf("Running %s [%s%s%s]...%s%s\n", c->name, c->page, verdict->provider[0] ? ", " : "",
	       verdict->provider, is_excused ? "known failure: " : words[verdict->outcome],
	       verdict->why.text);
	if (is_failure)
		printf("    rule: %s\n", c->rule);
	if (known)
		printf("    %s: %s\n", is_failure ? "known" : "no longer fails", known->reason);
}

static void print_result(const struct config *cfg, const struct test_case *c,
			 const struct verdict *verdict, const struct known_failure *known,
			 double seconds)
{
	json_t *record = case_record(c);

	json_object_update_new(
		record,
		json_pack("{s:s,s:o,s:o,s:o,s:f,s:o}", "result", outcome_name(verdict->outcome),
			  "reason", text_json(verdict->why.status ? verdict->why.text : NULL),
			  "provider", text_json(verdict->provider[0] ? verdict->provider : NULL),
			  "libfabric",
			  json_sprintf("%u.%u", FI_MAJOR(verdict->version),
				       FI_MINOR(verdict->version)),
			  "seconds", seconds, "known", text_json(known ? known->reason : NULL)));
	print_record(cfg, record);
}

int sheet_record(struct sheet *sheet, const struct test_case *c, const struct verdict *verdict,
		 const struct known_failure *known, double seconds, struct error *err)
{
	bool is_excused = known && outcome_is_failure(verdict->outcome) && !sheet->cfg->strict;

	if (verdict->outcome == OUTCOME_PASS) {
		sheet->passed++;
	} else if (verdict->outcome == OUTCOME_SKIP) {
		sheet->skipped++;
		sheet->omitted += verdict->goes_on;
		error_set(&sheet->first_skip, STATUS_UNSUPPORTED, "%s", verdict->why.text);
	} else if (is_excused) {
		sheet->known++;
	} else {
		int status = verdict->why.status;

		sheet->failed++;
		sheet->mismatched += status == STATUS_MISMATCH;
		error_set(&sheet->first_failure,
			  status == STATUS_UNSUPPORTED ? STATUS_FAILED : status, "%s: %s", c->name,
			  verdict->why.text);
	}
	if (sheet->is_silent)
		return 0;
	if (sheet->cfg->format == FORMAT_TABLE)
		print_line(c, verdict, known, is_excused);
	else
		print_result(sheet->cfg, c, verdict, known, seconds);
	return flush(err);
}

void sheet_score(const struct sheet *sheet, struct error *err)
{
	if (err->status)
		return;
	if (!sheet->is_silent && sheet->cfg->format == FORMAT_TABLE) {
		if (sheet->failed)
			printf("Summary: %u tests failed", sheet->failed);
		else
			printf("Summary: %s", sheet->passed + sheet->known ? "all tests passed"
									   : "no test could run");
		printf(" (%u passed, %u skipped, %u known failures)\n", sheet->passed,
		       sheet->skipped, sheet->known);
	}
	if (sheet->failed)
		*err = sheet->first_failure;
	else if (!sheet->passed && !sheet->known)
		*err = sheet->first_skip;
}

void sheet_end(const struct sheet *sheet, struct error *err)
{
	if (sheet->is_silent)
		return;
	if (sheet->cfg->format != FORMAT_TABLE)
		print_record(sheet->cfg,
			     json_pack("{s:s,s:i,s:o}", "type", "end", "status", err->status,
				       "error", text_json(err->status ? err->text : NULL)));
	flush(err);
	if (err->status)
		say("%s", err->text);
}
