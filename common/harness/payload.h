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

/* Fails unless a message's completion gave the right length. */
int payload_check_length(struct link *link, uint64_t transfer, uint64_t reported);

/* For datagrams, which come back as they were sent. These work on the first `size` bytes. */
void payload_fill_head(struct link *link, uint64_t transfer, size_t size);
bool payload_is_echo(const struct link *link, uint64_t transfer, size_t size);
int payload_explain_echo(struct link *link, uint64_t transfer, size_t size);
