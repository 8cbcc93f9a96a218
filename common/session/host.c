#include "session/host.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/arith.h"
#include "base/sysfile.h"
#include "base/text.h"
#include "base/version.h"
#include "fabric/hints.h"

static json_t *file_text(const char *path, const char *prefix)
{
	char text[256];

	return text_json(sysfile_text(path, prefix, text, sizeof(text)) ? text : NULL);
}

static json_t *version_text(uint32_t version)
{
	return json_sprintf("%u.%u", FI_MAJOR(version), FI_MINOR(version));
}

json_t *host_describe(void)
{
	struct utsname system;

	uname(&system);
	return json_pack("{s:o,s:o,s:o,s:o,s:i,s:o,s:s,s:o,s:o}", "name",
			 text_json(system.nodename), "kernel", text_json(system.release), "machine",
			 text_json(system.machine), "cpu", file_text("/proc/cpuinfo", "model name"),
			 "cpus", (int)sysconf(_SC_NPROCESSORS_ONLN), "transparent_huge_pages",
			 file_text("/sys/kernel/mm/transparent_hugepage/enabled", ""), "fabmark",
			 FABMARK_VERSION, "libfabric", version_text(fi_version()), "libfabric_api",
			 version_text(api_version()));
}

json_t *host_identity(void)
{
	return file_text("/proc/sys/kernel/random/boot_id", "");
}

json_t *host_network(void)
{
	struct stat namespace;

	return stat("/proc/self/ns/net", &namespace) ? json_null()
						     : json_integer((json_int_t) namespace.st_ino);
}

static bool is_secret(const char *name)
{
	static const char *const marks[] = { "KEY",  "SECRET", "TOKEN", "PASS",
					     "AUTH", "CRED",   "UUID" };

	for (size_t i = 0; i < LENGTH(marks); i++)
		if (strcasestr(name, marks[i]))
			return true;
	return false;
}

json_t *host_environment(void)
{
	json_t *variables = json_object();

	for (char **entry = environ; *entry; entry++) {
		const char *value = strchr(*entry, '=');
		char name[128];

		if (strncmp(*entry, "FI_", 3) != 0 || !value)
			continue;
		snprintf(name, sizeof(name), "%.*s", (int)(value - *entry), *entry);
		json_object_set_new(variables, name,
				    text_json(is_secret(name) ? "***" : value + 1));
	}
	return variables;
}
