/* Settings by provider, operation and size. man/fabmark-variables.7.md has the format of their
 * file.
 */
#pragma once

#include "config/options.h"

struct rule {
	char *provider, *op; /* shell patterns */
	uint64_t smallest, largest;
	json_t *settings; /* text by name */
	unsigned line;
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

/* A measurement. A rule may go by the provider's resolved name, or by the one that was asked for.
 */
struct occasion {
	const char *provider, *asked_provider;
	uint64_t size;
};

bool rule_names_provider(const struct rule *rule, const struct occasion *occasion);
bool rule_applies(const struct rule *rule, const struct config *cfg,
		  const struct occasion *occasion);

/* What the rules say for it, as text by name; of two lines, the later stands. */
json_t *rules_match(const struct rules *rules, const struct config *cfg,
		    const struct occasion *occasion);

/* Puts such settings in force, but for those that an explicit value overrides or contradicts. */
int rules_apply(struct config *cfg, json_t *settings, struct error *err);
