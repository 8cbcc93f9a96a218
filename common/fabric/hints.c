#include "fabric/hints.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/arith.h"
#include "base/text.h"
#include "fabric/provider.h"
#include "memory/budget.h"

#define DOMAIN_NAMED "a domain named "

/* Needs go into the hints one by one, so that the first one too many can be named. */
struct draft {
	struct fi_info *hints;
	unsigned count, limit;
	char last[TEXT_MAX + 32];
};

uint32_t api_version(void)
{
	return (uint32_t)min_u64(FI_VERSION(FI_MAJOR_VERSION, FI_MINOR_VERSION), fi_version());
}

static bool wants(struct draft *draft, bool needed, const char *what, const char *detail)
{
	if (!needed || draft->count == draft->limit)
		return false;
	draft->count++;
	snprintf(draft->last, sizeof(draft->last), "%s%s", what, detail);
	return true;
}

static bool wants_word(struct draft *draft, const struct config *cfg, const uint64_t *field,
		       const char *what)
{
	return *field != UNSET && wants(draft, true, what, config_word(cfg, field));
}

/* Every duty that the rest of this folder carries out. */
static void offer_modes(struct fi_info *hints, const struct config *cfg)
{
	hints->mode = FI_CONTEXT | FI_CONTEXT2 | FI_MSG_PREFIX | FI_ASYNC_IOV |
		      (cfg->no_rx_cq_data ? 0 : FI_RX_CQ_DATA);
	hints->domain_attr->mr_mode = FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY |
				      FI_MR_ENDPOINT | FI_MR_RAW | FI_MR_HMEM | FI_MR_RMA_EVENT |
				      (cfg->withheld_mr_mode == UNSET ? FI_MR_LOCAL : 0);
}

static void add_features(struct draft *draft, const struct needs *needs)
{
	static const enum fi_ep_type types[] = { FI_EP_RDM, FI_EP_MSG, FI_EP_DGRAM };
	static const char *const type_names[] = { "FI_EP_RDM", "FI_EP_MSG", "FI_EP_DGRAM" };
	struct fi_info *hints = draft->hints;
	const struct config *cfg = needs->cfg;
	uint64_t caps = needs->caps;

	if (wants(draft, true, "endpoints of type ", type_names[cfg->endpoint]))
		hints->ep_attr->type = types[cfg->endpoint];
	for (uint64_t cap = 1; cap; cap <<= 1)
		if ((caps & cap) && wants(draft, true, "capability ", fi_tostr(&cap, FI_TYPE_CAPS)))
			hints->caps |= cap;
	if (wants(draft, needs->direct, "device memory (FI_HMEM); ",
		  "add --stage to go through host buffers") ||
	    wants(draft, cfg->hmem, "capability ", "FI_HMEM"))
		hints->caps |= FI_HMEM;
	if (wants(draft, needs->remote_peer, "a way to a peer that shares no memory with this one",
		  ", as on another host, under another user or with another /dev/shm "
		  "(FI_REMOTE_COMM)"))
		hints->caps |= FI_REMOTE_COMM;
	if (wants(draft, (caps & FI_TAGGED) && cfg->endpoint == ENDPOINT_MSG,
		  "shared receive contexts", ""))
		hints->ep_attr->rx_ctx_cnt = FI_SHARED_CONTEXT;
	if (wants(draft, needs->cq_data, "remote CQ data", ""))
		hints->domain_attr->cq_data_size = 4;
	if (wants(draft, needs->order, "the order ", fi_tostr(&needs->order, FI_TYPE_MSG_ORDER)))
		hints->tx_attr->msg_order = hints->rx_attr->msg_order = needs->order;
	if (wants(draft, needs->level, "", fi_tostr(&needs->level, FI_TYPE_OP_FLAGS)))
		hints->tx_attr->op_flags = needs->level;
	if (wants(draft, needs->largest, "transfers of the largest size", ""))
		hints->ep_attr->max_msg_size = needs->largest;
	if (needs->refine && wants(draft, true, needs->feature, ""))
		needs->refine(hints, cfg);
}

static void add_choices(struct draft *draft, const struct needs *needs)
{
	static const enum fi_threading threading[] = { FI_THREAD_SAFE, FI_THREAD_COMPLETION,
						       FI_THREAD_DOMAIN };
	static const uint32_t formats[] = { FI_ADDR_STR, FI_SOCKADDR, FI_SOCKADDR_IN,
					    FI_SOCKADDR_IN6, FI_SOCKADDR_IB };
	static const enum fi_progress progress[] = { FI_PROGRESS_MANUAL, FI_PROGRESS_AUTO,
						     PROGRESS_CONTROL_UNIFIED };
	const struct config *cfg = needs->cfg;
	struct fi_info *hints = draft->hints;

	if (wants_word(draft, cfg, &cfg->threading, "--threading "))
		hints->domain_attr->threading = threading[cfg->threading];
	if (wants_word(draft, cfg, &cfg->data_progress, "--data-progress "))
		hints->domain_attr->data_progress = progress[cfg->data_progress];
	if (wants_word(draft, cfg, &cfg->control_progress, "--control-progress "))
		hints->domain_attr->control_progress = progress[cfg->control_progress];
	/* From 2.0 there is one progress model, in the field that was the data's. */
	if (wants(draft,
		  needs->unified_progress || (cfg->control_progress == PROGRESS_UNIFIED &&
					      fi_version() >= FI_VERSION(2, 0)),
		  "unified progress", ""))
		hints->domain_attr->data_progress = PROGRESS_CONTROL_UNIFIED;
	if (wants_word(draft, cfg, &cfg->address_format, "address format "))
		hints->addr_format = formats[cfg->address_format];
	if (wants(draft, cfg->fabric[0], "a fabric named ", cfg->fabric))
		hints->fabric_attr->name = must(strdup(cfg->fabric));
	if (wants(draft, cfg->domain[0], DOMAIN_NAMED, cfg->domain))
		hints->domain_attr->name = must(strdup(cfg->domain));
}

