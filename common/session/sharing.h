/* What the shm provider needs of the host, and does not check by itself. */
#pragma once

#include "session/hello.h"

/*
 * Both sides call this once they have settled on shm. `why` is set if it would fail later, by
 * SIGBUS or at the first large transfer. The status is the channel's.
 */
int sharing_check(struct channel *ch, const struct config *cfg, struct peer *peer,
		  struct error *why);
