/* The sources that rank below the command line. */
#pragma once

#include "config/options.h"

/* Reads the file that `cfg` names, if any. */
int sources_read_file(struct config *cfg, struct error *err);

/* Reads the FABMARK_ variables. */
int sources_read_environment(struct config *cfg, struct error *err);
