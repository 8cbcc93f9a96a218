/* The way into and out of every call, and the ways a process ends. */
#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "double.h"

#define EXIT_FATAL 96
#define EXIT_VIOLATION 97

struct totals totals;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_once_t once = PTHREAD_ONCE_INIT;
static _Atomic pid_t owner;
static bool started;
static _Thread_local cudaError_t last_error;

/* One write, so that the lines of two processes do not mix. */
static void say(const char *kind, const char *format, va_list args)
{
	char text[400];

	vsnprintf(text, sizeof(text), format, args);
	dprintf(STDERR_FILENO, "cuda double: %s: %s\n", kind, text);
}

void violation(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	say("violation", format, args);
	va_end(args);
	_exit(EXIT_VIOLATION);
}

void fatal(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	say("fatal", format, args);
	va_end(args);
	_exit(EXIT_FATAL);
}

void *allocate(size_t size)
{
	void *memory = calloc(1, size);

	if (!memory)
		fatal("out of memory");
	return memory;
}

void lock(void)
{
	pthread_mutex_lock(&mutex);
}

void unlock(void)
{
	pthread_mutex_unlock(&mutex);
}

bool is_in_use(void)
{
	return owner == getpid();
}

bool runtime_started(void)
{
	return started;
}

static void start(void)
{
	settings_load();
	owner = getpid();
}

/* Comes before the lock, which a forked child may have inherited locked. */
void admit(const char *call)
{
	pthread_once(&once, start);
	if (!is_in_use())
		violation("%s: in a forked child, after the parent used CUDA", call);
}

/* Takes the lock even when it returns an error. */
cudaError_t enter(const char *call)
{
	admit(call);
	lock();
	if (!settings.has_driver)
		return cudaErrorInsufficientDriver;
	if (!settings.devices)
		return cudaErrorNoDevice;
	started = true;
	return cudaSuccess;
}

cudaError_t leave(cudaError_t error)
{
	unlock();
	if (error)
		last_error = error;
	return error;
}

cudaError_t cudaGetLastError(void)
{
	cudaError_t error = last_error;

	admit(__func__);
	last_error = cudaSuccess;
	return error;
}

/* The line fits the stream's buffer, so one write appends it and processes can share the file. */
__attribute__((destructor)) static void append_log(void)
{
	if (!is_in_use() || !settings.log)
		return;
	FILE *file = fopen(settings.log, "ae");

	if (!file)
		fatal("FAKE_CUDA_LOG: %s: %s", settings.log, strerror(errno));
	lock();
	fprintf(file, "{\"pid\": %d, \"allocations\": [", getpid());
	for (int i = 0; i < settings.devices; i++)
		fprintf(file, "%s%" PRIu64, i ? ", " : "", totals.allocations[i]);
	fprintf(file, "], \"to_device\": %" PRIu64 ", \"from_device\": %" PRIu64, totals.to_device,
		totals.from_device);
	fprintf(file, ", \"live\": %" PRIu64 "}\n", totals.live);
	unlock();
	if (fclose(file))
		fatal("FAKE_CUDA_LOG: %s: %s", settings.log, strerror(errno));
}
