/* Requests for a domain's deferred work queue. */
#pragma once

#include <rdma/fi_trigger.h>

#include "conform/block.h"

#define WORK_TAG 0x5a5a

/* The transfer is all of `local`. Atomics swap one FI_UINT64, and may need the other two blocks. */
struct work_plan {
	enum fi_op_type type;
	struct fid_ep *ep;
	struct block *local, *result, *compare;
	struct remote remote;
	uint64_t flags;
};

/* A request that lacks only its counters and threshold. It lasts as long as the case. */
struct fi_deferred_work *work_new(const struct work_plan *plan);
