#include "conform/test.h"

enum {
	COUNT
}; /* -n */

static void several_open(struct trial *t)
{
	struct fid_fabric *fabric = trial_fabric(t);
	uint64_t count = t->cfg->own[COUNT].number;
	struct fid_domain **domains = trial_alloc(count * sizeof(struct fid_domain *));

	for (uint64_t i = 0; i < count; i++) {
		OPEN(t, domains[i], fi_domain(fabric, t->info, &domains[i], &domains[i]));
		expect_number(t, "fclass of a domain", FI_CLASS_DOMAIN, domains[i]->fid.fclass);
		expect_pointer(t, "context of a domain", &domains[i], domains[i]->fid.context);
	}
}

static void reopen(struct trial *t)
{
	struct fid_fabric *fabric = trial_fabric(t);

	for (int i = 0; i < 2; i++) {
		struct fid_domain *domain;

		OPEN(t, domain, fi_domain(fabric, t->info, &domain, NULL));
		trial_close(t, &queue_open(t, domain, NULL)->cq->fid);
		trial_close(t, &domain->fid);
	}
}

static void outlives_another(struct trial *t)
{
	struct fid_fabric *fabric = trial_fabric(t);
	struct fid_domain *first;

	OPEN(t, first, fi_domain(fabric, t->info, &first, NULL));

	struct port *port = port_open(t, NULL);

	trial_close(t, &first->fid);
	pass_message(port, true, fitting(port, 64), 1);
}

static void in_use_is_busy(struct trial *t)
{
	struct fid_domain *domain = trial_domain(t);

	queue_open(t, domain, NULL);
	RETURNS(t, -FI_EBUSY, fi_close(&domain->fid));
}

static const struct test_case cases[] = {
	{ "several", several_open, "fi_domain(3)",
	  "a fabric opens several domains, each with the context that it was given" },
	{ "reopen", reopen, "fi_domain(3)",
	  "a domain closes once its objects have, and the fabric then opens another" },
	{ "independent", outlives_another, "fi_domain(3)",
	  "closing a domain releases its own resources, and another goes on working", FI_MSG,
	  .endpoints = ON_RDM | ON_DGRAM },
	{ "busy", in_use_is_busy, "fi_domain(3)",
	  "closing a domain that still has objects gives -FI_EBUSY" },
};

/* clang-format off */
static const struct test test = {
	.name = "fi_dom_test",
	.summary = "Opening and closing domains",
	.description = "Opens several domains on one fabric, at once and in turn.",
	OWN_OPTIONS({ "domains", "n", TYPE_COUNT, SCOPE_SIDE, OWN(COUNT),
		      "domains to open at once",
		      .fallback = "1", .min = 1, .max = 1024 }),
	CASES(cases),
};
/* clang-format on */

int main(int argc, char **argv)
{
	return test_main(&test, argc, argv);
}
