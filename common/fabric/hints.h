/* Asking libfabric for what a run needs, and explaining a "no". */
#pragma once

#include "config/config.h"
#include "control/address.h"
#include "fabric/api.h"

/* FI_PROGRESS_CONTROL_UNIFIED, which a library from 1.21 knows whatever the headers were. */
#define PROGRESS_CONTROL_UNIFIED ((enum fi_progress)3)

struct needs {
	const struct config *cfg;
	uint64_t caps;
	uint64_t largest; /* transfer size; 0 if any limit will do */
	bool cq_data;     /* remote CQ data */
	uint64_t order;   /* bits of msg_order */
	uint64_t level;   /* a completion level such as FI_DELIVERY_COMPLETE, or 0 */
	bool direct;      /* either side hands device memory to the provider */
	bool remote_peer; /* the peers share no memory */
	bool unified_progress;
	/* Asks for anything else; `feature` is its name for people. */
	void (*refine)(struct fi_info *hints, const struct config *cfg);
	const char *feature;
	const char *provider;    /* NULL: any */
	bool names_alternatives; /* a refusal lists the providers that would do */
	struct address source;   /* AF_UNSPEC: the provider's choice */
};

/* The API version in use: the lower of the headers' and the library's. */
uint32_t api_version(void);

/* The hints that say all this, but for the address. The caller frees them. */
struct fi_info *needs_hints(const struct needs *needs);

/* The best match, or NULL. The caller frees it. */
struct fi_info *needs_match(const struct needs *needs);

/* Fails with the first need that cannot be met. */
int needs_explain(const struct needs *needs, struct error *err);
