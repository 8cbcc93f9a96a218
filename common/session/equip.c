/* From agreed options to links that are ready for the first transfer. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/arith.h"
#include "base/text.h"
#include "control/child.h"
#include "memory/budget.h"
#include "session/host.h"
#include "session/placement.h"
#include "session/session.h"

static uint64_t largest_within(const struct size_list *sizes, uint64_t limit)
{
	uint64_t largest = 0;

	for (uint64_t i = 0; i < sizes->count; i++)
		if (sizes->bytes[i] <= limit)
			largest = max_u64(largest, sizes->bytes[i]);
	return largest;
}

static int choose_provider(struct session *s, uint64_t caps)
{
	const struct config *cfg = s->cfg;
	struct needs needs = {
		.cfg = cfg,
		.caps = cfg->op == OP_TAGGED ? (caps & ~FI_MSG) | FI_TAGGED : caps,
		.provider = cfg->provider[0] ? cfg->provider : NULL,
		.largest = largest_within(&cfg->sizes, UINT64_MAX),
		.cq_data = cfg->op == OP_WRITEDATA,
		/* The server's signals and its data then go to the same receives. */
		.send_order = op_is_message(cfg->op) && cfg->direction == DIRECTION_BI,
		.level = cfg->delivery_complete ? FI_DELIVERY_COMPLETE : 0,
		.remote_peer = !s->neighbour.line,
	};

	TRY(provider_choose(&needs, &s->home, &s->info, s->err));
	s->proof = cfg->op == OP_WRITE       ? provider_prove_writes(&needs, &s->info)
		   : cfg->op == OP_WRITEDATA ? PROOF_CQ_DATA
		   : cfg->op == OP_READ      ? PROOF_COMPLETION
					     : PROOF_RECEIPT;
	return 0;
}

static int agree_on_provider(struct session *s)
{
	const char *ours = s->info->fabric_attr->prov_name, *theirs;
	json_t *reply;
	int proof;

	TRY(channel_exchange(&s->channel, "provider",
			     json_pack("{s:s,s:i}", "name", ours, "proof", s->proof), &reply));
	if (json_unpack(reply, "{s:s,s:i}", "name", &theirs, "proof", &proof))
		channel_malformed(&s->channel, "provider");
	else if (strcmp(ours, theirs) != 0)
		error_set(
			s->err, STATUS_FAILED,
			"the peers disagree: the provider is '%.60s' on the server and '%.60s' on "
			"the client; name one in full with -p",
			s->is_client ? theirs : ours, s->is_client ? ours : theirs);
	else if (s->cfg->op == OP_WRITE && proof != (int)s->proof)
		s->proof = PROOF_PATTERN; /* the one that every provider allows */
	json_decref(reply);
	return s->err->status;
}

static void plan_links(struct session *s)
{
	bool both_post = s->cfg->direction == DIRECTION_BI;
	unsigned count = 1;

	s->links = must(calloc(count, sizeof(*s->links)));
	for (unsigned i = 0; i < count; i++) {
		struct link *link = &s->links[i];

		link->index = i;
		link->is_client = s->is_client;
		link->posts = s->is_client || both_post;
		link->peer_posts = !s->is_client || both_post;
		link->proof = s->proof;
		link->credit = s->cfg->window;
	}
	s->link_count = count;
}

static int exchange_number(struct session *s, const char *type, uint64_t ours, uint64_t *theirs)
{
	json_int_t value;

	TRY(channel_send(&s->channel, type,
			 json_pack("{s:I}", "value", (json_int_t)min_u64(ours, INT64_MAX))));
	TRY(channel_unpack(&s->channel, type, "{s:I}", "value", &value));
	*theirs = (uint64_t)value;
	return value < 0 ? channel_malformed(&s->channel, type) : 0;
}

static int check_memory(struct session *s)
{
	uint64_t largest = largest_within(&s->cfg->sizes, s->info->ep_attr->max_msg_size);
	/* Read before the exchange, after which the peer starts to take its share. */
	uint64_t available = memory_available(), needed = 0, peer_needs;

	for (unsigned i = 0; i < s->link_count; i++)
		needed = add_u64(needed, link_bytes(&s->links[i], s->cfg, s->info, largest));
	TRY(exchange_number(s, "memory", needed, &peer_needs));
	if (s->same_host)
		needed = add_u64(needed, peer_needs);
	if (needed > available)
		return fail(s->err, ENOMEM,
			    "%" PRIu64 " slots of %" PRIu64 " bytes need %s%" PRIu64
			    " bytes of memory%s, but %" PRIu64
			    " are available; lower -S, -W or --slots",
			    s->cfg->slots, largest, needed == UINT64_MAX ? "over " : "", needed,
			    s->same_host ? " for both sides" : "", available);
	channel_allow_for(&s->channel, max_u64(needed, peer_needs) / 64);
	return 0;
}

