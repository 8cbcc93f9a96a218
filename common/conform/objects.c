/* The objects that a case has open. */
#include "base/arith.h"
#include "conform/expect.h"

struct owned {
	struct fid *object; /* NULL once closed */
	bool is_key;        /* a raw key that was mapped in this domain */
	uint64_t key;
	struct owned *next;
};

struct fid_fabric *trial_fabric(struct trial *t)
{
	if (!t->fabric)
		OPEN(t, t->fabric, fi_fabric(t->info->fabric_attr, &t->fabric, NULL));
	return t->fabric;
}

struct fid_eq *trial_eq(struct trial *t)
{
	struct fid_fabric *fabric = trial_fabric(t);
	struct fi_eq_attr attr = { .wait_obj = FI_WAIT_UNSPEC };

	if (!t->eq)
		OPEN(t, t->eq, fi_eq_open(fabric, &attr, &t->eq, NULL));
	return t->eq;
}

struct fid_domain *trial_domain(struct trial *t)
{
	struct fid_fabric *fabric = trial_fabric(t);

	if (t->domain)
		return t->domain;
	OPEN(t, t->domain, fi_domain(fabric, t->info, &t->domain, NULL));
	if (t->cfg->domain_eq)
		OPTIONAL(t, "an event queue on the domain (-Q)",
			 fi_domain_bind(t->domain, &trial_eq(t)->fid, 0));
	return t->domain;
}

void trial_own(struct trial *t, struct fid *object)
{
	struct owned *owned = trial_alloc(sizeof(*owned));

	*owned = (struct owned){ .object = object, .next = t->owned };
	t->owned = owned;
}

void trial_own_key(struct trial *t, struct fid_domain *domain, uint64_t key)
{
	trial_own(t, &domain->fid);
	t->owned->is_key = true;
	t->owned->key = key;
}

/* Each may be bound to those after it. */
static const struct {
	size_t class;
	const char *name;
} classes[] = {
	{ FI_CLASS_MC, "a multicast group" },
	{ FI_CLASS_TX_CTX, "a transmit context" },
	{ FI_CLASS_RX_CTX, "a receive context" },
	{ FI_CLASS_EP, "an endpoint" },
	{ FI_CLASS_SEP, "a scalable endpoint" },
	{ FI_CLASS_PEP, "a passive endpoint" },
	{ FI_CLASS_STX_CTX, "a shared transmit context" },
	{ FI_CLASS_SRX_CTX, "a shared receive context" },
	{ FI_CLASS_MR, "a region" },
	{ FI_CLASS_CNTR, "a counter" },
	{ FI_CLASS_CQ, "a completion queue" },
	{ FI_CLASS_AV, "an address vector" },
	{ FI_CLASS_DOMAIN, "a domain" },
	{ FI_CLASS_EQ, "an event queue" },
	{ FI_CLASS_FABRIC, "the fabric" },
};

static void close_owned(struct trial *t, struct owned *owned)
{
	struct fid *object = owned->object;
	const char *name = "an object";

	owned->object = NULL;
	if (owned->is_key) {
		CALL(t, fi_mr_unmap_key((struct fid_domain *)object, owned->key));
		return;
	}
	for (size_t i = 0; i < LENGTH(classes); i++)
		if (classes[i].class == object->fclass)
			name = classes[i].name;
	queue_forget(t, object);
	trial_step(t, "fi_close of %s", name);

	int code = fi_close(object);

	if (code)
		trial_fail(t, "fi_close of %s: expected success, found %s", name,
			   code_text(code).text);
}

void trial_close(struct trial *t, struct fid *object)
{
	/* The newest come first, so a domain's keys go before it does. */
	for (struct owned *owned = t->owned; owned; owned = owned->next)
		if (owned->object == object)
			close_owned(t, owned);
}

static void close_class(struct trial *t, size_t class)
{
	for (struct owned *owned = t->owned; owned; owned = owned->next)
		if (owned->object && owned->object->fclass == class)
			close_owned(t, owned);
}

void trial_close_all(struct trial *t)
{
	if (t->info->domain_attr->mr_mode & FI_MR_ENDPOINT)
		close_class(t, FI_CLASS_MR);
	for (size_t i = 0; i < LENGTH(classes); i++)
		close_class(t, classes[i].class);
}
