#pragma once

#include <stdint.h>

/* Bytes of host memory that this process can take without swapping or being killed. */
uint64_t memory_available(void);
