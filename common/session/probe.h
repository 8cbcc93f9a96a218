/* One message each way over a provider, to see that it opens with these options and reaches. */
#pragma once

#include "control/channel.h"
#include "fabric/hints.h"

/* Both sides call it. It fails only if the run has; `why` is set if this side's part did. */
int probe_provider(struct channel *ch, const struct needs *needs, const struct fi_info *info,
		   bool is_client, struct error *why);
