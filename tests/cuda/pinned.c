/* Pinned host memory. Nothing is really locked, so the limit on locked memory does not apply. */
#include <unistd.h>

#include "double.h"

struct pin {
	struct pin *next;
	void *base;
	size_t size;
	bool owned; /* from cudaMallocHost */
};

static struct pin *pins;

bool is_pinned(const void *start, size_t len)
{
	for (const struct pin *each = pins; each; each = each->next)
		if (lies_within(start, len, each->base, each->size))
			return true;
	return false;
}

static void pin_add(void *base, size_t size, bool owned)
{
	struct pin *pin = allocate(sizeof(*pin));

	*pin = (struct pin){ pins, base, size, owned };
	pins = pin;
}

static bool pin_remove(const char *call, const void *base, bool owned)
{
	for (struct pin **at = &pins; *at; at = &(*at)->next) {
		struct pin *pin = *at;

		if (pin->base != base || pin->owned != owned)
			continue;
		require_no_copy(call, base, pin->size);
		*at = pin->next;
		free(pin);
		return true;
	}
	return false;
}

static cudaError_t host_register(void *base, size_t size)
{
	if (!base || !size || allocation_near(base))
		return cudaErrorInvalidValue;
	for (const struct pin *each = pins; each; each = each->next)
		if (overlaps(base, size, each->base, each->size))
			return cudaErrorHostMemoryAlreadyRegistered;
	pin_add(base, size, false);
	return cudaSuccess;
}

cudaError_t cudaHostRegister(void *ptr, size_t size, unsigned int flags)
{
	cudaError_t error = enter(__func__);

	(void)flags;
	return leave(error ? error : host_register(ptr, size));
}

cudaError_t cudaHostUnregister(void *ptr)
{
	cudaError_t error = enter(__func__);

	if (!error && !pin_remove(__func__, ptr, false))
		error = cudaErrorHostMemoryNotRegistered;
	return leave(error);
}

cudaError_t cudaMallocHost(void **ptr, size_t size)
{
	cudaError_t error = enter(__func__);

	*ptr = NULL;
	if (error || !size)
		return leave(error);
	chosen_device(__func__);
	if (posix_memalign(ptr, getpagesize(), size))
		return leave(cudaErrorMemoryAllocation);
	pin_add(*ptr, size, true);
	return leave(cudaSuccess);
}

cudaError_t cudaFreeHost(void *ptr)
{
	cudaError_t error = enter(__func__);

	if (error || !ptr)
		return leave(error);
	if (!pin_remove(__func__, ptr, true))
		return leave(cudaErrorInvalidValue);
	free(ptr);
	return leave(cudaSuccess);
}
