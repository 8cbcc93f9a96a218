/* The system under test. */
#pragma once

#include <jansson.h>

#include "fabric/api.h"

/* Names, hardware and versions. It goes to the peer, so it holds no path and no environment. */
json_t *host_describe(void);

/* The device under this provider's domain, or null if it has none. */
json_t *host_nic(const struct fi_info *info);

/* Equal for two processes under one running kernel, whatever their containers are called. */
json_t *host_identity(void);

/* Equal for processes of one host that are in one network namespace. */
json_t *host_network(void);

/* The FI_* variables, with secrets masked. */
json_t *host_environment(void);
