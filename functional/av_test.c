#include <stdio.h>

#include "shared/sockaddr.h"

/* Nothing is ever sent to these. */
#define FIRST_PORT 20000
#define UNTOUCHED 0x5a

enum {
	GOOD,
	BAD,
	COUNT
}; /* -g, -G, -n */

static struct address good_address(struct trial *t, size_t n)
{
	return address_with_port(host_address(t, t->cfg->own[GOOD].text), FIRST_PORT + n);
}

/* Distinct addresses: ports of the good host, or else the names of new endpoints. */
static struct name *names_new(struct trial *t, size_t count)
{
	struct name *names = trial_alloc(count * sizeof(*names));

	for (size_t i = 0; i < count; i++) {
		if (provider_uses_ip(t->info))
			names[i] = name_from(good_address(t, i));
		else
			trial_try(t, name_of(&port_create(t, NULL)->ep->fid, &names[i], &t->err));
	}
	return names;
}

/* One behind the other, as providers take them; strings too. */
static void *packed(const struct name *names, size_t count)
{
	char *all = trial_alloc(count * NAME_MAX_BYTES), *end = all;

	for (size_t i = 0; i < count; i++)
		end = mempcpy(end, names[i].bytes, names[i].size);
	return all;
}

/* The count is a hint, which most cases then exceed. */
static struct fid_av *typed_open(struct trial *t, enum fi_av_type type)
{
	struct fid_domain *domain = trial_domain(t);
	struct fi_av_attr attr = { .type = type, .count = 1 };
	struct fid_av *av;

	OPEN(t, av, fi_av_open(domain, &attr, &av, NULL));
	return av;
}

static struct name look_up(struct trial *t, struct fid_av *av, fi_addr_t at)
{
	struct name found = { .size = NAME_MAX_BYTES };

	CALL(t, fi_av_lookup(av, at, found.bytes, &found.size));
	return found;
}

static const char *without_scheme(const struct name *name)
{
	const char *end = strstr(name->bytes, "://");

	return end ? end + strlen("://") : name->bytes;
}

/* That it is this address and no other. One case checks its exact form. */
static void expect_stored(struct trial *t, struct fid_av *av, fi_addr_t at, const struct name *name)
{
	struct name found = look_up(t, av, at);

	if (t->info->addr_format != FI_ADDR_STR)
		expect_bytes(t, "the address looked up", name->bytes, found.bytes, name->size);
	else if (strcmp(without_scheme(name), without_scheme(&found)) != 0)
		expect_bytes(t, "the address looked up", without_scheme(name),
			     without_scheme(&found), strlen(without_scheme(name)) + 1);
}

static void lookup_is_exact(struct trial *t)
{
	struct name *name = names_new(t, 1);
	struct fid_av *av = av_open(t, trial_domain(t));
	struct name found = look_up(t, av, av_insert(t, av, name));

	expect_number(t, "addrlen of fi_av_lookup", name->size, found.size);
	expect_bytes(t, "the address looked up", name->bytes, found.bytes, name->size);
}

static void keeps_context(struct trial *t)
{
	struct fid_domain *domain = trial_domain(t);
	struct fi_av_attr attr = { .type = t->info->domain_attr->av_type };
	struct fid_av *av;

	OPEN(t, av, fi_av_open(domain, &attr, &av, t));
	expect_pointer(t, "context of the address vector", t, av->fid.context);
}

static void inserts_and_looks_up(struct trial *t)
{
	size_t count = t->cfg->own[COUNT].number, all = count + 1;
	struct name *names = names_new(t, all);
	struct fid_av *av = typed_open(t, (enum fi_av_type)t->variant);
	fi_addr_t *at = trial_alloc(all * sizeof(*at));

	RETURNS(t, 0, fi_av_insert(av, names->bytes, 0, at, 0, NULL));
	RETURNS(t, 1, fi_av_insert(av, names->bytes, 1, at, FI_MORE, NULL));
	RETURNS(t, count, fi_av_insert(av, packed(names + 1, count), count, at + 1, 0, NULL));
	for (size_t i = 0; i < all; i++) {
		if (t->variant == FI_AV_TABLE)
			expect_number(t, "index of an address", i, at[i]);
		expect_stored(t, av, at[i], &names[i]);
	}
}

