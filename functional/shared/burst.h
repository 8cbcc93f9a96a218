/* Several messages from client to server at once, each with its own buffer and pattern. */
#pragma once

#include "traffic.h"

struct burst {
	struct port *port;
	size_t count;
	uint64_t kind;     /* FI_MSG or FI_TAGGED */
	bool has_own_tags; /* else all have the tag 0; the last one's receive is posted first */
	bool has_data;     /* remote CQ data */
	bool is_ordered;   /* else any message may take any receive that it matches */

	/* Of the current round. Message i has the pattern `seed + i`. */
	size_t size;
	uint64_t seed;
	struct block **blocks;
	struct op **ops;
	size_t posted;
};

/* Gives it new buffers. A sender that brings its own buffer does without. */
void burst_equip(struct burst *burst, size_t room);

/* Starts a round, on both sides. */
void burst_begin(struct burst *burst, size_t size);

/* Posts as many sends as the provider takes while the peer has no receive for them. */
void burst_send_ahead(struct burst *burst);

/* Posts the client's remaining sends, or the server's receives. */
void burst_post(struct burst *burst);

/*
 * Which of `count` messages, with the patterns from `seed` on, the block holds; it is then ticked
 * off. If it holds none that is still due, the first that is.
 */
size_t burst_identify(struct block *block, size_t size, uint64_t seed, bool *has_come,
		      size_t count);

/* Awaits them. Each message must arrive once, and whole. */
void burst_await(struct burst *burst);

/* A round in which the sends come first. Both sides call it, on a port that has carried a message.
 */
void burst_unexpected(struct burst *burst);
