/* Two peers settling on a provider, and on the interface under it. */
#pragma once

#include "session/hello.h"

/*
 * Takes the provider of `needs`, or if that names none, the best that works on both sides.
 * Completes `needs`, and leaves an account in `peer`. The caller frees `*info`.
 */
int choose_provider(struct channel *ch, struct needs *needs, struct peer *peer,
		    struct fi_info **info);

/* On stderr: with --explain every candidate, and else the better ones that did not answer. */
void explain_providers(const struct peer *peer, const struct config *cfg);
void explain_paths(const struct peer *peer, const struct config *cfg);
