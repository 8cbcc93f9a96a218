#pragma once

#include <stdint.h>

/* Bytes of host memory that this process can take without swapping or being killed. */
uint64_t memory_available(void);

/* Bytes that this process holds now, the provider's included. */
uint64_t memory_resident(void);

/* Bytes free in /dev/shm. */
uint64_t shared_memory_available(void);
