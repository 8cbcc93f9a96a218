/* Which providers there are, and the order in which the automatic choice tries them. */
#pragma once

#include <jansson.h>

#include "config/config.h"

#define RANKS_MAX 64

struct rank {
	char name[64];
	uint64_t value; /* 0 for a provider that fabmark does not know */
};

/* The highest comes first. */
struct ranking {
	size_t count;
	struct rank items[RANKS_MAX];
};

/* The built-in ranks, with those of --rank in their place. Refuses a tie. */
int ranking_read(struct ranking *ranking, const char *overrides, struct error *err);

/* Gives a place at the end, in the order of their names, to core providers that have none. */
void ranking_extend(struct ranking *ranking, json_t *names);

/* The names of the providers in this libfabric. Asking starts the library. */
json_t *providers_present(void);

/* Whether each layer of "core;utility" is among the names. */
bool providers_include(json_t *names, const char *provider);

/* Refuses names in -p and --rank that no libfabric knows. One that is only missing is no typo. */
int providers_check_names(const struct config *cfg, struct error *err);
