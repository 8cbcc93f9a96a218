/* All that a benchmark program includes. It declares what it needs; it never parses or prints. */
#pragma once

#include "report/result.h"

/* One stretch of transfers under one clock. */
struct pass {
	uint64_t iterations;
	bool checked; /* every byte of it */
	struct result *result;
};

struct bench {
	const char *name, *summary, *description;
	uint64_t caps;
	unsigned options;
	const struct setting *settings;
	/* Runs on both sides at once. Only passes that are not warm-up reach the figures. */
	int (*run_pass)(struct session *s, const struct pass *pass, bool is_warmup);
};

#define SETTINGS(...)                                                                              \
	.settings = (const struct setting[])                                                       \
	{                                                                                          \
		__VA_ARGS__,                                                                       \
		{                                                                                  \
			NULL, NULL                                                                 \
		}                                                                                  \
	}

int bench_main(const struct bench *bench, int argc, char **argv);

int bandwidth_rma(struct session *s, const struct pass *pass, bool is_warmup);
