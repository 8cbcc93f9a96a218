#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/lines.h"
#include "base/text.h"
#include "uber/combination.h"
#include "uber/matrix.h"
#include "uber/rig.h"

enum {
	ALL = OWN_COMBINATION + 1,
	ONCE,      /* -x */
	FORK_EACH, /* -f */
	FIRST,     /* -y */
	LAST,      /* -z */
	PATH,      /* -u, which takes all the slots that are left */
};

struct state {
	char *text; /* of the file, if either side has one */
	struct testfile file;
	struct matrix matrix;
	struct test_case *cases;
	size_t count;
};

static int prepare(struct agenda *agenda)
{
	struct state *s = agenda->state = must(calloc(1, sizeof(*s)));
	const char *path = (const char *)&agenda->cfg->own[PATH];
	struct lines lines;

	if (!path[0])
		return 0;
	if (!lines_open(&lines, "-u", path, agenda->err))
		s->text = must(strdup(lines.rest));
	lines_close(&lines);
	return s->text ? testfile_parse(&s->file, path, s->text, agenda->err) : agenda->err->status;
}

/* A side that was sent a file parses it as it would its own. */
static int share_file(struct agenda *agenda, struct state *s)
{
	struct channel *channel = agenda->referee->channel;
	json_t *ours = text_json(s->text), *reply = NULL;

	if (!channel_exchange(channel, "file", json_pack("{s:O}", "text", ours), &reply)) {
		json_t *theirs = json_object_get(reply, "text");

		if (!json_is_null(theirs) && !json_is_string(theirs))
			channel_malformed(channel, "file");
		else if (json_is_string(theirs) && !s->text)
			testfile_parse(&s->file, "the peer's file", json_string_value(theirs),
				       agenda->err);
		else if (json_is_string(theirs) && !json_equal(ours, theirs))
			error_set(agenda->err, STATUS_FAILED,
				  "the peers disagree: -u gives them different files");
	}
	json_decref(ours);
	json_decref(reply);
	return agenda->err->status;
}

static int make_matrix(struct agenda *agenda, struct state *s)
{
	const struct config *cfg = agenda->cfg;

	if (s->file.count && cfg->own[ALL].flag)
		return fail(agenda->err, STATUS_FAILED,
			    "--all does not go with -u, which always runs the whole file");
	if (s->file.count)
		matrix_of_file(&s->matrix, &s->file, cfg);
	else
		TRY(matrix_of_provider(&s->matrix, agenda->referee,
				       cfg->own[ALL].flag || cfg->cases[0]));
	matrix_sort(&s->matrix);
	if (!s->matrix.count)
		return fail(agenda->err, STATUS_UNSUPPORTED,
			    "the %s has no combination that fits -p, -e, -S, -t and -c",
			    s->file.count ? "file" : "provider");
	return 0;
}

static int plan(struct agenda *agenda)
{
	const union own_value *own = agenda->cfg->own;
	struct state *s = agenda->state;
	uint64_t series = 0;

	if (agenda->referee->channel)
		TRY(share_file(agenda, s));
	TRY(make_matrix(agenda, s));

	size_t first = own[FIRST].number - 1, end = min_u64(own[LAST].number, s->matrix.count);

	if (first >= end)
		return fail(agenda->err, STATUS_FAILED,
			    "-y and -z leave none of the %zu combinations", s->matrix.count);
	s->cases = must(calloc(end - first, sizeof(*s->cases)));
	for (const struct combination *c = s->matrix.items + first; s->count < end - first; c++) {
		series += !s->count || own[FORK_EACH].flag || compare_setups(c - 1, c);
		s->cases[s->count] = rig_case(c, combination_name(c), combination_run);
		s->cases[s->count++].series = series;
	}
	agenda->cases = s->cases;
	agenda->count = s->count;
	return 0;
}

/* fabtests' lines. A call that is advertised and missing is an error here, never ENOSYS. */
static void conclude(const struct sheet *sheet, struct error *err)
{
	if (sheet->cfg->format == FORMAT_TABLE)
		printf("Success: %u\nSkipped: %u\nENODATA: %u\nENOSYS : 0\nEIO    : %u\nERROR  : "
		       "%u\n",
		       sheet->passed, sheet->omitted + sheet->known,
		       sheet->skipped - sheet->omitted, sheet->mismatched,
		       sheet->failed - sheet->mismatched);
	/* fabtests' runner takes this program's status 1 to mean that nothing ran. */
	if (err->status == STATUS_FAILED)
		err->status = EPROTO;
}

static void release(struct agenda *agenda)
{
	struct state *s = agenda->state;

	if (!s)
		return;
	for (size_t i = 0; i < s->count; i++)
		free((char *)s->cases[i].name);
	free(s->cases);
	free(s->matrix.items);
	free(s->file.blocks);
	free(s->text);
	free(s);
}

static bool serves_on(const struct config *cfg)
{
	return !cfg->own[ONCE].flag;
}

static const struct planner planner = {
	prepare, plan, rig_configure, conclude, release, serves_on
};

/* clang-format off */
static const struct test test = {
	.name = "fi_ubertest",
	.summary = "Every transfer call, in combination with every way to set up an endpoint",
	.description = "Derives a matrix from what the provider offers, or reads one of fabtests' "
		       ".test files, and checks the data and the completion of every transfer. "
		       "See fabmark-matrix(7).",
	.options = OPTS_PAIR | OPTS_DATA,
	SETTINGS({ "size", NULL, "only these sizes, in place of the matrix's own" },
		 { "endpoint", NULL, "only this endpoint type; if it is not given, all of them" },
		 { "completion", NULL, "only these completions; if it is not given, both kinds" },
		 { "wait", NULL, "only this wait object; if it is not given, all of them" }),
	OWN_OPTIONS({ "test-file", "u", TYPE_TEXT, SCOPE_SIDE, offsetof(struct config, own[PATH]),
		      (OWN_OPTIONS_MAX - PATH) * sizeof(union own_value),
		      "run the combinations of this .test file, whose text the peer is sent",
		      .argument = "FILE" },
		    { "all", "", TYPE_FLAG, SCOPE_BOTH, OWN(ALL),
		      "run the whole product, and not just enough for every pair of values" },
		    { "first", "y", TYPE_COUNT, SCOPE_BOTH, OWN(FIRST),
		      "start at this combination, in the order of --list",
		      .fallback = "1", .min = 1, .max = UINT32_MAX },
		    { "last", "z", TYPE_COUNT, SCOPE_BOTH, OWN(LAST),
		      "stop after this one", .min = 1, .max = UINT32_MAX },
		    { "fork-each", "f", TYPE_FLAG, SCOPE_BOTH, OWN(FORK_EACH),
		      "give each combination a process and an endpoint of its own" },
		    { "once", "x", TYPE_FLAG, SCOPE_SIDE, OWN(ONCE),
		      "a server exits after one client" },
		    { "control-port", "q", TYPE_COUNT, SCOPE_SIDE,
		      offsetof(struct config, oob_port), sizeof(uint64_t),
		      "the same as -E=PORT", .argument = "PORT", .min = 1, .max = 65535 }),
	.planner = &planner,
};
/* clang-format on */

int main(int argc, char **argv)
{
	return test_main(&test, argc, argv);
}
