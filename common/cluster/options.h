/* The options of the multinode programs. */
#pragma once

#include <string.h>

#include "base/units.h"
#include "cluster/team.h"
#include "config/options.h"

enum cluster_option {
	OWN_RANKS,
	OWN_STARTER,
	OWN_TIMING,
	OWN_PATTERN, /* its first word is "all" */
	OWN_TRANSFER,
};

enum starter {
	STARTER_NONE,
	STARTER_PMIX,
	STARTER_PMI
};

/* clang-format off */
#define CLUSTER_OPTIONS(...) OWN_OPTIONS( \
	{ "ranks", "n", TYPE_COUNT, SCOPE_BOTH, OWN(OWN_RANKS), \
	  "processes in the job; a launcher knows this", \
	  .min = 2, .max = TEAM_MAX }, \
	{ "launcher", "u", TYPE_WORD, SCOPE_SIDE, OWN(OWN_STARTER), \
	  "how the ranks meet; the default is pmix without -s or --local, and pmi is refused", \
	  WORDS("none", "pmix", "pmi") }, \
	{ "timing", "T", TYPE_FLAG, SCOPE_BOTH, OWN(OWN_TIMING), \
	  "also print the figure of each pair, or in a collective of each rank, on standard error" }, \
	{ "verify", "v", TYPE_FLAG, SCOPE_BOTH, offsetof(struct config, verify), sizeof(bool), \
	  "check every byte of every transfer; the figures then include that work" }, \
	__VA_ARGS__)

#define CLUSTER_SETTINGS(...) SETTINGS( \
	{ "local", NULL, "start all the ranks here, on loopback" }, \
	{ "source", NULL, "the address of rank 0, given alike to every rank" }, \
	{ "port", NULL, "the port of rank 0; with -s the default is 9248" }, \
	{ "endpoint", "rdm" }, { "iface" }, { "exclude-iface" }, { "withhold-mr-mode" }, \
	{ "huge-pages" }, { "page-aligned" }, { "device" }, { "device-index" }, { "stage" }, \
	{ "hmem" }, { "dmabuf" }, { "output" }, \
	__VA_ARGS__)
/* clang-format on */

#define ABOUT_RANKS                                                                                \
	" Start it under mpirun, srun or prterun; or start N processes with -n N -s HOST, of "     \
	"which one on HOST becomes rank 0; or give --local -n N. Rank 0 prints the results. See "  \
	"fabmark-clusters(7)."

static inline uint64_t own_number(const struct config *cfg, enum cluster_option option)
{
	return cfg->own[option].number;
}

/* Whether -z takes in this pattern, counted from 0 after "all". */
static inline bool pattern_is_chosen(const struct config *cfg, unsigned pattern)
{
	return !own_number(cfg, OWN_PATTERN) || own_number(cfg, OWN_PATTERN) == pattern + 1;
}

static inline struct label pattern_name(const struct config *cfg, unsigned pattern)
{
	const char *spellings = config_words(cfg, &cfg->own[OWN_PATTERN].number)[pattern + 1];
	struct label name;

	snprintf(name.text, sizeof(name.text), "%.*s", (int)strcspn(spellings, "|"), spellings);
	return name;
}
