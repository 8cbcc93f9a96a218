/* The FAKE_CUDA_* environment variables. */
#include <ctype.h>
#include <errno.h>

#include "double.h"

struct settings settings;

static const char *variable(const char *name)
{
	const char *text = getenv(name);

	return text && *text ? text : NULL;
}

static uint64_t read_number(const char *name, uint64_t fallback, uint64_t limit)
{
	const char *text = variable(name);
	char *end;

	if (!text)
		return fallback;
	errno = 0;
	uint64_t number = strtoull(text, &end, 10);

	if (!isdigit((unsigned char)*text) || errno || *end || number > limit)
		fatal("%s: '%s' is not a number up to %ju", name, text, (uintmax_t)limit);
	return number;
}

void settings_load(void)
{
	const char *driver = variable("FAKE_CUDA_DRIVER");

	if (driver && strcmp(driver, "none") != 0)
		fatal("FAKE_CUDA_DRIVER: unknown word '%s'", driver);
	settings.has_driver = !driver;
	settings.devices = (int)read_number("FAKE_CUDA_DEVICES", 2, MAX_DEVICES);
	settings.memory = read_number("FAKE_CUDA_MEMORY", 4ULL << 30, INT64_MAX);
	settings.has_dmabuf = read_number("FAKE_CUDA_DMABUF", 1, 1);
	settings.copy_us = read_number("FAKE_CUDA_COPY_US", 0, UINT32_MAX);
	settings.failing_sync = read_number("FAKE_CUDA_FAIL_COPY", UINT64_MAX, UINT64_MAX);
	settings.log = variable("FAKE_CUDA_LOG");
}
