/* The combinations of a run, from a file or from what the provider offers. */
#pragma once

#include "conform/planner.h"
#include "testfile.h"

struct matrix {
	struct combination *items;
	size_t count, room;
};

/* These add those that the options leave. */
void matrix_of_file(struct matrix *matrix, const struct testfile *file, const struct config *cfg);
int matrix_of_provider(struct matrix *matrix, struct referee *referee, bool is_whole);

/* Drops repeats, and brings together those that can share an endpoint. */
void matrix_sort(struct matrix *matrix);

/* 0 if they can share an endpoint. */
int compare_setups(const struct combination *a, const struct combination *b);
