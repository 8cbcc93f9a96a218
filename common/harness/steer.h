/*
 * A run whose variables change between measurements. One side leads: the one with --interactive, or
 * else the client. Before each measurement it sends what it has set, and both say what their rules
 * add, so the two always change together.
 */
#pragma once

#include "config/grid.h"
#include "config/rules.h"
#include "harness/bench.h"
#include "report/report.h"

struct steering {
	const struct bench *bench;
	struct session *session;
	struct report *report;
	struct grid grid;
	struct rules rules;
	bool leads;
};

/* Refuses a bad --sweep or --rules, without a peer. */
int steer_check(struct steering *st, struct config *cfg, struct error *err);

/* Once the options are agreed: settles who leads, and what the connection must have room for. */
int steer_prepare(struct steering *st);

/* Measures all that the run is to. */
int steer_run(struct steering *st);

void steer_free(struct steering *st);

/* Whether the variables in force, and this side's rules, could be measured. It talks to nobody. */
int steer_rehearse(struct steering *st, struct error *err);

/* Reads the rules again, if they are to apply. */
int steer_load_rules(struct steering *st, struct error *err);

/* Measures each size at each point of the grid. */
int steer_lead(struct steering *st);

/* Takes commands from standard input, until it ends. */
int console_run(struct steering *st);
