/* The double's back door, for a simulated NIC. It needs no CUDA header. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct cuda_probe {
	char *base; /* as cudaMalloc returned it */
	size_t size;
	char *alias; /* where the host can reach the byte at `base` */
	int device;
	bool sync_memops;
	bool thread_has_device; /* the caller has called cudaSetDevice */
	char *export_base;      /* what `fd` exports; NULL unless it is from this allocation */
	size_t export_size;
};

/* False unless the address is in or just around a device allocation. `fd` may be -1. */
bool cuda_double_probe(const void *address, int fd, struct cuda_probe *probe);
