/* Choosing a device, and what the runtime says about itself and its devices. */
#include <stdio.h>

#include "double.h"

static _Thread_local int chosen = -1;

bool thread_has_device(void)
{
	return chosen >= 0;
}

int current_device(void)
{
	return thread_has_device() ? chosen : 0;
}

/* The real runtime would fall back on device 0, which hides the mistake on most machines. */
int chosen_device(const char *call)
{
	if (!thread_has_device())
		violation("%s: this thread never called cudaSetDevice", call);
	return chosen;
}

static cudaError_t enter_for(const char *call, int device)
{
	cudaError_t error = enter(call);

	if (!error && (device < 0 || device >= settings.devices))
		return cudaErrorInvalidDevice;
	return error;
}

cudaError_t cudaGetDeviceCount(int *count)
{
	cudaError_t error = enter(__func__);

	*count = error ? 0 : settings.devices;
	return leave(error);
}

cudaError_t cudaSetDevice(int device)
{
	cudaError_t error = enter_for(__func__, device);

	if (!error)
		chosen = device;
	return leave(error);
}

cudaError_t cudaDeviceGetPCIBusId(char *pciBusId, int len, int device)
{
	cudaError_t error = enter_for(__func__, device);

	if (!error && (len <= 0 || snprintf(pciBusId, len, "0000:%02x:00.0", device + 1) >= len))
		error = cudaErrorInvalidValue;
	return leave(error);
}

cudaError_t cudaRuntimeGetVersion(int *runtimeVersion)
{
	admit(__func__);
	*runtimeVersion = CUDART_VERSION;
	return cudaSuccess;
}

cudaError_t cudaDriverGetVersion(int *driverVersion)
{
	admit(__func__);
	*driverVersion = settings.has_driver ? CUDART_VERSION : 0;
	return cudaSuccess;
}

const char *cudaGetErrorString(cudaError_t error)
{
	admit(__func__);
	switch (error) {
	case cudaSuccess:
		return "no error";
	case cudaErrorInvalidValue:
		return "invalid argument";
	case cudaErrorMemoryAllocation:
		return "out of memory";
	case cudaErrorInsufficientDriver:
		return "CUDA driver version is insufficient for CUDA runtime version";
	case cudaErrorNoDevice:
		return "no CUDA-capable device is detected";
	case cudaErrorInvalidDevice:
		return "invalid device ordinal";
	case cudaErrorInvalidResourceHandle:
		return "invalid resource handle";
	case cudaErrorHostMemoryAlreadyRegistered:
		return "part or all of the requested memory range is already mapped";
	case cudaErrorHostMemoryNotRegistered:
		return "pointer does not correspond to a registered memory region";
	case cudaErrorLaunchFailure:
		return "unspecified launch failure";
	default:
		return "unrecognized error code";
	}
}
