/* Filling and checking the data of a span of transfers, at most one per slot. */
#pragma once

#include "session/link.h"

/* Fills what this side will give. */
int payload_fill(struct link *link, struct span span);

/* Readies what this side will get, and starts to log arrivals. */
int payload_expect(struct link *link, struct span span);

/* Checks every byte that this side got, with lengths and CQ data, and ends the log. */
int payload_check(struct link *link, struct span span);

/* For writes that nothing announces: keeps the provider going until every byte is in place. */
int payload_await(struct link *link, struct span span);

/* For datagrams, which come back as they were sent. These work on the first `size` bytes. */
int payload_fill_head(struct link *link, uint64_t transfer, size_t size);
bool payload_is_echo(const struct link *link, uint64_t transfer, size_t size);
int payload_explain_echo(struct link *link, uint64_t transfer, size_t size);

/* For the server, which cannot know a datagram's number: its bytes must be those of one pattern. */
int payload_check_request(struct link *link, uint64_t transfer);