static void takes_string_array(struct trial *t)
{
	if (t->info->addr_format != FI_ADDR_STR)
		trial_skip(t, "provider %s does not offer FI_ADDR_STR", t->slate->provider);

	struct name *names = names_new(t, 1);
	struct fid_av *av = av_open(t, trial_domain(t));
	fi_addr_t at;

	RETURNS(t, 1, fi_av_insert(av, (char *[]){ names->bytes, NULL }, 1, &at, 0, NULL));
	expect_stored(t, av, at, names);
}

static void reinserts(struct trial *t)
{
	struct name *names = names_new(t, 3);
	struct fid_av *av = av_open(t, trial_domain(t));
	fi_addr_t at[3];

	RETURNS(t, 3, fi_av_insert(av, packed(names, 3), 3, at, 0, NULL));
	for (int gone = 0; gone < 3; gone++) {
		CALL(t, fi_av_remove(av, &at[gone], 1, 0));
		at[gone] = av_insert(t, av, &names[gone]);
		for (int i = 0; i < 3; i++)
			expect_stored(t, av, at[i], &names[i]);
	}
}

static void fills_lowest_index(struct trial *t)
{
	struct name *names = names_new(t, 4);
	struct fid_av *av = typed_open(t, FI_AV_TABLE);

	RETURNS(t, 3, fi_av_insert(av, packed(names, 3), 3, NULL, 0, NULL));
	CALL(t, fi_av_remove(av, (fi_addr_t[]){ 0, 1 }, 2, 0));
	expect_number(t, "index once 0 and 1 are free", 0, av_insert(t, av, &names[3]));
	expect_number(t, "index once 1 is free", 1, av_insert(t, av, &names[0]));
	expect_stored(t, av, 0, &names[3]);
	expect_stored(t, av, 1, &names[0]);
	expect_stored(t, av, 2, &names[2]);
}

static void unset_is_invalid(struct trial *t)
{
	struct name *names = names_new(t, 1), found = { .size = NAME_MAX_BYTES };
	struct fid_av *av = typed_open(t, FI_AV_TABLE);
	fi_addr_t unset = av_insert(t, av, names) + 1;

	RETURNS(t, -FI_EINVAL, fi_av_lookup(av, unset, found.bytes, &found.size));
	RETURNS(t, -FI_EINVAL, fi_av_remove(av, &unset, 1, 0));
}

static bool is_promised(const struct test_case *c, const struct config *cfg)
{
	(void)c, (void)cfg;
	return fi_version() >= FI_VERSION(2, 6);
}

/* A string that was cut short may end in a NUL. */
static void expect_cut(struct trial *t, const char *whole, const char *found, size_t room)
{
	expect_bytes(t, "the truncated address", whole, found, room - 1);
	expect_hex(t, "the byte behind a short buffer", UNTOUCHED, (uint8_t)found[room]);
}

static void lookup_truncates(struct trial *t)
{
	struct fid_av *av = av_open(t, trial_domain(t));
	fi_addr_t at = av_insert(t, av, names_new(t, 1));
	struct name whole = look_up(t, av, at), found = { .size = whole.size / 2 };

	memset(found.bytes, UNTOUCHED, NAME_MAX_BYTES);

	ssize_t code = RESULT(t, fi_av_lookup(av, at, found.bytes, &found.size));

	/* The manual leaves open whether truncation counts as an error. */
	if (code != -FI_ETOOSMALL)
		expect_success(t, "fi_av_lookup", code);
	expect_cut(t, whole.bytes, found.bytes, whole.size / 2);
	expect_number(t, "addrlen of fi_av_lookup", whole.size, found.size);
}

static size_t print_address(struct trial *t, struct fid_av *av, const struct name *name, char *text,
			    size_t room)
{
	trial_step(t, "fi_av_straddr");
	memset(text, UNTOUCHED, NAME_MAX_BYTES);
	expect_pointer(t, "result of fi_av_straddr", text,
		       fi_av_straddr(av, name->bytes, text, &room));
	return room;
}

