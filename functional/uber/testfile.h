/* The text of a .test file of fabtests. man/fabmark-matrix.7.md has the format. */
#pragma once

#include "axes.h"
#include "base/error.h"

#define TESTFILE_BYTES_MAX 100000
#define TESTFILE_COMBINATIONS_MAX 500000

struct testfile {
	struct product *blocks;
	size_t count;
};

/* `name` is for messages. The caller frees `file->blocks`, after a failure too. */
int testfile_parse(struct testfile *file, const char *name, const char *text, struct error *err);
