/* Variables that change between measurements. */
#pragma once

#include "config/options.h"

/* Finds a variable that may be set now, or says why it may not. */
int live_find(const struct config *cfg, const char *name, struct option_row **row,
	      struct error *err);

/* Takes back all that came from this source: SOURCE_RULE or SOURCE_RUN_TIME. */
void live_withdraw(struct config *cfg, enum source source);

/* Works out the values in force again from what was given, and checks them together. */
int live_refresh(struct config *cfg, struct error *err);

/* What came from this source and holds for both sides, as text by name. */
json_t *live_offer(const struct config *cfg, enum source source);

/* Makes such an offer all that this source says, for both sides' variables. */
int live_accept(struct config *cfg, json_t *offer, enum source source, struct error *err);

/* The values in force of the variables that shape a measurement. */
json_t *live_settings(const struct config *cfg);

/* The names of those that a rule, a sweep or a command has set. */
json_t *live_varied(const struct config *cfg);
