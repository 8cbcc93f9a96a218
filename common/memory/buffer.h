/* Memory that transfers move. Everything above reaches its bytes through this interface. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

struct buffer {
	char *base;
	size_t size;
	size_t mapped; /* size, rounded up to whole pages */
};

/* The first wrong byte. */
struct mismatch {
	size_t offset;
	uint8_t expected, found;
};

/* Allocates and writes the memory, so that no transfer pays for a page fault. */
int buffer_alloc(struct buffer *buffer, size_t size, bool huge_pages, struct error *err);
void buffer_free(struct buffer *buffer);

/* How much of this process's memory the kernel really has on huge pages. */
size_t huge_bytes_in_use(void);

void buffer_write(const struct buffer *buffer, size_t at, const void *bytes, size_t size);
void buffer_read(const struct buffer *buffer, size_t at, void *bytes, size_t size);
void buffer_copy(const struct buffer *to, const struct buffer *from, size_t at, size_t size);
void buffer_clear(const struct buffer *buffer);

void buffer_fill(const struct buffer *buffer, size_t at, size_t size, uint64_t key);

/*
 * Makes the last byte differ from the pattern that is about to arrive. What is there already
 * is another pattern, but a byte of it could match by chance and hide a short transfer.
 */
void buffer_spoil(const struct buffer *buffer, size_t at, size_t size, uint64_t key);

bool buffer_holds(const struct buffer *buffer, size_t at, size_t size, uint64_t key,
		  struct mismatch *mismatch);
