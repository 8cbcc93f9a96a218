/* NVIDIA GPUs. The libraries are loaded only for -D cuda, so one binary runs everywhere. */
#include "memory/device.h"

#ifndef HAVE_CUDA

static int cuda_open(struct device *device, struct error *err)
{
	(void)device;
	return fail(err, STATUS_UNSUPPORTED,
		    "-D cuda: fabmark was built without the CUDA toolkit's headers; install the "
		    "toolkit and build again with 'make CUDA_HOME=DIR'");
}

const struct device_driver cuda_driver = { .open = cuda_open };

#else

#include <cuda.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/sysfile.h"

/* Only calls that are the same in versions 12 and 13; cudaDeviceProp, for one, is not. */
/* clang-format off */
#define RUNTIME_CALLS(X) \
	X(cudaGetDeviceCount) X(cudaSetDevice) X(cudaRuntimeGetVersion) X(cudaDriverGetVersion) \
	X(cudaGetErrorString) X(cudaDeviceGetPCIBusId) X(cudaMemGetInfo) X(cudaMalloc) X(cudaFree) \
	X(cudaHostRegister) X(cudaHostUnregister) X(cudaMemcpyAsync) X(cudaDeviceSynchronize) \
	X(cudaStreamCreateWithFlags) X(cudaStreamDestroy) X(cudaStreamSynchronize)
#define DRIVER_CALLS(X) \
	X(cuDeviceGet) X(cuDeviceGetName) X(cuPointerSetAttribute) X(cuMemGetHandleForAddressRange)

#define DECLARE(call) __typeof__(call) *(call);
#define RESOLVE(call) if (!(cuda->call = dlsym(library, #call))) return lacks(#call, err);

struct cuda {
	RUNTIME_CALLS(DECLARE)
	DRIVER_CALLS(DECLARE)
};
/* clang-format on */

#define NO_DRIVER                                                                                  \
	"-D cuda: no NVIDIA driver is installed or loaded; install one, and try nvidia-smi"

static int lacks(const char *call, struct error *err)
{
	return fail(err, STATUS_UNSUPPORTED,
		    "-D cuda: this CUDA lacks %s; install version 12 or 13", call);
}

static int load_runtime(struct cuda *cuda, struct error *err)
{
	void *library = dlopen("libcudart.so.13", RTLD_NOW);

	if (!library)
		library = dlopen("libcudart.so.12", RTLD_NOW);
	if (!library)
		return fail(err, STATUS_UNSUPPORTED,
			    "-D cuda: neither libcudart.so.13 nor libcudart.so.12 can be loaded; "
			    "install "
			    "the CUDA runtime, or add its folder to LD_LIBRARY_PATH");
	RUNTIME_CALLS(RESOLVE)
	return 0;
}

static int load_driver(struct cuda *cuda, struct error *err)
{
	void *library = dlopen("libcuda.so.1", RTLD_NOW);

	if (!library)
		return fail(err, STATUS_UNSUPPORTED, NO_DRIVER);
	DRIVER_CALLS(RESOLVE)
	return 0;
}

static int checked(const struct device *device, cudaError_t code, const char *call,
		   struct error *err)
{
	const struct cuda *cuda = device->state;

	if (code == cudaSuccess)
		return 0;
	return fail(err, code == cudaErrorMemoryAllocation ? ENOMEM : STATUS_FAILED,
		    "%s failed on GPU %d: %s", call, device->index, cuda->cudaGetErrorString(code));
}

#define API(device) ((const struct cuda *)(device)->state)
#define CALL(device, err, call, ...) checked(device, API(device)->call(__VA_ARGS__), #call, err)

static int find_device(struct device *device, struct error *err)
{
	int count = 0, driver = 0, runtime = 0;
	cudaError_t code = API(device)->cudaGetDeviceCount(&count);
	char module[32] = "unknown";

	API(device)->cudaDriverGetVersion(&driver);
	API(device)->cudaRuntimeGetVersion(&runtime);
	sysfile_text("/sys/module/nvidia/version", "", module, sizeof(module));
	snprintf(device->driver_version, sizeof(device->driver_version), "%s (CUDA %d.%d)", module,
		 driver / 1000, driver % 1000 / 10);
	snprintf(device->runtime_version, sizeof(device->runtime_version), "%d.%d", runtime / 1000,
		 runtime % 1000 / 10);
	if (!driver)
		return fail(err, STATUS_UNSUPPORTED, NO_DRIVER);
	if (code == cudaErrorInsufficientDriver)
		return fail(err, STATUS_UNSUPPORTED,
			    "-D cuda: driver %s is too old for runtime %s; update the driver, or "
			    "put an "
			    "older runtime alone on the library path",
			    device->driver_version, device->runtime_version);
	if (code != cudaSuccess && code != cudaErrorNoDevice)
		return fail(err, STATUS_UNSUPPORTED,
			    "-D cuda: CUDA does not start (%s); try nvidia-smi",
			    API(device)->cudaGetErrorString(code));
	if (device->index >= count)
		return fail(err, STATUS_UNSUPPORTED,
			    "-D cuda: there is no GPU %d, as %d are visible; check -i and "
			    "CUDA_VISIBLE_DEVICES",
			    device->index, count);
	return 0;
}

