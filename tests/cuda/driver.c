/* The driver's calls. There is no cuInit: they work once a runtime call has started the driver. */
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cuda.h>

#include "double.h"

static CUresult enter_driver(const char *call)
{
	admit(call);
	lock();
	return runtime_started() ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

static CUresult leave_driver(CUresult result)
{
	unlock();
	return result;
}

static CUresult enter_for(const char *call, int device)
{
	CUresult result = enter_driver(call);

	if (!result && (device < 0 || device >= settings.devices))
		return CUDA_ERROR_INVALID_DEVICE;
	return result;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
	CUresult result = enter_for(__func__, ordinal);

	if (!result)
		*device = ordinal;
	return leave_driver(result);
}

CUresult cuDeviceGetName(char *name, int len, CUdevice dev)
{
	CUresult result = enter_for(__func__, dev);

	if (!result && len <= 0)
		result = CUDA_ERROR_INVALID_VALUE;
	if (!result)
		snprintf(name, len, "Fake GPU %d", dev);
	return leave_driver(result);
}

static CUresult set_attribute(const void *address, CUpointer_attribute attribute, const void *value)
{
	struct allocation *allocation = allocation_near(address);

	if (attribute != CU_POINTER_ATTRIBUTE_SYNC_MEMOPS || !value || !allocation ||
	    !lies_within(address, 1, allocation->base, allocation->size))
		return CUDA_ERROR_INVALID_VALUE;
	allocation->sync_memops = *(const unsigned *)value;
	return CUDA_SUCCESS;
}

CUresult cuPointerSetAttribute(const void *value, CUpointer_attribute attribute, CUdeviceptr ptr)
{
	CUresult result = enter_driver(__func__);

	return leave_driver(result ? result : set_attribute((void *)ptr, attribute, value));
}

/* Each export is an empty file of its own: its inode still identifies it after a dup. */
static CUresult export_range(char *base, size_t size, int *out)
{
	struct allocation *allocation = allocation_near(base);
	struct stat status;

	if (!settings.has_dmabuf)
		return CUDA_ERROR_NOT_SUPPORTED;
	if (!allocation || !size || ((uintptr_t)base | size) % getpagesize() ||
	    !lies_within(base, size, allocation->pages, allocation->pages_size))
		return CUDA_ERROR_INVALID_VALUE;
	int fd = memfd_create("dmabuf", MFD_CLOEXEC);

	if (fd < 0)
		return CUDA_ERROR_OPERATING_SYSTEM;
	if (fstat(fd, &status))
		fatal("cannot identify a new dmabuf");
	struct dmabuf *dmabuf = allocate(sizeof(*dmabuf));

	*dmabuf = (struct dmabuf){ allocation->exports, status.st_dev, status.st_ino, base, size };
	allocation->exports = dmabuf;
	*out = fd;
	return CUDA_SUCCESS;
}

CUresult cuMemGetHandleForAddressRange(void *handle, CUdeviceptr dptr, size_t size,
				       CUmemRangeHandleType handleType, unsigned long long flags)
{
	CUresult result = enter_driver(__func__);

	if (!result && (handleType != CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD || flags))
		result = CUDA_ERROR_INVALID_VALUE;
	return leave_driver(result ? result : export_range((char *)dptr, size, handle));
}
