/* The combinations that --sweep asks for. With no sweep there is one, which sets nothing. */
#pragma once

#include "config/options.h"

#define AXES_MAX 8
#define POINTS_MAX 4096

struct axis {
	struct option_row *row;
	uint64_t count;
	char **values;
};

struct grid {
	char *text; /* owns the values */
	uint64_t points, axis_count;
	struct axis axes[AXES_MAX];
};

/* Checks each value, though not yet how they go together. */
int grid_parse(struct grid *grid, struct config *cfg, struct error *err);
void grid_free(struct grid *grid);

/* Sets the variables to those of one point. The last axis varies fastest. */
int grid_apply(const struct grid *grid, struct config *cfg, uint64_t point, struct error *err);

/* Fails with `problem`, after the settings of the point. */
int grid_fail(const struct grid *grid, uint64_t point, const struct error *problem,
	      struct error *err);
