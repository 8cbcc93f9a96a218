#include "traffic.h"

#include <inttypes.h>

const struct size_list *sizes_within(struct trial *t, size_t limit, const char *attribute)
{
	const struct size_list *asked = &t->cfg->sizes;
	struct size_list *sizes = trial_alloc(sizeof(*sizes));

	for (size_t i = 0; i < asked->count; i++) {
		uint64_t size = min_u64(asked->bytes[i], limit);

		if (size < asked->bytes[i] && !asked->is_preset)
			trial_skip(t, "-S %" PRIu64 ": the provider's %s allows %zu bytes",
				   asked->bytes[i], attribute, limit);
		if (!sizes->count || size != sizes->bytes[sizes->count - 1])
			sizes->bytes[sizes->count++] = size;
	}
	return sizes;
}

const struct size_list *message_sizes(struct port *port)
{
	return sizes_within(port->trial, fitting(port, SIZE_MAX), "max_msg_size");
}

size_t largest_size(const struct size_list *sizes)
{
	size_t largest = 0;

	for (size_t i = 0; i < sizes->count; i++)
		largest = max_u64(largest, sizes->bytes[i]);
	return largest;
}

size_t inject_room(const struct port *port)
{
	const struct fi_info *info = port->trial->info;
	size_t prefix = provider_prefix(info, FI_SEND);

	return fitting(port, max_u64(info->tx_attr->inject_size, prefix) - prefix);
}

struct op *post_send_as(struct block *block, uint64_t kind, size_t size, uint64_t seed)
{
	return kind == FI_TAGGED ? post_tsend(block, size, seed, 0) : post_send(block, size, seed);
}

struct op *post_recv_from(struct block *block, uint64_t kind, fi_addr_t source)
{
	struct port *port = block->port;
	struct trial *t = port->trial;
	struct op *op = op_on(block, FI_RECV | kind, "the %s%sreceive into buffer %u",
			      source == FI_ADDR_UNSPEC ? "" : "directed ",
			      kind == FI_TAGGED ? "tagged " : "", block->number);

	if (kind == FI_TAGGED)
		POST(t, fi_trecv(port->receiver, RECV_ARGS(block, block->size), source, 0, 0, op));
	else
		POST(t, fi_recv(port->receiver, RECV_ARGS(block, block->size), source, op));
	return op;
}

size_t await_first(struct trial *t, struct op *const *ops, size_t count, const char *what)
{
	trial_step(t, "waiting for the completion of %s", what);
	for (;; trial_poll(t)) {
		size_t first = count;

		for (size_t i = 0; i < count; i++)
			if (ops[i] && ops[i]->unread &&
			    (first == count || ops[i]->unread->number < ops[first]->unread->number))
				first = i;
		if (first < count)
			return first;
	}
}

const struct completion *await_match(struct op **receives, size_t count, size_t match, size_t size,
				     uint64_t seed)
{
	struct op *op = receives[match];
	size_t found = await_first(op->trial, receives, count, op->what);

	if (found != match)
		trial_fail(op->trial, "expected the message to match %s, found an entry for %s",
			   op->what, receives[found]->what);
	receives[match] = NULL;
	return await_message(op, size, seed);
}

struct sibling sibling_open(struct port *first)
{
	struct trial *t = first->trial;
	struct sibling sibling = { t->is_client ? port_create(t, NULL) : NULL };

	sibling.name = trial_trade_names(t, &(sibling.port ? sibling.port : first)->ep->fid);
	if (sibling.port)
		sibling.port->peer = av_insert(t, sibling.port->av, &sibling.name);
	return sibling;
}

void ask_for_retries(struct fi_info *hints, const struct config *cfg)
{
	(void)cfg;
	hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
}