static void prints_addresses(struct trial *t)
{
	struct name *names = names_new(t, 2);
	struct fid_av *av = av_open(t, trial_domain(t));
	char *text = trial_alloc(NAME_MAX_BYTES), *other = trial_alloc(NAME_MAX_BYTES);
	size_t size = print_address(t, av, &names[0], text, NAME_MAX_BYTES);

	expect_number(t, "len of fi_av_straddr", strlen(text) + 1, size);
	print_address(t, av, &names[1], other, NAME_MAX_BYTES);
	if (!strcmp(text, other))
		trial_fail(t, "two addresses: expected two strings, found '%.200s' for both", text);
	expect_number(t, "len of fi_av_straddr with a short buffer", size,
		      print_address(t, av, &names[0], other, size / 2));
	expect_cut(t, text, other, size / 2);
}

static void expect_stored_ip(struct trial *t, struct fid_av *av, fi_addr_t at,
			     struct address address)
{
	struct name found = look_up(t, av, at);

	expect_address(t, "the address looked up", address, found.bytes, found.size);
}

/* The variant is the count of nodes, and of services, for fi_av_insertsym; or 0. */
static void inserts_by_name(struct trial *t)
{
	need_ip(t);

	struct address address = good_address(t, 0);
	struct address_text node = address_text(&address);
	struct fid_av *av = av_open(t, trial_domain(t));
	size_t side = max_u64(t->variant, 1);
	fi_addr_t *at = trial_alloc(side * side * sizeof(*at));
	char service[8];

	snprintf(service, sizeof(service), "%u", FIRST_PORT);

	const char *call = t->variant ? "fi_av_insertsym" : "fi_av_insertsvc";
	ssize_t code = t->variant ? RESULT(t, fi_av_insertsym(av, node.text, side, service, side,
							      at, 0, NULL))
				  : RESULT(t, fi_av_insertsvc(av, node.text, service, at, 0, NULL));

	expect_optional(t, "insertion by name", call, code);
	expect_code(t, call, (ssize_t)(side * side), code);
	for (size_t host = 0; host < side; host++) {
		uint32_t *low = address.any.sa_family == AF_INET
					? &address.in.sin_addr.s_addr
					: &address.in6.sin6_addr.s6_addr32[3];

		for (size_t port = 0; port < side; port++)
			expect_stored_ip(t, av, *at++,
					 address_with_port(address, FIRST_PORT + port));
		*low = htonl(ntohl(*low) + 1);
	}
}

/* The variant is FI_SYNC_ERR or 0. */
static void reports_each_failure(struct trial *t)
{
	need_ip(t);

	const char *bad = t->cfg->own[BAD].text;
	struct name *names = names_new(t, 3);
	struct address nowhere = { .any = { good_address(t, 0).any.sa_family } };
	struct fid_av *av = av_open(t, trial_domain(t));
	int status[3] = { INT32_MAX, INT32_MAX, INT32_MAX }, inserted = 0;
	fi_addr_t at[3] = { 0 };

	names[1] =
		name_from(*bad ? address_with_port(host_address(t, bad), FIRST_PORT + 1) : nowhere);

	ssize_t count = CALL(t, fi_av_insert(av, packed(names, 3), 3, at, t->variant,
					     t->variant ? status : NULL));

	for (int i = 0; i < 3; i++) {
		bool is_in = at[i] != FI_ADDR_NOTAVAIL;

		if (t->variant && (status[i] == INT32_MAX || is_in == (status[i] != 0)))
			trial_fail(t, "status of address %d: expected %s, found %d", i,
				   is_in ? "0" : "an error, as it has FI_ADDR_NOTAVAIL", status[i]);
		if (is_in)
			expect_stored(t, av, at[i], &names[i]);
		inserted += is_in;
	}
	expect_number(t, "result of fi_av_insert", inserted, count);
	expect_stored(t, av, at[0], &names[0]);
	/* Only the user can know that an address is one that the provider must refuse. */
	if (*bad && at[1] != FI_ADDR_NOTAVAIL)
		trial_fail(t, "inserting -G %s: expected an error, found success", bad);
}

