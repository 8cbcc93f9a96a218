/* What the libFuzzer harnesses share. `make fuzz` runs each, starting from seeds/NAME. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "config/options.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* It takes every option that a benchmark can. */
static const struct program fuzzed_program = { "fi_fuzzed",
					       .options = ~(OPTS_CASES | OPTS_NO_PROGRAM),
					       SETTINGS({ "op", "write|read|msg|tagged|fetch" }) };

static inline char *text_of(const uint8_t *data, size_t size)
{
	return memcpy(must(calloc(1, size + 1)), data, size);
}

struct file {
	int fd;
	char path[32];
};

static inline struct file file_of(const uint8_t *data, size_t size)
{
	struct file file = { memfd_create("input", 0) };

	if (write(file.fd, data, size) != (ssize_t)size)
		abort();
	snprintf(file.path, sizeof(file.path), "/proc/self/fd/%d", file.fd);
	return file;
}

/* A failure must say why, and a success must not. */
static inline void check_outcome(int status, const struct error *err)
{
	if (!status != !err->text[0])
		abort();
}
