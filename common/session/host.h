/* The system under test. */
#pragma once

#include <jansson.h>

/* Names, hardware and versions. It goes to the peer, so it holds no path and no environment. */
json_t *host_describe(void);

/* Equal for two processes under one running kernel, whatever their containers are called. */
json_t *host_identity(void);

/* Equal for processes of one host that are in one network namespace. */
json_t *host_network(void);

/* The FI_* variables, with secrets masked. */
json_t *host_environment(void);
