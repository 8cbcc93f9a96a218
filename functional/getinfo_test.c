#include <stdio.h>
#include <stdlib.h>

#include "shared/sockaddr.h"

#define USUAL_PORT 9228

#define FAMILIES (FI_MSG | FI_TAGGED | FI_RMA | FI_ATOMIC)
#define PRIMARY                                                                                    \
	(FAMILIES | FI_MULTICAST | FI_NAMED_RX_CTX | FI_DIRECTED_RECV | FI_HMEM | FI_COLLECTIVE)
#define SECONDARY                                                                                  \
	(FI_MULTI_RECV | FI_SOURCE | FI_RMA_EVENT | FI_SHARED_AV | FI_TRIGGER | FI_FENCE |         \
	 FI_RMA_PMEM)

#define EACH(it, list) for (const struct fi_info *(it) = (list); (it); (it) = (it)->next)

/* The harness's hints, held to the very provider that they led to. */
static struct fi_info *hints_new(struct trial *t)
{
	struct fi_info *hints = needs_hints(&t->needs);

	free(hints->fabric_attr->prov_name);
	hints->fabric_attr->prov_name = must(strdup(t->info->fabric_attr->prov_name));
	return hints;
}

/* The matches, or NULL for -FI_ENODATA. A core provider's name also matches the layers over it. */
static struct fi_info *ask_at(struct trial *t, const char *node, const char *service,
			      uint64_t flags, const struct fi_info *hints)
{
	struct fi_info *list = t->info;
	ssize_t code = RESULT(t, fi_getinfo(api_version(), node, service, flags, hints, &list));

	if (code == -FI_ENODATA) {
		expect_pointer(t, "the list after -FI_ENODATA", NULL, list);
		return NULL;
	}
	expect_code(t, "fi_getinfo", 0, code);
	if (!list)
		trial_fail(t, "the list after success: expected an entry, found NULL");
	for (struct fi_info **at = &list; *at;) {
		if (strcmp((*at)->fabric_attr->prov_name, t->info->fabric_attr->prov_name) != 0)
			*at = (*at)->next;
		else
			at = &(*at)->next;
	}
	return list;
}

static struct fi_info *ask(struct trial *t, const struct fi_info *hints)
{
	return ask_at(t, NULL, NULL, 0, hints);
}

static const struct fi_info *granted(struct trial *t, const char *what, const struct fi_info *list)
{
	if (!list)
		trial_fail(t, "asking for %s: expected a match, found none", what);
	return list;
}

static void expect_bits(struct trial *t, const char *what, enum fi_type type, uint64_t present,
			uint64_t absent, uint64_t found)
{
	if (present & ~found)
		trial_fail(t, "%s: expected %s, found %s", what, flags_text(present, type).text,
			   flags_text(found, type).text);
	if (absent & found)
		trial_fail(t, "%s: expected no %s, found %s", what,
			   flags_text(absent & found, type).text, flags_text(found, type).text);
}

static void listed_without_hints(struct trial *t)
{
	EACH (info, granted(t, "anything", ask(t, NULL))) {
		if (!info->tx_attr || !info->rx_attr || !info->ep_attr || !info->domain_attr)
			trial_fail(t, "attributes of an entry: expected all, found a NULL");
		expect_bits(t, "caps, beside those of tx_attr and rx_attr", FI_TYPE_CAPS,
			    (info->tx_attr->caps | info->rx_attr->caps) & FAMILIES, 0, info->caps);
		if (info->src_addr)
			expect_at_least(t, "src_addrlen", 1, info->src_addrlen);
	}
}

/* The variant has the capabilities to ask for, one at a time. */
static void caps_are_met(struct trial *t)
{
	struct fi_info *hints = hints_new(t);
	uint64_t base = hints->caps, offered = t->info->caps;

	for (uint64_t cap = 1; cap; cap <<= 1) {
		if (!(cap & t->variant))
			continue;
		/* The others qualify transfers, and mean nothing alone. */
		hints->caps = base | cap | (cap & FAMILIES ? 0 : offered & FAMILIES);

		const struct fi_info *list = ask(t, hints);

		if (cap & offered)
			granted(t, flags_text(hints->caps, FI_TYPE_CAPS).text, list);
		EACH (info, list)
			expect_bits(t, "caps", FI_TYPE_CAPS, hints->caps, 0, info->caps);
	}
}

