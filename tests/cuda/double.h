/* What the files of the CUDA double share. See README.md. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/types.h>

#include <cuda_runtime_api.h>

#pragma GCC visibility push(hidden)

#define MAX_DEVICES 8

struct settings {
	int devices;
	bool has_driver, has_dmabuf;
	uint64_t memory, copy_us, failing_sync;
	const char *log;
};

struct totals {
	uint64_t allocations[MAX_DEVICES], live, to_device, from_device;
};

struct dmabuf {
	struct dmabuf *next;
	dev_t filesystem;
	ino_t inode;
	char *base;
	size_t size;
};

struct allocation {
	struct allocation *next;
	char *base, *alias;
	size_t size;
	char *pages; /* the whole pages that hold it */
	size_t pages_size;
	int device;
	bool sync_memops;
	struct dmabuf *exports;
};

/* One lock, held between enter() and leave(), covers all state that threads share. */
extern struct settings settings;
extern struct totals totals;

static inline bool lies_within(const void *start, size_t len, const void *base, size_t size)
{
	/* Wraps around to a huge number for a start below the base. */
	size_t offset = (uintptr_t)start - (uintptr_t)base;

	return offset <= size && len <= size - offset;
}

static inline bool overlaps(const void *a, size_t a_len, const void *b, size_t b_len)
{
	return (uintptr_t)a < (uintptr_t)b + b_len && (uintptr_t)b < (uintptr_t)a + a_len;
}

/* settings.c */
void settings_load(void);

/* process.c */
_Noreturn void violation(const char *format, ...) __attribute__((format(printf, 1, 2)));
_Noreturn void fatal(const char *format, ...) __attribute__((format(printf, 1, 2)));
void *allocate(size_t size);
void lock(void);
void unlock(void);
bool is_in_use(void);
bool runtime_started(void);
void admit(const char *call);
cudaError_t enter(const char *call);
cudaError_t leave(cudaError_t error);

/* device.c */
bool thread_has_device(void);
int current_device(void);
int chosen_device(const char *call);

/* memory.c */
struct allocation *allocation_near(const void *address);

/* pinned.c */
bool is_pinned(const void *start, size_t len);

/* stream.c */
void require_no_copy(const char *call, const void *base, size_t size);

#pragma GCC visibility pop
