/* The most that one transfer of a kind may carry: FI_MSG, FI_TAGGED, FI_RMA or FI_ATOMIC. */
#pragma once

#include "conform/test.h"

/* In bytes of payload. From 1.22, an endpoint may allow a kind less than its attributes do. */
size_t transfer_ceiling(const struct port *port, uint64_t kind);
size_t inject_ceiling(const struct port *port, uint64_t kind);
