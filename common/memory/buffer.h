/*
 * Memory that transfers move, of any kind. The host fills and checks a buffer through its view,
 * and the provider uses its wire address. For host memory these are all one place, and moving
 * between them does nothing.
 *
 *   view  --push-->  home  --stage out-->  wire
 *   view  <--pull--  home  <--stage in---  wire
 */
#pragma once

#include "memory/device.h"

struct buffer_plan {
	const struct device *device; /* NULL: host memory */
	bool staged, huge_pages;
};

struct buffer {
	char *home;
	char *view; /* pinned, if the home is on a device */
	char *wire; /* the home, or if staged a pinned host buffer of its own */
	size_t size;
	size_t mapped; /* size, rounded up to whole pages */
	const struct device *device;
	void *queue;
};

enum move {
	MOVE_PUSH,
	MOVE_PULL,
	MOVE_STAGE_OUT,
	MOVE_STAGE_IN
};

/* The first wrong byte. */
struct mismatch {
	size_t offset;
	uint8_t expected, found;
};

/* The host memory that a buffer takes. */
uint64_t buffer_host_bytes(const struct buffer_plan *plan, uint64_t size);

/* Allocates and writes the memory, so that no transfer pays for a page fault. */
int buffer_alloc(struct buffer *buffer, const struct buffer_plan *plan, size_t size,
		 struct error *err);
void buffer_free(struct buffer *buffer);

/* How much of this process's memory the kernel really has on huge pages. */
size_t huge_bytes_in_use(void);

static inline bool buffer_is_staged(const struct buffer *buffer)
{
	return buffer->wire != buffer->home;
}

/* Whether the provider is given device addresses. */
static inline bool buffer_is_direct(const struct buffer *buffer)
{
	return buffer->device && !buffer_is_staged(buffer);
}

/* Starts a move; buffer_await ends all that were started. */
int buffer_start(const struct buffer *buffer, enum move move, size_t at, size_t size,
		 struct error *err);
int buffer_await(const struct buffer *buffer, struct error *err);
int buffer_move(const struct buffer *buffer, enum move move, size_t at, size_t size,
		struct error *err);

/* Waits until what a NIC wrote to the home is visible to the device. */
int buffer_settle(const struct buffer *buffer, struct error *err);

/* Copies from one buffer's home to another's wire address. */
int buffer_forward(const struct buffer *to, const struct buffer *from, size_t at, size_t size,
		   struct error *err);

/* One byte at the wire address, wherever that is. */
int buffer_poke(const struct buffer *buffer, size_t at, uint8_t value, struct error *err);
int buffer_peek(const struct buffer *buffer, size_t at, uint8_t *value, struct error *err);

/* Writes to the view, and to any staging buffer, which would otherwise undo it on the way in. */
void buffer_prefill(const struct buffer *buffer, size_t at, const void *bytes, size_t size);

/* Whether the view has this pattern, or these bytes. */
bool buffer_holds(const struct buffer *buffer, size_t at, size_t size, uint64_t key,
		  struct mismatch *mismatch);
bool buffer_equals(const struct buffer *buffer, size_t at, const void *bytes, size_t size,
		   struct mismatch *mismatch);
