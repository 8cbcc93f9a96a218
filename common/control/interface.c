#include "control/interface.h"

#include <errno.h>
#include <ifaddrs.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if_arp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/text.h"

static bool is_usable(const struct ifaddrs *entry)
{
	const struct address *address = (const struct address *)entry->ifa_addr;

	if (!address || !(entry->ifa_flags & IFF_UP) || !(entry->ifa_flags & IFF_RUNNING))
		return false;
	return entry->ifa_addr->sa_family == AF_INET ||
	       (entry->ifa_addr->sa_family == AF_INET6 &&
		!IN6_IS_ADDR_LINKLOCAL(&address->in6.sin6_addr));
}

int interfaces_read(struct interface_list *list, struct error *err)
{
	struct ifaddrs *all;

	*list = (struct interface_list){ 0 };
	if (getifaddrs(&all))
		return fail_errno(err, errno, "cannot list the network interfaces");
	for (const struct ifaddrs *entry = all; entry; entry = entry->ifa_next) {
		if (!is_usable(entry))
			continue;
		list->items =
			must(reallocarray(list->items, list->count + 1, sizeof(*list->items)));

		struct interface *item = memset(&list->items[list->count++], 0, sizeof(*item));

		/* An IPv4 alias is listed as "eth0:1". */
		snprintf(item->name, sizeof(item->name), "%.*s", (int)strcspn(entry->ifa_name, ":"),
			 entry->ifa_name);
		memcpy(&item->address, entry->ifa_addr,
		       address_size((const struct address *)entry->ifa_addr));
	}
	freeifaddrs(all);
	return 0;
}

/* By ioctl, since /sys may show another network namespace's interfaces. */
struct interface_facts interface_facts(const char *name)
{
	struct ethtool_drvinfo about = { .cmd = ETHTOOL_GDRVINFO };
	struct ethtool_cmd link = { .cmd = ETHTOOL_GSET };
	int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct ifreq request = { 0 };

	snprintf(request.ifr_name, sizeof(request.ifr_name), "%s", name);
	request.ifr_data = (char *)&about;
	ioctl(fd, SIOCETHTOOL, &request);
	request.ifr_data = (char *)&link;
	ioctl(fd, SIOCETHTOOL, &request);

	bool has_type = !ioctl(fd, SIOCGIFHWADDR, &request);
	enum medium medium =
		has_type ? medium_of(request.ifr_hwaddr.sa_family, about.driver) : MEDIUM_OTHER;
	uint32_t speed = (uint32_t)link.speed_hi << 16 | link.speed;
	struct interface_facts facts = {
		{ medium, medium == MEDIUM_OTHER || speed > INT32_MAX ? 0 : speed },
		.mtu = ioctl(fd, SIOCGIFMTU, &request) ? 0 : request.ifr_mtu
	};

	close(fd);
	snprintf(facts.driver, sizeof(facts.driver), "%.31s", about.driver);
	snprintf(facts.firmware, sizeof(facts.firmware), "%.31s", about.fw_version);
	snprintf(facts.bus_address, sizeof(facts.bus_address), "%.31s", about.bus_info);
	return facts;
}

enum medium medium_of(unsigned link_type, const char *driver)
{
	if (link_type == ARPHRD_LOOPBACK)
		return MEDIUM_LOOPBACK;
	/* Omni-Path's IP interfaces are of this type too. */
	if (link_type == ARPHRD_INFINIBAND)
		return MEDIUM_INFINIBAND;
	/* Slingshot, Aries, BXI and Omni-Path's virtual NIC all pose as Ethernet. */
	if (text_matches(driver, "cxi*|ipogif|bxi*|ptlnet|opa_vnic", '|'))
		return MEDIUM_FABRIC;
	if (link_type != ARPHRD_ETHER || text_among(driver, "tun|vxlan|geneve|dummy"))
		return MEDIUM_OTHER;
	return MEDIUM_ETHERNET;
}

const char *medium_name(enum medium medium)
{
	static const char *const names[MEDIUM_COUNT] = { "other", "ethernet", "fabric",
							 "infiniband", "loopback" };

	return names[medium];
}

int grade_compare(struct grade a, struct grade b)
{
	if (a.medium != b.medium)
		return a.medium > b.medium ? 1 : -1;
	return (a.mbit_per_s > b.mbit_per_s) - (a.mbit_per_s < b.mbit_per_s);
}

struct grade grade_of_path(struct grade one_end, struct grade other_end)
{
	uint32_t one = one_end.mbit_per_s, other = other_end.mbit_per_s;

	return (struct grade){ one_end.medium < other_end.medium ? one_end.medium
								 : other_end.medium,
			       one < other ? one : other };
}
