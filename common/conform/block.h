/*
 * A registered buffer between guard bytes, on the device if -D says so. It remembers what it should
 * hold: every byte, guards too, that the case did not fill, expect or ignore must end as it began.
 */
#pragma once

#include "conform/port.h"

struct block {
	char *data; /* as the provider addresses it; on a device the host must not touch it */
	size_t size;
	void *desc;
	struct fid_mr *mr; /* NULL if nothing called for a registration */

	/* Messages start this much before `data`, and their lengths include it (FI_MSG_PREFIX). */
	size_t send_prefix, recv_prefix;

	struct port *port;
	struct buffer buffer;
	struct region region;
	size_t start; /* of `data` in the buffer */
	uint8_t *model, *is_ignored;
	unsigned number;
	struct block *next;
};

struct block_plan {
	uint64_t access; /* 0: all that the capabilities allow */
	bool on_host;    /* whatever -D says; only host memory can be injected */
	bool is_exact;   /* the region leaves out the guards, and any room for a prefix */
	bool is_bare;    /* it remembers nothing, which is faster: only write, read and look */
	struct fid_cntr *counter; /* of remote writes to the region */
	size_t skew;              /* bytes by which `data` misses its alignment */
};

struct block *block_new(struct port *port, size_t size);
struct block *block_planned(struct port *port, size_t size, const struct block_plan *plan);

/* Close its region early, and open it again. */
void block_unregister(struct block *block);
void block_register(struct block *block, const struct block_plan *plan);

/* Patterns of different seeds differ throughout, and each starts afresh at `at`. */
void block_fill(struct block *block, size_t at, size_t size, uint64_t seed);
void block_expect(struct block *block, size_t at, size_t size, uint64_t seed);

void block_write(struct block *block, size_t at, const void *bytes, size_t size);
void block_read(struct block *block, size_t at, void *bytes, size_t size);
void block_expect_bytes(struct block *block, size_t at, const void *bytes, size_t size);

/* The bytes as they are now, without a copy on the host. */
const uint8_t *block_look(struct block *block, size_t at, size_t size);

/* Whether the pattern is there yet. */
bool block_holds(struct block *block, size_t at, size_t size, uint64_t seed);

/* For bytes that the manual leaves undefined, until they are next filled or expected. */
void block_ignore(struct block *block, size_t at, size_t size);

/* Checks the whole block now, as the end of the case will. */
void block_audit(struct block *block);

/* The `data` of a peer's block. */
struct remote {
	uint64_t address, key;
};

/* Both sides call it; one that has nothing to offer gives NULL. */
struct remote block_trade(struct port *port, const struct block *ours);

/* The arguments "buf, len, desc" of a send or receive of `size` bytes of payload. */
#define SEND_ARGS(block, size)                                                                     \
	(block)->data - (block)->send_prefix, (size) + (block)->send_prefix, (block)->desc
#define RECV_ARGS(block, size)                                                                     \
	(block)->data - (block)->recv_prefix, (size) + (block)->recv_prefix, (block)->desc

/* The same as the first segment of a vector. */
static inline struct iovec send_iov(const struct block *block, size_t size)
{
	return (struct iovec){ block->data - block->send_prefix, size + block->send_prefix };
}

static inline struct iovec recv_iov(const struct block *block, size_t size)
{
	return (struct iovec){ block->data - block->recv_prefix, size + block->recv_prefix };
}