static int cuda_enter(const struct device *device, struct error *err)
{
	return CALL(device, err, cudaSetDevice, device->index);
}

static int cuda_open(struct device *device, struct error *err)
{
	CUdevice handle;

	device->state = must(calloc(1, sizeof(struct cuda)));
	TRY(load_runtime(device->state, err));
	TRY(find_device(device, err));
	TRY(load_driver(device->state, err));
	TRY(cuda_enter(device, err));
	if (API(device)->cuDeviceGet(&handle, device->index) ||
	    API(device)->cuDeviceGetName(device->name, sizeof(device->name), handle))
		return fail(err, STATUS_FAILED, "the driver cannot name GPU %d", device->index);
	return CALL(device, err, cudaDeviceGetPCIBusId, device->pci_address,
		    sizeof(device->pci_address), device->index);
}

static int cuda_alloc(const struct device *device, size_t size, void **memory, struct error *err)
{
	size_t available = 0, total = 0;

	TRY(cuda_enter(device, err));

	cudaError_t code = API(device)->cudaMalloc(memory, size);

	if (code == cudaErrorMemoryAllocation) {
		API(device)->cudaMemGetInfo(&available, &total);
		return fail(err, ENOMEM,
			    "a buffer needs %zu bytes on GPU %d, but %zu of its %zu are free; "
			    "lower -S, "
			    "-W or --slots",
			    size, device->index, available, total);
	}
	TRY(checked(device, code, "cudaMalloc", err));
	/* Without this, a copy could still be under way when a NIC touches the memory. */
	if (API(device)->cuPointerSetAttribute(&(unsigned){ 1 }, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS,
					       (CUdeviceptr)*memory))
		return fail(err, STATUS_FAILED, "cannot set SYNC_MEMOPS on GPU %d", device->index);
	return 0;
}

static void cuda_release(const struct device *device, void *memory)
{
	API(device)->cudaSetDevice(device->index);
	API(device)->cudaFree(memory);
}

static int cuda_export_dmabuf(const struct device *device, void *memory, size_t size, int *fd,
			      struct error *err)
{
	TRY(cuda_enter(device, err));

	CUresult code = API(device)->cuMemGetHandleForAddressRange(
		fd, (CUdeviceptr)memory, size, CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD, 0);

	if (code)
		return fail(
			err, STATUS_UNSUPPORTED,
			"GPU %d cannot export a dmabuf (CUDA error %d); that takes NVIDIA's open "
			"kernel driver and Linux 5.12 or later",
			device->index, code);
	return 0;
}

static int cuda_pin(const struct device *device, void *memory, size_t size, struct error *err)
{
	TRY(cuda_enter(device, err));
	return CALL(device, err, cudaHostRegister, memory, size, cudaHostRegisterPortable);
}

static void cuda_unpin(const struct device *device, void *memory)
{
	API(device)->cudaSetDevice(device->index);
	API(device)->cudaHostUnregister(memory);
}

static int cuda_open_queue(const struct device *device, void **queue, struct error *err)
{
	TRY(cuda_enter(device, err));
	return CALL(device, err, cudaStreamCreateWithFlags, (cudaStream_t *)queue,
		    cudaStreamNonBlocking);
}

static void cuda_close_queue(const struct device *device, void *queue)
{
	API(device)->cudaSetDevice(device->index);
	API(device)->cudaStreamSynchronize(queue);
	API(device)->cudaStreamDestroy(queue);
}

static int cuda_copy(const struct device *device, void *queue, void *to, const void *from,
		     size_t size, struct error *err)
{
	TRY(cuda_enter(device, err));
	return CALL(device, err, cudaMemcpyAsync, to, from, size, cudaMemcpyDefault, queue);
}

static int cuda_await(const struct device *device, void *queue, struct error *err)
{
	TRY(cuda_enter(device, err));
	return queue ? CALL(device, err, cudaStreamSynchronize, queue)
		     : checked(device, API(device)->cudaDeviceSynchronize(),
			       "cudaDeviceSynchronize", err);
}

const struct device_driver cuda_driver = {
	.open = cuda_open,
	.enter = cuda_enter,
	.alloc = cuda_alloc,
	.release = cuda_release,
	.export_dmabuf = cuda_export_dmabuf,
	.pin = cuda_pin,
	.unpin = cuda_unpin,
	.open_queue = cuda_open_queue,
	.close_queue = cuda_close_queue,
	.copy = cuda_copy,
	.await = cuda_await,
};

#endif
