/* IP addresses of either family. */
#pragma once

#include <netinet/in.h>
#include <stdint.h>

#include "base/error.h"

#define ADDRESSES_MAX 8

struct address {
	union {
		struct sockaddr any;
		struct sockaddr_in in;
		struct sockaddr_in6 in6;
	};
};

struct address_list {
	size_t count;
	struct address items[ADDRESSES_MAX];
};

struct address_text {
	char text[INET6_ADDRSTRLEN + 20]; /* with a zone */
};

/* `family` may be AF_UNSPEC. A name that does not resolve is STATUS_UNSUPPORTED. */
int address_resolve(const char *host, int family, struct address_list *list, struct error *err);

/* Never asks a name server. */
bool address_parse(const char *numeric, struct address *address);

/* A socket's own address; an IPv4 connection to an IPv6 listener counts as IPv4. */
struct address address_of_socket(int fd);
struct address address_of_peer(int fd);

/* The local address from which `destination` is reached. */
int address_toward(const struct address *destination, struct address *source, struct error *err);

socklen_t address_size(const struct address *address);
uint16_t address_port(const struct address *address);
struct address address_with_port(struct address address, uint16_t port);
bool address_equals(const struct address *a, const struct address *b); /* but for the ports */
bool address_is_within(const struct address *address, const struct address *subnet, uint64_t bits);
bool address_is_loopback(const struct address *address);
bool address_is_wildcard(const struct address *address);
struct address_text address_text(const struct address *address);
