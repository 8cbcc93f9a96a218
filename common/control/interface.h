/* This host's network interfaces, as the kernel describes them. */
#pragma once

#include <net/if.h>

#include "control/address.h"

/* The later is preferred. */
enum medium {
	MEDIUM_OTHER, /* tunnels among them, whose speed means nothing */
	MEDIUM_ETHERNET,
	MEDIUM_FABRIC,
	MEDIUM_INFINIBAND,
	MEDIUM_LOOPBACK,
	MEDIUM_COUNT
};

struct grade {
	enum medium medium;
	uint32_t mbit_per_s; /* 0 if unknown */
};

/* An interface with one of its addresses. */
struct interface {
	char name[IFNAMSIZ];
	struct address address;
	struct grade grade;
};

struct interface_list {
	size_t count;
	struct interface *items; /* from malloc */
};

/* Those that are running, once for each address that is not link-local. The grades are left out. */
int interfaces_read(struct interface_list *list, struct error *err);

/* Texts that the kernel does not give are empty, and numbers 0. */
struct interface_facts {
	struct grade grade;
	char driver[32], firmware[32], bus_address[32];
	int mtu;
};

struct interface_facts interface_facts(const char *name);

/* From the link type, an ARPHRD_ constant, and the driver's name. */
enum medium medium_of(unsigned link_type, const char *driver);
const char *medium_name(enum medium medium);

/* Above 0 if `a` is preferred. */
int grade_compare(struct grade a, struct grade b);

/* A path is as good as its worse end. */
struct grade grade_of_path(struct grade one_end, struct grade other_end);
