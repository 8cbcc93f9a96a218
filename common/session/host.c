#include "session/host.h"

#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/arith.h"
#include "base/sysfile.h"
#include "base/text.h"
#include "base/version.h"
#include "control/interface.h"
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

static json_t *system_name(void)
{
	char text[256];

	if (!sysfile_text("/etc/os-release", "PRETTY_NAME=", text, sizeof(text)))
		return json_null();

	char *name = text + (text[0] == '"');

	name[strcspn(name, "\"")] = '\0';
	return text_json(name);
}

static json_t *numa_node_count(void)
{
	glob_t nodes;
	json_t *count = glob("/sys/devices/system/node/node[0-9]*", GLOB_NOSORT, NULL, &nodes)
				? json_null()
				: json_integer((json_int_t)nodes.gl_pathc);

	globfree(&nodes);
	return count;
}

json_t *host_describe(void)
{
	struct utsname system;

	uname(&system);
	return json_pack("{s:o,s:o,s:o,s:I,s:o,s:o,s:o,s:i,s:o,s:s,s:o,s:o}", "name",
			 text_json(system.nodename), "os", system_name(), "numa_nodes",
			 numa_node_count(), "memory_bytes",
			 (json_int_t)sysconf(_SC_PHYS_PAGES) * getpagesize(), "kernel",
			 text_json(system.release), "machine", text_json(system.machine), "cpu",
			 file_text("/proc/cpuinfo", "model name"), "cpus",
			 (int)sysconf(_SC_NPROCESSORS_ONLN), "transparent_huge_pages",
			 file_text("/sys/kernel/mm/transparent_hugepage/enabled", ""), "fabmark",
			 FABMARK_VERSION, "libfabric", version_text(fi_version()), "libfabric_api",
			 version_text(api_version()));
}

static json_t *known_text(const char *text)
{
	return text && *text && strcmp(text, "N/A") != 0 ? text_json(text) : json_null();
}

static json_t *known_number(uint64_t number)
{
	return number ? json_integer((json_int_t)number) : json_null();
}

/* RDMA providers describe their device; of the others, the domain is the interface. */
static struct interface_facts facts_of(const struct fi_info *info, const char **name)
{
	const struct fid_nic *nic = info->nic;
	struct interface_facts facts = interface_facts(*name = info->domain_attr->name);

	if (nic && nic->device_attr && nic->device_attr->name) {
		const struct fi_device_attr *device = nic->device_attr;

		*name = device->name;
		snprintf(facts.driver, sizeof(facts.driver), "%s",
			 device->driver ? device->driver : "");
		snprintf(facts.firmware, sizeof(facts.firmware), "%s",
			 device->firmware ? device->firmware : "");
	} else if (!facts.mtu) {
		*name = NULL;
	}
	if (nic && nic->link_attr && nic->link_attr->speed) {
		facts.grade.mbit_per_s = (uint32_t)(nic->link_attr->speed / 1000000);
		facts.mtu = (int)nic->link_attr->mtu;
	}
	if (nic && nic->bus_attr && nic->bus_attr->bus_type == FI_BUS_PCI) {
		const struct fi_pci_attr *pci = &nic->bus_attr->attr.pci;

		snprintf(facts.bus_address, sizeof(facts.bus_address), "%04x:%02x:%02x.%x",
			 pci->domain_id, pci->bus_id, pci->device_id, pci->function_id);
	}
	return facts;
}

json_t *host_nic(const struct fi_info *info)
{
	const char *name;
	struct interface_facts facts = facts_of(info, &name);
	char path[96];

	if (!name)
		return json_null();
	snprintf(path, sizeof(path), "/sys/bus/pci/devices/%s/numa_node", facts.bus_address);

	uint64_t node = sysfile_number(path, "", UINT64_MAX);

	return json_pack("{s:o,s:o,s:o,s:o,s:o,s:o,s:o}", "interface", text_json(name), "driver",
			 known_text(facts.driver), "firmware", known_text(facts.firmware), "mtu",
			 known_number((uint64_t)facts.mtu), "mbit_per_s",
			 known_number(facts.grade.mbit_per_s), "pci_address",
			 known_text(facts.bus_address), "numa_node",
			 node > INT32_MAX ? json_null() : json_integer((json_int_t)node));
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
