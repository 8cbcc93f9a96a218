/* The printers. Each takes every record of a run in turn, and prints what its format shows. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "config/config.h"

/* `results_before` is how many result records this printer has been given already. */
void print_record(FILE *out, enum format format, json_t *record, uint64_t results_before);
