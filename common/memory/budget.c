#include "memory/budget.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/statvfs.h>

#include "base/arith.h"
#include "base/sysfile.h"
#include "base/text.h"

struct cgroup_version {
	const char *controller; /* as /proc/self/cgroup names it */
	const char *mount, *limit, *usage, *reclaimable;
};

static const struct cgroup_version versions[] = {
	{ "::", "/sys/fs/cgroup", "memory.max", "memory.current", "inactive_file" },
	{ ":memory:", "/sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes",
	  "total_inactive_file" },
};

static uint64_t less(uint64_t a, uint64_t b)
{
	return a - min_u64(a, b);
}

static uint64_t group_value(const struct cgroup_version *version, const char *group,
			    const char *file, const char *prefix, uint64_t otherwise)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s%s/%s", version->mount, group, file);
	return sysfile_number(path, prefix, otherwise);
}

/* A limit on any ancestor counts too. */
static uint64_t room_in_group(const struct cgroup_version *v, char *group)
{
	uint64_t room = UINT64_MAX;

	for (char *end = group + strlen(group); end; end = strrchr(group, '/')) {
		*end = '\0';

		uint64_t used = less(group_value(v, group, v->usage, "", 0),
				     group_value(v, group, "memory.stat", v->reclaimable, 0));

		room = min_u64(room, less(group_value(v, group, v->limit, "", UINT64_MAX), used));
	}
	return room;
}

static uint64_t room_in_cgroups(void)
{
	FILE *file = fopen("/proc/self/cgroup", "re");
	uint64_t room = UINT64_MAX;
	char line[1024];

	if (!file)
		return room;
	while (fgets(line, sizeof(line), file)) {
		for (const struct cgroup_version *v = versions; v < versions + LENGTH(versions);
		     v++) {
			char *at = strstr(line, v->controller);

			if (at)
				room = min_u64(
					room,
					room_in_group(v, text_trim(at + strlen(v->controller))));
		}
	}
	fclose(file);
	return room;
}

uint64_t memory_available(void)
{
	uint64_t host = mul_u64(sysfile_number("/proc/meminfo", "MemAvailable", UINT64_MAX), KIB);

	return min_u64(host, room_in_cgroups());
}

uint64_t memory_resident(void)
{
	return sysfile_number("/proc/self/status", "VmRSS", 0) * KIB;
}

uint64_t shared_memory_available(void)
{
	struct statvfs room;

	if (statvfs("/dev/shm", &room))
		return 0;
	/* A tmpfs without a limit has no blocks. */
	return room.f_blocks ? mul_u64(room.f_bavail, room.f_frsize) : UINT64_MAX;
}
