/* A job that mpirun, srun or prterun started, as PMIx tells of it. */
#pragma once

#include <jansson.h>
#include <stdatomic.h>
#include <stdint.h>

#include "base/error.h"

struct launcher {
	unsigned rank, size;
	bool is_one_host;
	char job[256];
	atomic_bool has_fenced;
	int fence_code;
};

/* Whether this process is a rank of such a job. */
bool launcher_is_present(void);

int launcher_open(struct launcher *launcher, struct error *err);

/* Rank 0 gives `*note`, and the others get it. That is the last use of the launcher. */
int launcher_pass(struct launcher *launcher, json_t **note, uint64_t timeout_ns, struct error *err);
