/* Filling and checking the data of transfers `first` to `first + count`, at most one per slot. */
#pragma once

#include "session/link.h"

/* Fills what this side will give. */
void payload_fill(struct link *link, uint64_t first, uint64_t count);

/* Readies what this side will get, and starts to log arrivals. */
void payload_expect(struct link *link, uint64_t first, uint64_t count);

/* Checks every byte that this side got, with lengths and CQ data, and ends the log. */
int payload_check(struct link *link, uint64_t first, uint64_t count);

/* For PROOF_PATTERN: keeps the provider going until every byte is in place. */
int payload_await(struct link *link, uint64_t first, uint64_t count);
