/* Settings by provider, operation and size. man/fabmark-variables.7.md has the format of their file.
 */
#pragma once

#include "config/options.h"

struct rule {
	char *provider, *op; /* shell patterns */
	uint64_t smallest, largest;
	json_t *settings; /* text by name */
};

struct rules {
	char path[PATH_TEXT_MAX];
	bool is_regular;
	struct rule *items;
	size_t count;
	uint64_t widest; /* the largest window among them */
};

/* Reads the file that `cfg` names now, if any. On failure the earlier rules stay. */
int rules_load(struct rules *rules, const struct config *cfg, struct error *err);
void rules_free(struct rules *rules);

/* What the rules say for this measurement, as text by name; of two lines, the later stands. */
json_t *rules_match(const struct rules *rules, const struct config *cfg, const char *provider,
		    uint64_t size);

/* Puts such settings in force, but for those that an explicit value overrides or contradicts. */
int rules_apply(struct config *cfg, json_t *settings, struct error *err);