static void primaries_are_limited(struct trial *t)
{
	static const struct {
		uint64_t asked, implied, barred;
	} rows[] = {
		{ FI_MSG, FI_SEND | FI_RECV },
		{ FI_TAGGED, FI_SEND | FI_RECV },
		{ FI_RMA, FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE },
		{ FI_ATOMIC, FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE },
		{ FI_MSG | FI_SEND, 0, FI_RECV },
		{ FI_MSG | FI_RECV, 0, FI_SEND },
		{ FI_RMA | FI_WRITE, 0, FI_READ | FI_REMOTE_READ | FI_REMOTE_WRITE },
		{ FI_RMA | FI_REMOTE_READ, 0, FI_READ | FI_WRITE | FI_REMOTE_WRITE },
	};
	struct fi_info *hints = hints_new(t);
	uint64_t base = hints->caps;

	for (size_t i = 0; i < LENGTH(rows); i++) {
		char what[300];

		hints->caps = base | rows[i].asked;
		snprintf(what, sizeof(what), "caps for %s",
			 flags_text(hints->caps, FI_TYPE_CAPS).text);
		EACH (info, ask(t, hints))
			expect_bits(t, what, FI_TYPE_CAPS, hints->caps | rows[i].implied,
				    (PRIMARY & ~hints->caps) | rows[i].barred, info->caps);
	}
}

static void modes_are_offered_ones(struct trial *t)
{
	struct fi_info *hints = hints_new(t);

	for (int round = 0; round < 2; round++) {
		int mr_offered = hints->domain_attr->mr_mode;

		EACH (info, ask(t, hints)) {
			expect_bits(t, "mode", FI_TYPE_MODE, 0, ~hints->mode,
				    info->mode | info->tx_attr->mode | info->rx_attr->mode);
			expect_hex(t, "bits of mr_mode that were not offered", 0,
				   info->domain_attr->mr_mode & ~mr_offered);
		}
		hints->mode = 0;
		hints->domain_attr->mr_mode = 0;
	}
}

#define LIMIT(part, type, field)                                                                   \
	{                                                                                          \
#part "->" #field, offsetof(struct fi_info, part), offsetof(struct type, field)    \
	}

static const struct limit {
	const char *name;
	size_t part, field;
} limits[] = {
	LIMIT(tx_attr, fi_tx_attr, inject_size),
	LIMIT(tx_attr, fi_tx_attr, size),
	LIMIT(tx_attr, fi_tx_attr, iov_limit),
	LIMIT(tx_attr, fi_tx_attr, rma_iov_limit),
	LIMIT(rx_attr, fi_rx_attr, size),
	LIMIT(rx_attr, fi_rx_attr, iov_limit),
	LIMIT(ep_attr, fi_ep_attr, max_msg_size),
	LIMIT(domain_attr, fi_domain_attr, cq_data_size),
	LIMIT(domain_attr, fi_domain_attr, mr_iov_limit),
};

static size_t *limit_in(const struct fi_info *info, const struct limit *limit)
{
	char *part = *(char *const *)((const char *)info + limit->part);

	return (size_t *)(part + limit->field);
}

/* The variant is how much more to ask for than the provider reports. */
static void limits_are_met(struct trial *t)
{
	for (const struct limit *limit = limits; limit < limits + LENGTH(limits); limit++) {
		struct fi_info *hints = hints_new(t);
		size_t asked = add_u64(*limit_in(t->info, limit), t->variant);

		*limit_in(hints, limit) = asked;

		const struct fi_info *list = ask(t, hints);

		EACH (info, t->variant ? list : granted(t, limit->name, list))
			expect_at_least(t, limit->name, asked, *limit_in(info, limit));
	}
}

static void choices_are_met(struct trial *t)
{
	struct fi_info *hints = hints_new(t);

	for (enum fi_ep_type type = FI_EP_MSG; type <= FI_EP_RDM; type++) {
		hints->ep_attr->type = type;
		EACH (info, ask(t, hints))
			expect_number(t, "ep_attr->type", type, info->ep_attr->type);
	}
	hints = hints_new(t);
	hints->domain_attr->threading = FI_THREAD_SAFE;
	EACH (info, ask(t, hints))
		expect_number(t, "threading", FI_THREAD_SAFE, info->domain_attr->threading);
	hints = hints_new(t);
	hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
	EACH (info, ask(t, hints))
		expect_number(t, "resource_mgmt", FI_RM_ENABLED, info->domain_attr->resource_mgmt);
	hints = hints_new(t);
	hints->domain_attr->av_type = FI_AV_TABLE;
	EACH (info, ask(t, hints))
		expect_number(t, "av_type", FI_AV_TABLE, info->domain_attr->av_type);
	hints = hints_new(t);
	for (uint64_t order = FI_ORDER_RAR; order <= FI_ORDER_SAS; order <<= 1) {
		hints->tx_attr->msg_order = hints->rx_attr->msg_order = order;
		EACH (info, ask(t, hints))
			expect_bits(t, "msg_order", FI_TYPE_MSG_ORDER, order, 0,
				    info->tx_attr->msg_order & info->rx_attr->msg_order);
	}
}

static char **name_in(const struct fi_info *info, bool of_domain)
{
	return of_domain ? &info->domain_attr->name : &info->fabric_attr->name;
}

