/* Plain transfers, for the parts of a case that are not the call under test. */
#pragma once

#include "conform/block.h"

/* An operation on this block, whose entry must have the flags `kind`, such as FI_SEND | FI_MSG. */
PRINTF(3) struct op *op_on(struct block *block, uint64_t kind, const char *what, ...);

/* Each goes through the block's port. A send or write first fills the block with this pattern. */
struct op *post_send(struct block *block, size_t size, uint64_t seed);
struct op *post_tsend(struct block *block, size_t size, uint64_t seed, uint64_t tag);
struct op *post_write(struct block *block, size_t size, uint64_t seed, struct remote to);
struct op *post_read(struct block *block, size_t size, struct remote from);

/* These offer the whole block, to any sender. */
struct op *post_recv(struct block *block);
struct op *post_trecv(struct block *block, uint64_t tag, uint64_t ignore);

/* Stands for the entry of the next inbound writedata, with the receive that it may use up. */
struct op *post_notice(struct port *port);

/* Awaits an operation of op_on, and checks its flags and its queue. */
const struct completion *await_done(struct op *op);

/* The same for a receive, whose length and payload it also checks. */
const struct completion *await_message(struct op *op, size_t size, uint64_t seed);

/* One checked message from one side to the other. Both call it; without a peer, one side is both.
 */
void pass_message(struct port *port, bool from_client, size_t size, uint64_t seed);

/* Keeps the provider going until the peer's write has put this pattern in place. */
void await_pattern(struct block *block, size_t at, size_t size, uint64_t seed);

/* `size`, or the most that one message of this port can carry. */
size_t fitting(const struct port *port, size_t size);
