#include "session/ends.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"

static bool any_matches(const struct interface_list *list, const char *patterns)
{
	for (size_t i = 0; i < list->count; i++)
		if (text_matches(list->items[i].name, patterns, ','))
			return true;
	return false;
}

static int check_patterns(const struct interface_list *list, const char *option,
			  const char *patterns, struct error *err)
{
	bool excludes = strstr(option, "exclude");
	char copy[TEXT_MAX], names[500] = "";

	for (size_t i = 0; i < list->count; i++)
		if (!text_matches(list->items[i].name, names, ','))
			text_join(names, sizeof(names), ", ", list->items[i].name);
	snprintf(copy, sizeof(copy), "%s", patterns);
	for (char *rest = *patterns ? copy : NULL; rest;) {
		const char *pattern = text_trim(strsep(&rest, ","));

		/* There may well be nothing for "docker*" to exclude, or docker0 may be down. */
		if (any_matches(list, pattern) ||
		    (excludes && (strpbrk(pattern, "*?[") || if_nametoindex(pattern))))
			continue;
		return fail(err, STATUS_FAILED, "%s '%s': %s; those with an address here are %s",
			    option, pattern,
			    if_nametoindex(pattern) ? "it is down or has no address"
						    : "no such interface",
			    names);
	}
	return 0;
}

int ends_check_names(const struct config *cfg, struct error *err)
{
	struct interface_list list;

	if (!cfg->interfaces[0] && !cfg->excluded_interfaces[0])
		return 0;
	TRY(interfaces_read(&list, err));
	if (!check_patterns(&list, "--iface", cfg->interfaces, err))
		check_patterns(&list, "--exclude-iface", cfg->excluded_interfaces, err);
	free(list.items);
	return err->status;
}

/* The fabrics of IP providers are named as "10.9.1.0/24". */
static bool read_subnet(const char *name, struct address *base, uint64_t *bits)
{
	char copy[TEXT_MAX], *length = copy;

	snprintf(copy, sizeof(copy), "%s", name);
	return address_parse(strsep(&length, "/"), base) && length && !parse_count(length, bits);
}

static bool is_filtered(const struct config *cfg)
{
	return cfg->interfaces[0] || cfg->excluded_interfaces[0] || if_nametoindex(cfg->domain) ||
	       read_subnet(cfg->fabric, &(struct address){ 0 }, &(uint64_t){ 0 });
}

/* Which address any other domain or fabric has is the provider's business. */
static bool is_excluded(const struct config *cfg, const struct interface *at, bool is_named)
{
	struct address base;
	uint64_t bits;

	if ((cfg->interfaces[0] && !text_matches(at->name, cfg->interfaces, ',')) ||
	    text_matches(at->name, cfg->excluded_interfaces, ','))
		return true;
	/* With -s as well, the provider is asked, and explains its refusal. */
	if (is_named)
		return false;
	if (if_nametoindex(cfg->domain) && strcmp(at->name, cfg->domain) != 0)
		return true;
	return read_subnet(cfg->fabric, &base, &bits) &&
	       !address_is_within(&at->address, &base, bits);
}

static int by_preference(const void *a, const void *b)
{
	const struct end *one = a, *other = b;

	if (one->is_excluded != other->is_excluded)
		return one->is_excluded - other->is_excluded;
	return grade_compare(other->interface.grade, one->interface.grade);
}

/* With too many, the worst go, but never the one that is known to work. */
static void add(struct ends *ends, const struct end *end, const struct home *home)
{
	struct end *worst = NULL;

	if (ends->count < ENDS_MAX) {
		ends->items[ends->count++] = *end;
		return;
	}
	for (struct end *item = ends->items; item < ends->items + ENDS_MAX; item++)
		if (!address_equals(&item->interface.address, &home->address) &&
		    (!worst || by_preference(item, worst) >= 0))
			worst = item;
	if (worst && (address_equals(&end->interface.address, &home->address) ||
		      by_preference(end, worst) < 0))
		*worst = *end;
}

