/* One rank's part in a multinode job, and what a kind of work supplies to it. */
#pragma once

#include "cluster/muster.h"
#include "cluster/options.h"
#include "harness/bench.h"

struct job {
	/* What records are made from. It has no links, and its two sides are ranks 0 and 1. */
	struct session session;
	struct team team;
	struct muster muster;
	struct config *cfg;
	struct error *err;
	const struct workload *work;
	void *state; /* the workload's, from malloc */

	struct endpoint ep;
	fi_addr_t *addresses; /* by rank */
	struct region source, sink;
	bool any_staging, any_crowding; /* on any rank */
	uint64_t round_trip_ns;         /* from rank 0 to all the others and back */
	uint64_t passes; /* so far; it keeps each one's data apart from the others' */
};

/* What a workload needs opened. */
struct outfit {
	uint64_t operations; /* outstanding in each direction */
	uint64_t source_bytes, sink_bytes, source_access, sink_access;
	bool is_collective;
};

/* Every rank calls these in step. */
struct workload {
	unsigned patterns; /* the words of -z, after "all" */
	uint64_t element;  /* sizes are multiples of this */

	void (*ask)(struct job *job, struct needs *needs);
	/* With the provider known, but nothing open. */
	int (*plan)(struct job *job, const struct needs *needs, struct outfit *outfit);
	int (*open)(struct job *job);
	/* Sets up one pattern at `result->size`, and describes it. No transfers per iteration
	 * leaves it out. */
	int (*start)(struct job *job, unsigned pattern, struct result *result);
	/* What comes before the clock starts. */
	int (*prepare)(struct job *job, const struct pass *pass);
	/* Returns once all that this rank gives and gets has landed. */
	int (*run_pass)(struct job *job, const struct pass *pass, bool is_warmup);
	/* This rank's times, in ns, over the measured passes; rank 0 then adds everyone's to the
	 * record. */
	json_t *(*times)(const struct job *job);
	void (*annotate)(const struct job *job, json_t *times, json_t *record);
	/* Releases what has to go before the endpoint. */
	void (*close)(struct job *job);
};

extern const struct workload traffic, collectives;

int cluster_main(const struct program *program, const struct workload *work, int argc, char **argv);

/* Takes the provider of `needs`, or the best that works on every rank. Leaves it in the session. */
int job_choose_provider(struct job *job, struct needs *needs);

/* From a mustered team to endpoints and buffers that are ready for the first pattern. */
int job_equip(struct job *job);
void job_close(struct job *job);

struct report;

/* Announces the run, and measures each pattern at each size. */
int job_sweep(struct job *job, struct report *report, char **argv);

/* Brings what the host wrote to where the provider reads, or what it wrote to where the host reads.
 */
int job_put_out(struct job *job, const struct region *region, size_t at, size_t size,
		bool is_filled);
int job_take_in(struct job *job, const struct region *region, size_t at, size_t size,
		bool to_check);
