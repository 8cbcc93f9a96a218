/* Options as they cross the wire and as they stand in the run record. */
#pragma once

#include <jansson.h>

#include "config/config.h"

/* The options given here that hold for both sides, as typed. */
json_t *config_offer(const struct config *cfg);

/* Takes on the peer's offer through the command line's own checks; names any difference. */
int config_accept(struct config *cfg, json_t *offer, bool is_client, struct error *err);

/* The same between any two. `names` are theirs for messages, and `side` is this side's index. */
int config_accept_between(struct config *cfg, json_t *offer, const char *const names[2], int side,
			  struct error *err);

/* Every variable of the program, with the value in force. */
json_t *config_record(const struct config *cfg);
