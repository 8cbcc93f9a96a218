/* For a program whose cases follow from its input, or from what the provider offers. */
#pragma once

#include "conform/referee.h"
#include "conform/sheet.h"

struct agenda {
	const struct config *cfg;
	struct error *err;
	struct referee *referee; /* its channel is NULL for --list */
	void *state;             /* the planner's own */
	const struct test_case *cases;
	size_t count;
};

struct planner {
	/* Refuses bad input, before the peers meet. */
	int (*prepare)(struct agenda *agenda);
	/* Gives the cases, which must be the same on both sides. */
	int (*plan)(struct agenda *agenda);
	/* Changes a copy of the options for one case. */
	void (*configure)(const struct test_case *c, struct config *cfg);
	/* Follows the summary, and may change the status of a run that failed its cases. */
	void (*conclude)(const struct sheet *sheet, struct error *err);
	void (*release)(struct agenda *agenda);
	/* Whether a server goes on to another client. */
	bool (*serves_on)(const struct config *cfg);
};
