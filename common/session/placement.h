/* Which cores a side runs on. */
#pragma once

#include <jansson.h>

#include "config/config.h"

/* Applies a list given to --pin-core. */
int placement_pin(const struct config *cfg, struct error *err);

/* Moves the calling thread to another core that it may use, if any, and leaves it unpinned. */
void placement_step_aside(void);

/* The cores that the calling thread may use. */
json_t *placement_cores(void);
