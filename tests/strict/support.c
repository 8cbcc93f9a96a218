/* Ending the process, memory and time. */
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "strict.h"

#define EXIT_FATAL 98
#define EXIT_VIOLATION 99
#define NS_PER_S 1000000000ULL
#define NAP_NS 50000

/* One write, so that the lines of two processes do not mix. */
static void say(const char *kind, const char *format, va_list args)
{
	char text[400];

	vsnprintf(text, sizeof(text), format, args);
	dprintf(STDERR_FILENO, "strict provider: %s: %s\n", kind, text);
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
	void *memory = calloc(1, size ? size : 1);

	if (!memory)
		fatal("out of memory");
	return memory;
}

uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * NS_PER_S + now.tv_nsec;
}

uint64_t deadline_after(int timeout_ms)
{
	return timeout_ms < 0 ? UINT64_MAX : now_ns() + timeout_ms * NS_PER_MS;
}

void sleep_ns(uint64_t duration)
{
	struct timespec left = { (time_t)(duration / NS_PER_S), (long)(duration % NS_PER_S) };

	while (nanosleep(&left, &left) && errno == EINTR)
		continue;
}

/* Waits poll, because a wait inside the real provider would sleep through held operations. */
bool nap_before(uint64_t deadline)
{
	if (now_ns() >= deadline)
		return false;
	sleep_ns(NAP_NS);
	return true;
}
