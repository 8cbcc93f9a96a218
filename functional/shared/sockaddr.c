#include "sockaddr.h"

#include "control/signals.h"

void need_ip(struct trial *t)
{
	if (!provider_uses_ip(t->info))
		trial_skip(t, "provider %s does not offer IP addresses (FI_SOCKADDR)",
			   t->slate->provider);
}

static struct address address_in(const void *bytes, size_t size)
{
	struct address address = { .in6 = { 0 } };

	if (bytes)
		memcpy(&address, bytes, min_u64(size, sizeof(address)));
	return address;
}

struct address host_address(struct trial *t, const char *host)
{
	struct address own = address_in(t->info->src_addr, t->info->src_addrlen);
	struct address_list list;

	if (!own.any.sa_family)
		address_parse("127.0.0.1", &own);
	if (!*host)
		return address_with_port(own, 0);

	int status = address_resolve(host, own.any.sa_family, &list, &t->err);

	signals_release();
	/* As a skip it would go unnoticed among the cases that pass. */
	if (status)
		trial_fail(t, "%s", t->err.text);
	return list.items[0];
}

struct name name_from(struct address address)
{
	struct name name = { .size = address_size(&address) };

	memcpy(name.bytes, &address, name.size);
	return name;
}

void expect_address(struct trial *t, const char *what, struct address expected, const void *found,
		    size_t size)
{
	struct address address = address_in(found, size);
	struct address_text should = address_text(&expected), is = address_text(&address);

	if (strcmp(should.text, is.text) != 0 || address_port(&address) != address_port(&expected))
		trial_fail(t, "%s: expected %s port %u, found %s port %u", what, should.text,
			   address_port(&expected), is.text[0] ? is.text : "no address",
			   address_port(&address));
}
