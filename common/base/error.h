/* A failure is an exit status and one sentence that says why. */
#pragma once

#include <stdbool.h>

/* Every other failure exits with its errno. */
enum status {
	STATUS_FAILED = 1, /* bad usage, or a check that failed */
	STATUS_MISMATCH = 5,
	STATUS_UNSUPPORTED = 61,
	STATUS_TIMEOUT = 110,
};

struct error {
	int status;
	char text[768];
};

/* Keeps the first failure, since later ones are its consequences. */
__attribute__((format(printf, 3, 4), cold)) void error_set(struct error *err, int status,
							   const char *format, ...);

/* As error_set, with the status and the closing words taken from an errno. */
__attribute__((format(printf, 3, 4), cold)) void error_set_errno(struct error *err, int code,
								 const char *format, ...);

/* The exit status for an errno; never one that scripts read as "skipped" or "bad data". */
int status_of_errno(int code);

/* The status of an error that is known to be set, in a form that analysers see is not 0. */
static inline int error_status(const struct error *err)
{
	int status = err->status;

	return status ? status : STATUS_FAILED;
}

#define fail(err, ...) (error_set(err, __VA_ARGS__), error_status(err))
#define fail_errno(err, ...) (error_set_errno(err, __VA_ARGS__), error_status(err))

#define TRY(call)                                                                                  \
	do {                                                                                       \
		int status_ = (call);                                                              \
		if (__builtin_expect(status_, 0))                                                  \
			return status_;                                                            \
	} while (0)

/* For bookkeeping allocations, which fail only when nothing else would work either. */
__attribute__((returns_nonnull)) void *must(void *allocation);
