/* Confirmed bugs of providers. man/fabmark-cases.7.md has the format of their file. */
#pragma once

#include "conform/verdict.h"

struct known_failure {
	const char *program, *test_case, *provider, *endpoint, *result, *shows, *reason;
	uint32_t first_version, last_version;
	int is_intermittent;
};

struct known_list {
	json_t *lines; /* owns the texts */
	struct known_failure *items;
	size_t count;
};

/* Reads the file of --known-failures, or else the built-in one. */
int known_load(struct known_list *list, const struct config *cfg, struct error *err);
void known_free(struct known_list *list);

/* The entry that accounts for this failure, or that this pass has outdated; else NULL. */
const struct known_failure *known_find(const struct known_list *list, const struct config *cfg,
				       const char *test_case, const struct verdict *verdict);
