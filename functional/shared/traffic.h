/* Parts of cases about messages. A `kind` is FI_MSG or FI_TAGGED. */
#pragma once

#include "conform/test.h"

/*
 * The sizes of -S, and the largest of them. Default sizes are cut to `limit`; a size that was named
 * and is larger skips the case, which then names the `attribute`.
 */
const struct size_list *sizes_within(struct trial *t, size_t limit, const char *attribute);
const struct size_list *message_sizes(struct port *port);
size_t largest_size(const struct size_list *sizes);

/* The most payload that can be injected; 0 if none can. */
size_t inject_room(const struct port *port);

/* As post_send and post_recv. The tag, if the kind has one, is 0. */
struct op *post_send_as(struct block *block, uint64_t kind, size_t size, uint64_t seed);
struct op *post_recv_from(struct block *block, uint64_t kind, fi_addr_t source);

/* Waits until one of these has an entry, which it leaves unread. NULL stands for none. */
size_t await_first(struct trial *t, struct op *const *ops, size_t count, const char *what);

/* As await_message, for a message that must pass the other receives by. Takes its own off them. */
const struct completion *await_match(struct op **receives, size_t count, size_t match, size_t size,
				     uint64_t seed);

/* A second endpoint of the client, which can send to the server's only one. */
struct sibling {
	struct port *port; /* at the client */
	struct name name;  /* at the server, which has not inserted it */
};

struct sibling sibling_open(struct port *first);

/* For cases whose messages may come before their receives. */
#define RETRIED .feature = "resource management (FI_RM_ENABLED)", .refine = ask_for_retries
void ask_for_retries(struct fi_info *hints, const struct config *cfg);
