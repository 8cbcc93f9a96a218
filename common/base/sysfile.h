/* The kernel's small text files. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/*
 * Copies what follows `prefix` on the first line that starts with it, less the colon and the
 * white space around it. An empty prefix takes the first line.
 */
bool sysfile_text(const char *path, const char *prefix, char *value, size_t size);

/* The same as a number, or `otherwise` if there is none. */
uint64_t sysfile_number(const char *path, const char *prefix, uint64_t otherwise);
