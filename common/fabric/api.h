/* libfabric's headers, and its error codes as failures. */
#pragma once

#include <rdma/fabric.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>

#include "base/error.h"

/* Enumerators are invisible to #ifdef. */
#define HEADERS_AT_LEAST(major, minor)                                                             \
	(FI_MAJOR_VERSION > (major) || (FI_MAJOR_VERSION == (major) && FI_MINOR_VERSION >= (minor)))

/* The result of a call that the provider is bound to support. */
static inline int required(ssize_t code, const char *call, struct error *err)
{
	if (code >= 0)
		return 0;
	return fail(err, status_of_errno((int)-code), "%s failed: %s", call,
		    fi_strerror((int)-code));
}

/* The result of asking for a feature that providers may lack and do not advertise. */
static inline int optional(int code, const char *feature, struct error *err)
{
	if (code == -FI_ENOSYS || code == -FI_EOPNOTSUPP || code == -FI_ENOPROTOOPT ||
	    code == -FI_EINVAL)
		return fail(err, STATUS_UNSUPPORTED, "the provider does not support %s (%s)",
			    feature, fi_strerror(-code));
	return required(code, feature, err);
}

#define CLOSE_FID(object)                                                                          \
	do {                                                                                       \
		if (object)                                                                        \
			fi_close(&(object)->fid);                                                  \
		(object) = NULL;                                                                   \
	} while (0)
