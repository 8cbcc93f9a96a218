/* All that a conformance program includes. It is a table of cases; it never parses or prints. */
#pragma once

#include "base/arith.h"
#include "config/options.h"
#include "conform/expect.h"
#include "conform/transfer.h"

enum {
	ON_RDM = 1 << ENDPOINT_RDM,
	ON_MSG = 1 << ENDPOINT_MSG,
	ON_DGRAM = 1 << ENDPOINT_DGRAM,
	ON_RELIABLE = ON_RDM | ON_MSG,
};

struct test_case {
	const char *name;
	void (*run)(struct trial *t); /* on both sides at once, each in a process of its own */
	const char *page, *rule;      /* "fi_msg(3)", and what it says */

	/* What it needs beyond the program's capabilities. Without that, it is skipped. */
	uint64_t caps, order;
	const char *feature; /* names what `refine` asks for */
	void (*refine)(struct fi_info *hints, const struct config *cfg);
	bool cq_data;

	/* When the rule applies at all. Otherwise the case is neither run nor listed. */
	unsigned endpoints; /* ON_*; 0: any */
	bool (*is_chosen)(const struct test_case *c, const struct config *cfg);

	uint64_t variant; /* for cases that share a function */

	/*
	 * Neighbours with the same number, if not 0, have the same needs and share a process until
	 * one fails. trial_skip then skips them all.
	 */
	uint64_t series;
};

struct planner;

struct test {
	const char *name, *summary, *description;
	unsigned options; /* OPTS_PAIR, OPTS_DATA */
	const struct setting *settings;
	const struct option_row *own;
	const char *operand;
	uint64_t caps;
	const struct test_case *cases;
	size_t case_count;
	const struct planner *planner; /* in place of a table */

	/* Runs once this side's options are read, before the peer is met. It may give more. */
	int (*prepare)(struct config *cfg, void *context, struct error *err);
	void *context; /* cases find it in their trial */
};

#define CASES(table) .cases = (table), .case_count = LENGTH(table)

int test_main(const struct test *test, int argc, char **argv);