int ends_gather(struct ends *ends, const struct config *cfg, const struct home *home,
		struct error *err)
{
	int family = config_family(cfg);
	struct interface_list list;

	TRY(interfaces_read(&list, err));
	*ends = (struct ends){ .is_named = home->is_named, .is_filtered = is_filtered(cfg) };
	for (const struct interface *at = list.items; at < list.items + list.count; at++) {
		struct end end = { *at, is_excluded(cfg, at, ends->is_named) };

		if (ends->is_named ? !address_equals(&at->address, &home->address)
				   : family && at->address.any.sa_family != family)
			continue;
		end.interface.grade = interface_facts(at->name).grade;
		add(ends, &end, home);
	}
	free(list.items);
	/* 127.0.0.2 and link-local addresses are not listed, and work all the same. */
	if (!end_at(ends, &home->address)) {
		bool loops = address_is_loopback(&home->address);
		struct end end = {
			{ "lo", address_with_port(home->address, 0), { MEDIUM_LOOPBACK } }
		};

		if (!loops &&
		    (home->address.any.sa_family != AF_INET6 ||
		     !if_indextoname(home->address.in6.sin6_scope_id, end.interface.name)))
			strcpy(end.interface.name, "?");
		if (!loops)
			end.interface.grade = interface_facts(end.interface.name).grade;
		end.is_excluded = is_excluded(cfg, &end.interface, ends->is_named);
		add(ends, &end, home);
	}
	return 0;
}

json_t *ends_json(const struct ends *ends)
{
	json_t *items = json_array();

	for (const struct end *end = ends->items; end < ends->items + ends->count; end++) {
		const struct interface *at = &end->interface;
		struct address_text address = address_text(&at->address);

		/* A zone means nothing on another host. */
		address.text[strcspn(address.text, "%")] = '\0';
		json_array_append_new(items,
				      json_pack("[o,s,i,i,b]", text_json(at->name), address.text,
						at->grade.medium, (int)at->grade.mbit_per_s,
						end->is_excluded));
	}
	return json_pack("{s:o,s:b,s:b}", "ends", items, "named", ends->is_named, "filtered",
			 ends->is_filtered);
}

static bool read_end(struct end *end, json_t *json)
{
	const char *name, *address;
	int medium, speed, excluded;

	if (json_unpack(json, "[s,s,i,i,b]", &name, &address, &medium, &speed, &excluded) ||
	    medium < 0 || medium >= MEDIUM_COUNT || speed < 0)
		return false;
	*end = (struct end){ { .grade = { (enum medium)medium, (uint32_t)speed } }, excluded };
	snprintf(end->interface.name, sizeof(end->interface.name), "%s", name);
	return address_parse(address, &end->interface.address);
}

bool ends_read(struct ends *ends, json_t *json)
{
	int named, filtered;
	json_t *items;

	if (json_unpack(json, "{s:o,s:b,s:b}", "ends", &items, "named", &named, "filtered",
			&filtered) ||
	    !json_array_size(items) || json_array_size(items) > ENDS_MAX)
		return false;
	*ends = (struct ends){ json_array_size(items), .is_named = named, .is_filtered = filtered };
	for (size_t i = 0; i < ends->count; i++)
		if (!read_end(&ends->items[i], json_array_get(items, i)))
			return false;
	return true;
}

const struct end *end_at(const struct ends *ends, const struct address *address)
{
	for (const struct end *end = ends->items; end < ends->items + ends->count; end++)
		if (address_equals(&end->interface.address, address))
			return end;
	return NULL;
}

const struct end *end_toward(const struct ends *ends, const struct address *destination)
{
	struct address source;

	return address_toward(destination, &source, &(struct error){ 0 }) ? NULL
									  : end_at(ends, &source);
}
