#include "conform/test.h"

/* Far from libfabric's options, and from the negative ones of providers. */
#define NO_SUCH_OPTION 0x7abc
#define MIN_MULTI_RECV 200

/* Options are set before fi_enable, and read after it. */
static struct port *port_with(struct trial *t, void (*set)(struct port *, void *), void *context)
{
	return port_create(t, &(struct port_plan){ .before_enable = set, .context = context });
}

static ssize_t set_size(struct port *port, int option, size_t value)
{
	return RESULT(port->trial,
		      fi_setopt(&port->ep->fid, FI_OPT_ENDPOINT, option, &value, sizeof(value)));
}

static ssize_t get_size(struct port *port, int option, size_t *value)
{
	size_t size = sizeof(*value);
	ssize_t code = RESULT(port->trial,
			      fi_getopt(&port->ep->fid, FI_OPT_ENDPOINT, option, value, &size));

	if (!code)
		expect_number(port->trial, "optlen", sizeof(*value), size);
	return code;
}

static void expect_refusal(struct port *port, const char *what, ssize_t code)
{
	if (code >= 0)
		trial_fail(port->trial, "%s: expected an error, found %zd", what, code);
}

static void set_unknown(struct port *port, void *context)
{
	(void)context;
	expect_refusal(port, "fi_setopt of an undefined option", set_size(port, NO_SUCH_OPTION, 1));
}

static void unknown_is_refused(struct trial *t)
{
	struct port *port = port_with(t, set_unknown, NULL);

	expect_refusal(port, "fi_getopt of an undefined option",
		       get_size(port, NO_SUCH_OPTION, &(size_t){ 0 }));
}

static void set_minimum(struct port *port, void *context)
{
	(void)context;
	expect_success(port->trial, "fi_setopt",
		       set_size(port, FI_OPT_MIN_MULTI_RECV, MIN_MULTI_RECV));
}

static void minimum_is_kept(struct trial *t)
{
	size_t value = 0;

	expect_success(t, "fi_getopt",
		       get_size(port_with(t, set_minimum, NULL), FI_OPT_MIN_MULTI_RECV, &value));
	expect_number(t, "FI_OPT_MIN_MULTI_RECV", MIN_MULTI_RECV, value);
}

static void set_cm_size(struct port *port, void *context)
{
	(void)context;
	expect_refusal(port, "fi_setopt of FI_OPT_CM_DATA_SIZE",
		       set_size(port, FI_OPT_CM_DATA_SIZE, 1));
}

static void cm_size_is_read_only(struct trial *t)
{
	expect_optional(
		t, "FI_OPT_CM_DATA_SIZE", "fi_getopt",
		get_size(port_with(t, set_cm_size, NULL), FI_OPT_CM_DATA_SIZE, &(size_t){ 0 }));
}

#if HEADERS_AT_LEAST(1, 18)
static void forbid_cuda(struct port *port, void *context)
{
	struct trial *t = port->trial;
	bool permitted = false;
	ssize_t code =
		RESULT(t, fi_setopt(&port->ep->fid, FI_OPT_ENDPOINT, FI_OPT_CUDA_API_PERMITTED,
				    &permitted, sizeof(permitted)));

	(void)context;
	/* The provider depends on CUDA's calls; or there is no CUDA. */
	if (code != -FI_EOPNOTSUPP && code != -FI_EINVAL)
		expect_code(t, "fi_setopt", 0, code);
}
#endif

static void cuda_option_exists(struct trial *t)
{
#if HEADERS_AT_LEAST(1, 18)
	port_with(t, forbid_cuda, NULL);
#else
	trial_skip(t, "FI_OPT_CUDA_API_PERMITTED needs a build on libfabric 1.18 or later");
#endif
}

#if HEADERS_AT_LEAST(1, 22)
static void lower_limit(struct port *port, void *limit)
{
	expect_optional(port->trial, "FI_OPT_MAX_MSG_SIZE", "fi_setopt",
			set_size(port, FI_OPT_MAX_MSG_SIZE, *(size_t *)limit));
}
#endif

static void limit_is_kept(struct trial *t)
{
#if HEADERS_AT_LEAST(1, 22)
	size_t limit = min_u64(t->info->ep_attr->max_msg_size / 2, KIB), value = 0;

	expect_success(t, "fi_getopt",
		       get_size(port_with(t, lower_limit, &limit), FI_OPT_MAX_MSG_SIZE, &value));
	expect_number(t, "FI_OPT_MAX_MSG_SIZE", limit, value);
#else
	trial_skip(t, "FI_OPT_MAX_MSG_SIZE needs a build on libfabric 1.22 or later");
#endif
}

#define PAGE "fi_endpoint(3)"

static const struct test_case cases[] = {
	{ "unknown", unknown_is_refused, PAGE,
	  "an option that is not defined can be neither set nor read" },
	{ "min-multi-recv", minimum_is_kept, PAGE, "FI_OPT_MIN_MULTI_RECV reads back as it was set",
	  FI_MULTI_RECV },
	{ "cm-data-size", cm_size_is_read_only, PAGE, "FI_OPT_CM_DATA_SIZE is read only",
	  .endpoints = ON_MSG },
	{ "max-msg-size", limit_is_kept, PAGE, "FI_OPT_MAX_MSG_SIZE reads back as it was set" },
	{ "cuda-api-permitted", cuda_option_exists, PAGE,
	  "every provider with FI_HMEM implements FI_OPT_CUDA_API_PERMITTED", FI_HMEM },
};

/* clang-format off */
static const struct test test = {
	.name = "fi_setopt_test",
	.summary = "Endpoint options",
	.description = "Sets options on an endpoint before it is enabled, and reads them back.",
	.caps = FI_MSG,
	SETTINGS({ "hmem" }, { "device" }, { "device-index" }),
	CASES(cases),
};
/* clang-format on */

int main(int argc, char **argv)
{
	return test_main(&test, argc, argv);
}
