/* Cases about the addresses of providers that use IP. */
#pragma once

#include "conform/test.h"

/* Skips the case unless the provider's addresses are IP addresses. */
void need_ip(struct trial *t);

/* A host from the command line, in the provider's family; if it is "", the endpoint's own. */
struct address host_address(struct trial *t, const char *host);

struct name name_from(struct address address);

/* Host and port must be the same. */
void expect_address(struct trial *t, const char *what, struct address expected, const void *found,
		    size_t size);