static int settle_sizes(struct session *s)
{
	const struct size_list *asked = &s->cfg->sizes;
	uint64_t limit;

	TRY(exchange_number(s, "limit", s->links[0].ep.size_limit, &limit));
	limit = min_u64(limit, s->links[0].ep.size_limit);
	for (uint64_t i = 0; i < asked->count; i++)
		if (asked->bytes[i] <= limit)
			s->sizes.bytes[s->sizes.count++] = asked->bytes[i];
	if (s->sizes.count < asked->count && (!asked->is_preset || !s->sizes.count))
		return fail(s->err, STATUS_UNSUPPORTED,
			    "-S %" PRIu64 ": provider %s carries at most %" PRIu64 " bytes at once",
			    largest_within(asked, UINT64_MAX), s->info->fabric_attr->prov_name,
			    limit);
	return 0;
}

static int keep_links_going(void *context)
{
	struct session *s = context;

	for (unsigned i = 0; i < s->link_count; i++)
		TRY(endpoint_poll(&s->links[i].ep));
	return 0;
}

/* -K: some providers' registered memory does not survive a fork unless they prepare for it. */
static int fork_briefly(struct session *s)
{
	pid_t pid;

	TRY(child_fork(&pid, s->err));
	if (!pid)
		_exit(0);
	return child_reap(pid, s->cfg->timeout_ns, "the child of -K", s->err);
}

static json_t *describe_side(const struct session *s)
{
	json_t *host = host_describe();
	uint64_t bytes = 0, huge = 0;

	for (const struct link *link = s->links; link < s->links + s->link_count; link++) {
		bytes += link->source.buffer.mapped + link->sink.buffer.mapped;
		huge += link->source.buffer.huge_bytes + link->sink.buffer.huge_bytes;
	}
	json_object_update_new(host, json_pack("{s:o,s:o,s:o,s:I,s:I}", "fabric",
					       text_json(s->info->fabric_attr->name), "domain",
					       text_json(s->info->domain_attr->name), "cores",
					       placement_cores(), "buffer_bytes", (json_int_t)bytes,
					       "huge_page_bytes", (json_int_t)huge));
	return host;
}

/* As neither side sends this before its links work, it is also a barrier. */
static int trade_descriptions(struct session *s)
{
	json_t *reply;

	s->hosts[session_side(s)] = describe_side(s);
	TRY(channel_exchange(&s->channel, "host",
			     json_pack("{s:O}", "host", s->hosts[session_side(s)]), &reply));
	s->hosts[session_other_side(s)] = json_incref(json_object_get(reply, "host"));
	json_decref(reply);
	return json_is_object(s->hosts[session_other_side(s)])
		       ? 0
		       : channel_malformed(&s->channel, "host");
}

static int start_apart(struct session *s)
{
	uint64_t cores[SIDE_COUNT];

	cores[session_side(s)] = (uint64_t)sched_getcpu();
	TRY(exchange_number(s, "core", cores[session_side(s)], &cores[session_other_side(s)]));
	session_part_cores(s, (int)cores[SIDE_CLIENT], (int)cores[SIDE_SERVER]);
	return 0;
}

int session_equip(struct session *s, uint64_t caps)
{
	if (s->same_host)
		TRY(neighbour_open(&s->neighbour, &s->channel, s->is_client));
	TRY(choose_provider(s, caps));
	TRY(agree_on_provider(s));
	plan_links(s);
	TRY(check_memory(s));
	for (unsigned i = 0; i < s->link_count; i++)
		TRY(link_open(&s->links[i], s->cfg, s->info, &s->channel));
	s->channel.idle = keep_links_going;
	s->channel.idle_context = s;
	TRY(settle_sizes(s));
	for (unsigned i = 0; i < s->link_count; i++)
		TRY(link_equip(&s->links[i], largest_within(&s->sizes, UINT64_MAX)));
	if (s->cfg->fork_child)
		TRY(fork_briefly(s));
	TRY(trade_descriptions(s));
	session_unlink(s);
	return start_apart(s);
}
