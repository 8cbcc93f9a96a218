#include "config/grid.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "config/live.h"

static int read_axis(struct grid *grid, struct config *cfg, char *values, struct error *err)
{
	const char *name = text_trim(strsep(&values, "="));
	struct option_row *row;

	if (!values)
		return fail(err, STATUS_FAILED, "'%.100s' is not of the form NAME=A,B,C", name);
	TRY(live_find(cfg, name, &row, err));
	if (row->type == TYPE_SIZES)
		return fail(err, STATUS_FAILED, "sizes are swept by -S l:A,B,C");
	if (row->scope != SCOPE_BOTH)
		return fail(err, STATUS_FAILED, "%s is one side's own, and cannot be swept",
			    row->name);
	for (uint64_t i = 0; i < grid->axis_count; i++)
		if (grid->axes[i].row == row)
			return fail(err, STATUS_FAILED, "%s is swept twice", row->name);
	if (grid->axis_count == AXES_MAX)
		return fail(err, STATUS_FAILED, "more than %d variables", AXES_MAX);

	struct axis *axis = &grid->axes[grid->axis_count++];

	*axis = (struct axis){ row, 0, must(calloc(strlen(values) + 1, sizeof(char *))) };
	while (values) {
		char *value = text_trim(strsep(&values, ","));

		TRY(option_try(row, cfg, value, err));
		axis->values[axis->count++] = value;
	}
	grid->points *= axis->count;
	if (grid->points > POINTS_MAX)
		return fail(err, STATUS_FAILED, "more than %d combinations", POINTS_MAX);
	return 0;
}

int grid_parse(struct grid *grid, struct config *cfg, struct error *err)
{
	struct error problem = { 0 };

	*grid = (struct grid){ .text = must(strdup(cfg->sweep)), .points = 1 };
	for (char *rest = grid->text[0] ? grid->text : NULL; rest;)
		if (read_axis(grid, cfg, strsep(&rest, ";"), &problem))
			return fail(err, problem.status, "--sweep: %s", problem.text);
	return 0;
}

void grid_free(struct grid *grid)
{
	for (uint64_t i = 0; i < grid->axis_count; i++)
		free(grid->axes[i].values);
	free(grid->text);
	*grid = (struct grid){ 0 };
}

static const char *value_at(const struct grid *grid, uint64_t axis, uint64_t point)
{
	for (uint64_t later = axis + 1; later < grid->axis_count; later++)
		point /= grid->axes[later].count;
	return grid->axes[axis].values[point % grid->axes[axis].count];
}

int grid_apply(const struct grid *grid, struct config *cfg, uint64_t point, struct error *err)
{
	struct error problem = { 0 };

	for (uint64_t i = 0; i < grid->axis_count; i++)
		TRY(option_give(grid->axes[i].row, cfg, value_at(grid, i, point), SOURCE_RUN_TIME,
				err));
	return live_refresh(cfg, &problem) ? grid_fail(grid, point, &problem, err) : 0;
}

int grid_fail(const struct grid *grid, uint64_t point, const struct error *problem,
	      struct error *err)
{
	char settings[256] = "";

	for (uint64_t i = 0; i < grid->axis_count; i++) {
		text_join(settings, sizeof(settings), " ", grid->axes[i].row->name);
		text_join(settings, sizeof(settings), "=", value_at(grid, i, point));
	}
	return fail(err, problem->status, "%s%s%s%s", settings[0] ? "--sweep, at " : "", settings,
		    settings[0] ? ": " : "", problem->text);
}
