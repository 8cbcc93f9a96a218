/* A link's memory: how it is shaped, allocated, registered and made known to the peer. */
#pragma once

#include "session/link.h"

struct slots slots_for(const struct link *link, uint64_t size);

/* The host memory that the link will take for these sizes. It need not be open yet. */
uint64_t buffers_host_bytes(const struct link *link, const struct size_list *sizes);

int buffers_open(struct link *link, const struct size_list *sizes);

/* Allocates a region like those of the link's banks, without registering it. */
int buffers_alloc_like(const struct link *link, struct region *region, size_t size,
		       bool huge_pages);

/* The two steps of closing, between which the endpoint goes. */
void buffers_unregister(struct link *link);
void buffers_free(struct link *link);
