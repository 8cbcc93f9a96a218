/* Where a run's words go: records to stdout and --output, the rest to stderr. */
#pragma once

#include <stdio.h>

#include "report/result.h"

/* What the progress line shows. */
struct activity {
	const char *phase; /* NULL: nothing */
	uint64_t size, size_number, size_count;
	const _Atomic uint64_t *transfer; /* runs from `first` through `iterations` more */
	uint64_t first, iterations;
	bool is_whole_phase;
};

struct report {
	const struct config *cfg;
	bool silent; /* the server of --local */
	FILE *file;
	bool has_run;
	uint64_t results;
	atomic_bool writing, ended;

	pthread_mutex_t lock; /* the watch thread draws the progress line */
	bool on_terminal, line_drawn;
	struct activity activity;
	uint64_t last_row_ns;
};

void report_init(struct report *report, const struct config *cfg);

/* Opens --output. What it holds stays until there is a run to replace it; a failure is added. */
int report_open_file(struct report *report, struct error *err);

/* Empties it, the first time. */
int report_start_file(struct report *report, struct error *err);

/* The set-up summary and the run record. */
int report_run(struct report *report, const struct session *s, char **argv);

int report_result(struct report *report, const struct session *s, const struct result *result);

/* A run or result record that the caller has made. Gives up the reference to it. */
int report_record(struct report *report, json_t *record, struct error *err);

/* An answer to a command, on stdout only. Gives up the reference to `record`. */
int report_reply(struct report *report, json_t *record, struct error *err);

/* The reason for a failure, and the end record. A failure to write becomes the run's. */
void report_end(struct report *report, struct error *err);

/* The same from the watch thread, which must not wait for output that the main one is stuck in. */
void report_abandon(struct report *report, struct error *err);

void report_activity(struct report *report, const struct activity *activity);

/* Redraws the progress line, if stderr is a terminal and no row has come for a while. */
void report_tick(struct report *report);