static void bound_is_busy(struct trial *t)
{
	struct port *port = port_create(t, NULL);

	RETURNS(t, -FI_EBUSY, fi_close(&port->av->fid));
}

static void ask_table(struct fi_info *hints, const struct config *cfg)
{
	(void)cfg;
	hints->domain_attr->av_type = FI_AV_TABLE;
}

static void ask_map(struct fi_info *hints, const struct config *cfg)
{
	(void)cfg;
	hints->domain_attr->av_type = FI_AV_MAP;
}

#define PAGE "fi_av(3)"
#define TABLE .feature = "FI_AV_TABLE", .refine = ask_table

static const struct test_case cases[] = {
	{ "table", inserts_and_looks_up, PAGE,
	  "a table numbers addresses from 0 across insertions, and fi_av_lookup returns each",
	  TABLE, .variant = FI_AV_TABLE },
	{ "map", inserts_and_looks_up, PAGE,
	  "fi_av_lookup returns the address that was inserted for each fi_addr_t",
	  .feature = "FI_AV_MAP", .refine = ask_map, .variant = FI_AV_MAP },
	{ "lookup", lookup_is_exact, PAGE,
	  "fi_av_lookup returns the address in the format that it was inserted in, and its size" },
	{ "string-array", takes_string_array, PAGE,
	  "with FI_ADDR_STR, fi_av_insert takes an array of pointers to strings" },
	{ "reinsert", reinserts, PAGE,
	  "an address can be removed and inserted again, and the others stay" },
	{ "lowest-index", fills_lowest_index, PAGE,
	  "a table puts each address at the lowest unused index", TABLE },
	{ "unset", unset_is_invalid, PAGE,
	  "looking up or removing an fi_addr_t that is unset gives -FI_EINVAL", TABLE,
	  .is_chosen = is_promised },
	{ "short-lookup", lookup_truncates, PAGE,
	  "fi_av_lookup truncates the address to the buffer, and reports the size needed" },
	{ "straddr", prints_addresses, PAGE,
	  "fi_av_straddr prints an address, truncated to the buffer, and reports the size needed" },
	{ "insertsvc", inserts_by_name, PAGE,
	  "fi_av_insertsvc inserts the address of a node and service" },
	{ "insertsym", inserts_by_name, PAGE,
	  "fi_av_insertsym inserts every service of a node before the next node", .variant = 2 },
	{ "bad-address", reports_each_failure, PAGE,
	  "a failed or aborted insertion is not counted, and has FI_ADDR_NOTAVAIL" },
	{ "sync-err", reports_each_failure, PAGE,
	  "with FI_SYNC_ERR, each address gets a status, which is 0 only if it was inserted",
	  .variant = FI_SYNC_ERR },
	{ "context", keeps_context, PAGE, "an address vector has the context that it was given" },
	{ "busy", bound_is_busy, PAGE,
	  "closing an address vector that an endpoint is bound to gives -FI_EBUSY" },
};

/* clang-format off */
static const struct test test = {
	.name = "fi_av_test",
	.summary = "Address vectors",
	.description = "Inserts, looks up, prints and removes addresses, sending nothing to them. "
		       "Providers without IP addresses get the names of endpoints opened here.",
	SETTINGS({ "endpoint", "rdm|dgram" }, { "withhold-mr-mode" }, { "hmem" }),
	OWN_OPTIONS({ "good-address", "g", TYPE_TEXT, SCOPE_SIDE, OWN(GOOD),
		      "for providers that use IP, the host to insert; the default is this side",
		      .argument = "ADDRESS" },
		    { "bad-address", "G", TYPE_TEXT, SCOPE_SIDE, OWN(BAD),
		      "a host that such a provider must refuse to insert",
		      .argument = "ADDRESS" },
		    { "addresses", "n", TYPE_COUNT, SCOPE_SIDE, OWN(COUNT),
		      "addresses to insert in one call, after a first one",
		      .fallback = "3", .min = 1, .max = 255 }),
	CASES(cases),
};
/* clang-format on */

int main(int argc, char **argv)
{
	return test_main(&test, argc, argv);
}