static bool is_named(const char *name, const char *wanted)
{
	return !wanted || (name && !strcasecmp(name, wanted));
}

/* ofi_rxm over tcp pays no heed to these names, and would measure another interface. */
static struct fi_info *keep_named(struct fi_info *list, const struct fi_info *hints)
{
	for (struct fi_info **at = &list; *at;) {
		struct fi_info *info = *at;

		if (is_named(info->fabric_attr->name, hints->fabric_attr->name) &&
		    is_named(info->domain_attr->name, hints->domain_attr->name)) {
			at = &info->next;
		} else {
			*at = info->next;
			info->next = NULL;
			fi_freeinfo(info);
		}
	}
	return list;
}

static void draft_hints(const struct needs *needs, struct draft *draft)
{
	draft->hints = must(fi_allocinfo());
	offer_modes(draft->hints, needs->cfg);
	if (needs->provider)
		draft->hints->fabric_attr->prov_name = must(strdup(needs->provider));
	add_features(draft, needs);
	add_choices(draft, needs);
}

struct fi_info *needs_hints(const struct needs *needs)
{
	struct draft draft = { .limit = UINT_MAX };

	draft_hints(needs, &draft);
	return draft.hints;
}

/* Every match of the first `draft->limit` needs. */
static struct fi_info *ask(const struct needs *needs, struct draft *draft)
{
	struct address_text node = address_text(&needs->source);
	struct fi_info *list = NULL;
	char service[8];

	draft_hints(needs, draft);
	snprintf(service, sizeof(service), "%u", address_port(&needs->source));

	bool bound = wants(draft, needs->source.any.sa_family, "the address ", node.text);
	int code = fi_getinfo(api_version(), bound ? node.text : NULL, bound ? service : NULL,
			      bound ? FI_SOURCE : 0, draft->hints, &list);

	list = code ? NULL : keep_named(list, draft->hints);
	fi_freeinfo(draft->hints);
	return list;
}

struct fi_info *needs_match(const struct needs *needs)
{
	struct fi_info *list = ask(needs, &(struct draft){ .limit = UINT_MAX });

	if (list) {
		fi_freeinfo(list->next);
		list->next = NULL;
	}
	return list;
}

static void list_able_providers(struct needs needs, char *names, size_t size)
{
	needs.provider = NULL;
	needs.source.any.sa_family = AF_UNSPEC;

	struct fi_info *list = ask(&needs, &(struct draft){ .limit = UINT_MAX });

	for (const struct fi_info *info = list; info; info = info->next) {
		const struct fi_info *first = list;

		while (strcmp(first->fabric_attr->prov_name, info->fabric_attr->prov_name) != 0)
			first = first->next;
		if (first == info)
			text_join(names, size, ", ", info->fabric_attr->prov_name);
	}
	fi_freeinfo(list);
}

/* The domains that the needs before this one leave. */
static void list_domains(const struct needs *needs, unsigned limit, struct error *err)
{
	struct fi_info *list = ask(needs, &(struct draft){ .limit = limit });
	char names[256] = "";

	for (const struct fi_info *info = list; info; info = info->next)
		if (info->domain_attr->name && !text_matches(info->domain_attr->name, names, ','))
			text_join(names, sizeof(names), ", ", info->domain_attr->name);
	fi_freeinfo(list);
	text_join(err->text, sizeof(err->text), "; its domains are ", names);
}

/* These providers hide without a word unless /dev/shm has a region's room for every core. */
static void blame_shared_memory(const char *provider, struct error *err)
{
	uint64_t wanted = (uint64_t)sysconf(_SC_NPROCESSORS_ONLN) * SHM_REGION_BYTES;
	uint64_t room = shared_memory_available();
	char text[128];

	if (!provider || !text_among(provider, "shm|sm2") || room >= wanted)
		return;
	snprintf(text, sizeof(text),
		 "/dev/shm has %" PRIu64 " MiB free; enlarge it to %" PRIu64 " MiB or more",
		 room / MIB, wanted / MIB + 1);
	text_join(err->text, sizeof(err->text), ", as ", text);
}

int needs_explain(const struct needs *needs, struct error *err)
{
	const struct config *cfg = needs->cfg;
	bool withheld = cfg->no_rx_cq_data || cfg->withheld_mr_mode != UNSET;
	struct draft draft;
	char able[256] = "";

	for (unsigned limit = 0;; limit++) {
		draft = (struct draft){ .limit = limit, .last = "anything on this host" };

		struct fi_info *list = ask(needs, &draft);

		fi_freeinfo(list);
		if (!list || draft.count < limit)
			break;
	}
	error_set(err, STATUS_UNSUPPORTED, "%s%s%s %s%s",
		  needs->provider ? "provider " : "no provider",
		  needs->provider ? needs->provider : "",
		  needs->provider ? " does not offer" : " offers", draft.last,
		  withheld ? ", given the modes withheld by -M or --no-rx-cq-data" : "");
	if (needs->provider && !strncmp(draft.last, DOMAIN_NAMED, strlen(DOMAIN_NAMED)))
		list_domains(needs, draft.count - 1, err);
	if (!draft.count)
		blame_shared_memory(needs->provider, err);
	if (needs->names_alternatives) {
		list_able_providers(*needs, able, sizeof(able));
		text_join(err->text, sizeof(err->text), "; ",
			  able[0] ? "providers that meet this run's needs: "
				  : "no provider here meets this run's needs");
		text_join(err->text, sizeof(err->text), "", able);
	}
	return error_status(err);
}
