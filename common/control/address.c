#include "control/address.h"

#include <errno.h>
#include <netdb.h>
#include <string.h>
#include <unistd.h>

#include "control/signals.h"

static int look_up(const char *host, int family, int flags, struct address_list *list)
{
	struct addrinfo hints = { .ai_flags = flags,
				  .ai_family = family,
				  .ai_socktype = SOCK_STREAM },
			*found;
	int code = getaddrinfo(host, NULL, &hints, &found);

	memset(list, 0, sizeof(*list));
	if (code)
		return code;
	for (struct addrinfo *at = found; at && list->count < ADDRESSES_MAX; at = at->ai_next)
		memcpy(&list->items[list->count++], at->ai_addr, at->ai_addrlen);
	freeaddrinfo(found);
	return 0;
}

int address_resolve(const char *host, int family, struct address_list *list, struct error *err)
{
	/* A name server can take long, and there is nothing to wind down yet. */
	signals_release();

	int code = look_up(host, family, 0, list);

	signals_hold();
	if (code)
		return fail(err, STATUS_UNSUPPORTED, "cannot resolve '%s'%s: %s", host,
			    family == AF_INET    ? " to an IPv4 address"
			    : family == AF_INET6 ? " to an IPv6 address"
						 : "",
			    gai_strerror(code));
	return 0;
}

bool address_parse(const char *numeric, struct address *address)
{
	struct address_list list;
	bool valid = !look_up(numeric, AF_UNSPEC, AI_NUMERICHOST, &list);

	*address = list.items[0];
	return valid;
}

static struct address address_of(int fd, bool far_end)
{
	struct address address = { .in6 = { 0 } };
	socklen_t size = sizeof(address);

	(far_end ? getpeername : getsockname)(fd, &address.any, &size);
	if (address.any.sa_family == AF_INET6 && IN6_IS_ADDR_V4MAPPED(&address.in6.sin6_addr))
		address.in =
			(struct sockaddr_in){ .sin_family = AF_INET,
					      .sin_port = address.in6.sin6_port,
					      .sin_addr = { address.in6.sin6_addr.s6_addr32[3] } };
	return address;
}

struct address address_of_socket(int fd)
{
	return address_of(fd, false);
}

struct address address_of_peer(int fd)
{
	return address_of(fd, true);
}

int address_toward(const struct address *destination, struct address *source, struct error *err)
{
	/* Connecting a datagram socket consults the routes and sends nothing. */
	struct address target = address_with_port(*destination, 9);
	int fd = socket(target.any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0), status = 0;

	if (fd < 0 || connect(fd, &target.any, address_size(&target)))
		status = fail_errno(err, errno, "no way to %s", address_text(&target).text);
	*source = address_with_port(address_of_socket(fd), 0);
	close(fd);
	return status;
}

socklen_t address_size(const struct address *address)
{
	return address->any.sa_family == AF_INET ? sizeof(address->in) : sizeof(address->in6);
}

/* Both families keep the port in the same place. */
uint16_t address_port(const struct address *address)
{
	return ntohs(address->in.sin_port);
}

struct address address_with_port(struct address address, uint16_t port)
{
	address.in.sin_port = htons(port);
	return address;
}

bool address_equals(const struct address *a, const struct address *b)
{
	if (a->any.sa_family != b->any.sa_family)
		return false;
	if (a->any.sa_family == AF_INET)
		return a->in.sin_addr.s_addr == b->in.sin_addr.s_addr;
	return IN6_ARE_ADDR_EQUAL(&a->in6.sin6_addr, &b->in6.sin6_addr);
}

bool address_is_within(const struct address *address, const struct address *subnet, uint64_t bits)
{
	bool is_v4 = address->any.sa_family == AF_INET;
	const uint8_t *one =
		is_v4 ? (const uint8_t *)&address->in.sin_addr : address->in6.sin6_addr.s6_addr;
	const uint8_t *other =
		is_v4 ? (const uint8_t *)&subnet->in.sin_addr : subnet->in6.sin6_addr.s6_addr;

	if (address->any.sa_family != subnet->any.sa_family || bits > (is_v4 ? 32 : 128))
		return false;
	for (uint64_t bit = 0; bit < bits; bit++)
		if ((one[bit / 8] ^ other[bit / 8]) & (0x80 >> bit % 8))
			return false;
	return true;
}

bool address_is_loopback(const struct address *address)
{
	if (address->any.sa_family == AF_INET)
		return ntohl(address->in.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
	return IN6_IS_ADDR_LOOPBACK(&address->in6.sin6_addr);
}

bool address_is_wildcard(const struct address *address)
{
	if (address->any.sa_family == AF_INET)
		return address->in.sin_addr.s_addr == INADDR_ANY;
	return IN6_IS_ADDR_UNSPECIFIED(&address->in6.sin6_addr);
}

struct address_text address_text(const struct address *address)
{
	struct address_text text = { "" };

	getnameinfo(&address->any, address_size(address), text.text, sizeof(text.text), NULL, 0,
		    NI_NUMERICHOST);
	return text;
}
