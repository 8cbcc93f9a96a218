/* Checking what the completion queue said of the transfers that came in. */
#pragma once

#include "session/link.h"

/* Every length and every piece of CQ data in the endpoint's log. */
int arrivals_check(struct link *link, struct span span);

int arrivals_check_length(struct link *link, uint64_t transfer, uint64_t reported);
