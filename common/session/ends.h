/* The addresses at which one side could put its endpoint, as it tells its peer. */
#pragma once

#include <jansson.h>

#include "control/interface.h"
#include "fabric/provider.h"

/* A side offers its best this many. */
#define ENDS_MAX 64

struct end {
	struct interface interface;
	bool is_excluded; /* by an option */
};

struct ends {
	size_t count;
	struct end items[ENDS_MAX];
	bool is_named;    /* an option gave the address, which is then the only one */
	bool is_filtered; /* an option narrowed them */
};

/* Refuses names in --iface and --exclude-iface that this host does not have. */
int ends_check_names(const struct config *cfg, struct error *err);

int ends_gather(struct ends *ends, const struct config *cfg, const struct home *home,
		struct error *err);

json_t *ends_json(const struct ends *ends);
bool ends_read(struct ends *ends, json_t *json);

/* NULL if none has this address. */
const struct end *end_at(const struct ends *ends, const struct address *address);

/* The end that this host's routes take to `destination`, or NULL. */
const struct end *end_toward(const struct ends *ends, const struct address *destination);