static void name_selects(struct trial *t)
{
	const char *what = t->variant ? "the domain's name" : "the fabric's name";
	char *names[] = { *name_in(t->info, t->variant), must(strdup("no-such-name")) };
	struct fi_info *hints = hints_new(t);

	for (size_t i = 0; i < LENGTH(names); i++) {
		*name_in(hints, t->variant) = names[i];

		const struct fi_info *list = ask(t, hints);

		EACH (info, i ? list : granted(t, what, list))
			if (strcasecmp(names[i], *name_in(info, t->variant)) != 0)
				trial_fail(t, "%s: expected '%s', found '%s'", what, names[i],
					   *name_in(info, t->variant));
	}
}

/* The variant is FI_SOURCE or 0. Nothing is bound or sent. */
static void address_is_resolved(struct trial *t)
{
	bool is_source = t->variant;
	uint64_t port = is_source ? t->cfg->port : t->cfg->peer_port;
	struct fi_info *hints = hints_new(t);
	char service[8];

	need_ip(t);

	struct address address = address_with_port(host_address(t, is_source ? "" : t->cfg->host),
						   port == UNSET ? USUAL_PORT : port);
	struct address_text node = address_text(&address);

	snprintf(service, sizeof(service), "%u", address_port(&address));
	EACH (info, granted(t, node.text,
			    ask_at(t, node.text, service, t->variant | FI_NUMERICHOST, hints))) {
		if (is_source)
			expect_address(t, "src_addr", address, info->src_addr, info->src_addrlen);
		else
			expect_address(t, "dest_addr", address, info->dest_addr,
				       info->dest_addrlen);
	}
}

static void copy_stands_alone(struct trial *t)
{
	struct fi_info *list = NULL;
	char *texts[] = { trial_alloc(16 * KIB), trial_alloc(16 * KIB) };

	CALL(t, fi_getinfo(api_version(), NULL, NULL, 0, hints_new(t), &list));
	/* A newer library prints fields that its fi_dupinfo for these headers does not know. */
	if (api_version() < fi_version())
		list = must(fi_dupinfo(list));
	fi_tostr_r(texts[0], 16 * KIB, list, FI_TYPE_INFO);

	struct fi_info *copy = must(fi_dupinfo(list));

	fi_freeinfo(list);
	expect_pointer(t, "next of the copy", NULL, copy->next);
	fi_tostr_r(texts[1], 16 * KIB, copy, FI_TYPE_INFO);
	expect_bytes(t, "the copy as text", texts[0], texts[1], strlen(texts[0]) + 1);
	fi_freeinfo(copy);
}

#define PAGE "fi_getinfo(3)"
#define CAPS_RULE "a capability in the hints is granted, or else the call gives -FI_ENODATA"
#define NAME_RULE "a name in the hints matches only the entries that have it"

static const struct test_case cases[] = {
	{ "no-hints", listed_without_hints, PAGE,
	  "without hints, the provider is listed with all its attributes" },
	{ "caps", caps_are_met, PAGE, CAPS_RULE, .variant = PRIMARY | SECONDARY },
	{ "comm-caps", caps_are_met, PAGE, CAPS_RULE, .variant = FI_LOCAL_COMM | FI_REMOTE_COMM },
	{ "primary-caps", primaries_are_limited, PAGE,
	  "only the primary capabilities asked for are enabled, as far as their modifiers say" },
	{ "modes", modes_are_offered_ones, PAGE, "a provider demands no mode that the hints lack" },
	{ "limits", limits_are_met, PAGE, "each limit that the provider reports can be asked for" },
	{ "beyond-limits", limits_are_met, PAGE,
	  "an attribute comes back at least as large as its hint, or the call gives -FI_ENODATA",
	  .variant = 1 },
	{ "choices", choices_are_met, PAGE,
	  "a type, model or order in the hints is granted, or else the call gives -FI_ENODATA" },
	{ "fabric-name", name_selects, PAGE, NAME_RULE },
	{ "domain-name", name_selects, PAGE, NAME_RULE, .variant = true },
	{ "source", address_is_resolved, PAGE, "with FI_SOURCE, node and service become src_addr",
	  .variant = FI_SOURCE },
	{ "destination", address_is_resolved, PAGE,
	  "without FI_SOURCE, node and service become dest_addr" },
	{ "dupinfo", copy_stands_alone, PAGE, "fi_dupinfo copies one entry and all that it holds" },
};

/* clang-format off */
static const struct test test = {
	.name = "fi_getinfo_test",
	.summary = "How fi_getinfo answers hints",
	.description = "Varies the hints one at a time, and checks each entry that comes back. "
		       "HOST is the destination to resolve; the default is this side's address.",
	.operand = "HOST",
	SETTINGS({ "port", NULL, "the source port to resolve; the default is 9228" },
		 { "peer-port", NULL, "the destination port to resolve; the default is 9228" },
		 { "withhold-mr-mode" }, { "hmem" }, { "device" }, { "device-index" }),
	CASES(cases),
};
/* clang-format on */

int main(int argc, char **argv)
{
	return test_main(&test, argc, argv);
}
