#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

void error_set(struct error *err, int status, const char *format, ...)
{
	va_list args;

	if (err->status)
		return;
	err->status = status;
	va_start(args, format);
	vsnprintf(err->text, sizeof(err->text), format, args);
	va_end(args);
}

void error_set_errno(struct error *err, int code, const char *format, ...)
{
	char what[sizeof(err->text)];
	va_list args;

	va_start(args, format);
	vsnprintf(what, sizeof(what), format, args);
	va_end(args);
	error_set(err, status_of_errno(code), "%s: %s", what, strerror(code));
}

int status_of_errno(int code)
{
	bool misleading = code == EIO || code == ENOSYS || code == ENODATA;

	return code <= 0 || code > 125 || misleading ? STATUS_FAILED : code;
}

void *must(void *allocation)
{
	if (!allocation) {
		fprintf(stderr, "%s: out of memory\n", program_invocation_short_name);
		_exit(ENOMEM);
	}
	return allocation;
}
