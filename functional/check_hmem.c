#include "conform/test.h"

static void is_offered(struct trial *t)
{
	if (!(t->info->caps & FI_HMEM))
		trial_fail(t, "caps: expected FI_HMEM, found %s",
			   flags_text(t->info->caps, FI_TYPE_CAPS).text);
	block_new(port_create(t, NULL), 64);
}

static const struct test_case cases[] = {
	{ "offered", is_offered, "fi_getinfo(3)",
	  "a provider that answers hints with FI_HMEM reports it, and opens such an endpoint",
	  FI_HMEM },
};

/* clang-format off */
static const struct test test = {
	.name = "fi_check_hmem",
	.summary = "Whether a provider offers device memory",
	.description = "Exits 0 if the provider offers FI_HMEM, and 61 if not. A libfabric built "
		       "without CUDA may still offer it; -D cuda also registers device memory.",
	.caps = FI_MSG,
	SETTINGS({ "device" }, { "device-index" }, { "dmabuf" }),
	CASES(cases),
};
/* clang-format on */

int main(int argc, char **argv)
{
	return test_main(&test, argc, argv);
}
