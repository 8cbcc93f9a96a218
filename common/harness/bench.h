/* All that a benchmark program includes. It declares what it needs; it never parses or prints. */
#pragma once

#include "base/histogram.h"
#include "report/result.h"

/* One stretch of transfers under one clock. */
struct pass {
	uint64_t iterations;
	bool checked; /* every byte of it */
	struct result *result;
	struct histogram *histogram; /* of each measured iteration's time */
};

/* Runs on both sides at once. Only passes that are not warm-up reach the figures. */
typedef int pass_routine(struct session *s, const struct pass *pass, bool is_warmup);

struct bench {
	const char *name, *summary, *description;
	uint64_t caps;
	enum style style; /* see style_of in session/plan.c for the two that follow the options */
	unsigned options;
	const struct setting *settings;
	pass_routine *run_pass;
};

int bench_main(const struct bench *bench, int argc, char **argv);

int bandwidth_rma(struct session *s, const struct pass *pass, bool is_warmup);
pass_routine stream_pass; /* any operation, streamed or one at a time */
pass_routine bandwidth_threads;
pass_routine scatter_batches;
pass_routine pingpong;
pass_routine pingpong_datagram;
pass_routine registration_cost;

/* Sentences that several programs' descriptions share. */
#define ABOUT_STREAMS                                                                              \
	"Streams transfers through a window. The clock starts with nothing in flight and "         \
	"stops when the data has landed. Rates are per direction."
#define ABOUT_ROUND_TRIPS                                                                          \
	"The latency is half a round trip: from the client's send until it has read the "          \
	"completion of the server's reply of the same size, divided by two."
