/* Streams and copies. A copy happens as late as CUDA allows: when the program waits for it. */
#include <errno.h>
#include <time.h>

#include "double.h"

#define NS_PER_US 1000ULL
#define NS_PER_S 1000000000ULL

struct CUstream_st {
	struct CUstream_st *next;
	int device;
	uint64_t due; /* of its last copy */
};

/* One end of a copy. */
struct place {
	char *bytes; /* the alias, for device memory */
	bool on_device;
};

struct copy {
	struct copy *next;
	cudaStream_t stream; /* NULL once that is destroyed */
	int device;
	uint64_t serial, due;
	struct place to, from;
	size_t len;
};

static struct CUstream_st *streams, default_streams[MAX_DEVICES];
static struct copy *copies, **copies_end = &copies; /* oldest first */
static uint64_t copies_queued, syncs_with_copies;

static uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * NS_PER_S + now.tv_nsec;
}

/* Without the lock, so that other threads' copies overlap with this wait. */
static void sleep_until(uint64_t due)
{
	struct timespec when = { (time_t)(due / NS_PER_S), (long)(due % NS_PER_S) };

	if (now_ns() >= due)
		return;
	unlock();
	while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &when, NULL) == EINTR)
		continue;
	lock();
}

void require_no_copy(const char *call, const void *base, size_t size)
{
	for (const struct copy *copy = copies; copy; copy = copy->next)
		if (overlaps(base, size, copy->to.bytes, copy->len) ||
		    overlaps(base, size, copy->from.bytes, copy->len))
			violation("%s: the memory has a copy pending", call);
}

/* NULL if the handle names no stream. */
static cudaStream_t stream_named(const char *call, cudaStream_t handle)
{
	int device = chosen_device(call);
	cudaStream_t stream = streams;

	if (!handle)
		return &default_streams[device];
	while (stream && stream != handle)
		stream = stream->next;
	if (stream && stream->device != device)
		violation("%s: the stream is of device %d, but device %d is current", call,
			  stream->device, device);
	return stream;
}

static struct place place_of(const char *call, const void *start, size_t len, bool must_be_pinned)
{
	const struct allocation *allocation = allocation_near(start);

	if (!allocation) {
		if (must_be_pinned && !is_pinned(start, len))
			violation("%s: %zu bytes at %p are not pinned, nor in an allocation", call,
				  len, start);
		return (struct place){ (char *)start, false };
	}
	if (!lies_within(start, len, allocation->base, allocation->size))
		violation("%s: %zu bytes at %p lie outside their allocation, %zu bytes at %p", call,
			  len, start, allocation->size, (void *)allocation->base);
	return (struct place){ allocation->alias + ((const char *)start - allocation->base), true };
}

static enum cudaMemcpyKind kind_of(struct place to, struct place from)
{
	if (from.on_device)
		return to.on_device ? cudaMemcpyDeviceToDevice : cudaMemcpyDeviceToHost;
	return to.on_device ? cudaMemcpyHostToDevice : cudaMemcpyHostToHost;
}

static cudaError_t enqueue(const char *call, cudaStream_t stream, void *dst, const void *src,
			   size_t len, enum cudaMemcpyKind kind, bool asynchronous)
{
	if (!stream)
		return cudaErrorInvalidResourceHandle;
	if (!len)
		return cudaSuccess;
	struct place to = place_of(call, dst, len, asynchronous);
	struct place from = place_of(call, src, len, asynchronous);

	if (!dst || !src || (kind != cudaMemcpyDefault && kind != kind_of(to, from)))
		return cudaErrorInvalidValue;
	struct copy *copy = allocate(sizeof(*copy));
	uint64_t now = now_ns();

	stream->due = (stream->due > now ? stream->due : now) + settings.copy_us * NS_PER_US;
	*copy = (struct copy){ .stream = stream,
			       .device = current_device(),
			       .serial = copies_queued++,
			       .due = stream->due,
			       .to = to,
			       .from = from,
			       .len = len };
	*copies_end = copy;
	copies_end = &copy->next;
	return cudaSuccess;
}

static void perform(const struct copy *copy)
{
	enum cudaMemcpyKind kind = kind_of(copy->to, copy->from);

	memmove(copy->to.bytes, copy->from.bytes, copy->len);
	totals.to_device += kind == cudaMemcpyHostToDevice ? copy->len : 0;
	totals.from_device += kind == cudaMemcpyDeviceToHost ? copy->len : 0;
}

static bool is_awaited(const struct copy *copy, cudaStream_t stream)
{
	return stream ? copy->stream == stream : copy->device == current_device();
}

/* Waits for one stream, or with NULL for the current device. */
static cudaError_t synchronize(cudaStream_t stream)
{
	/* Copies that other threads queue during the sleep are not due yet. */
	uint64_t horizon = copies_queued, due = 0;

	for (const struct copy *copy = copies; copy; copy = copy->next)
		if (is_awaited(copy, stream) && copy->due > due)
			due = copy->due;
	if (!due)
		return cudaSuccess;
	bool fails = syncs_with_copies++ == settings.failing_sync;
	struct copy **at = &copies;

	sleep_until(due);
	while (*at) {
		struct copy *copy = *at;

		if (copy->serial >= horizon || !is_awaited(copy, stream)) {
			at = &copy->next;
			continue;
		}
		if (!fails)
			perform(copy);
		*at = copy->next;
		free(copy);
	}
	copies_end = at;
	return fails ? cudaErrorLaunchFailure : cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void *dst, const void *src, size_t count, enum cudaMemcpyKind kind,
			    cudaStream_t stream)
{
	cudaError_t error = enter(__func__);

	if (error)
		return leave(error);
	return leave(
		enqueue(__func__, stream_named(__func__, stream), dst, src, count, kind, true));
}

cudaError_t cudaMemcpy(void *dst, const void *src, size_t count, enum cudaMemcpyKind kind)
{
	cudaError_t error = enter(__func__);

	if (error)
		return leave(error);
	cudaStream_t stream = stream_named(__func__, NULL);

	error = enqueue(__func__, stream, dst, src, count, kind, false);
	return leave(error ? error : synchronize(stream));
}

cudaError_t cudaDeviceSynchronize(void)
{
	cudaError_t error = enter(__func__);

	return leave(error ? error : synchronize(NULL));
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream)
{
	cudaError_t error = enter(__func__);

	if (error)
		return leave(error);
	stream = stream_named(__func__, stream);
	return leave(stream ? synchronize(stream) : cudaErrorInvalidResourceHandle);
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *pStream, unsigned int flags)
{
	cudaError_t error = enter(__func__);

	if (error)
		return leave(error);
	if (flags & ~cudaStreamNonBlocking)
		return leave(cudaErrorInvalidValue);
	cudaStream_t stream = allocate(sizeof(*stream));

	*stream = (struct CUstream_st){ .next = streams, .device = chosen_device(__func__) };
	*pStream = streams = stream;
	return leave(cudaSuccess);
}

/* Its copies stay pending, as in CUDA, and only cudaDeviceSynchronize can wait for them. */
cudaError_t cudaStreamDestroy(cudaStream_t stream)
{
	cudaError_t error = enter(__func__);
	cudaStream_t *at = &streams;

	if (error)
		return leave(error);
	if (!stream || !stream_named(__func__, stream))
		return leave(cudaErrorInvalidResourceHandle);
	for (struct copy *copy = copies; copy; copy = copy->next)
		if (copy->stream == stream)
			copy->stream = NULL;
	while (*at != stream)
		at = &(*at)->next;
	*at = stream->next;
	free(stream);
	return leave(cudaSuccess);
}
