#include "ports.h"

#include <netinet/in.h>

#include "conform/expect.h"

#define SIZE ((size_t)200)

struct fi_info *info_for_another(struct trial *t)
{
	struct fi_info *info = must(fi_dupinfo(t->info));

	/* IPv6 has its port in the same place. */
	if (provider_uses_ip(info) && info->src_addr)
		((struct sockaddr_in *)info->src_addr)->sin_port = 0;
	return info;
}

void port_dismantle(struct port *port)
{
	struct trial *t = port->trial;

	port_close(port);
	for (struct block *block = t->blocks; block; block = block->next)
		if (block->port == port)
			block_unregister(block);
	if (port->tx_count) {
		trial_close(t, &port->tx_count->fid);
		trial_close(t, &port->rx_count->fid);
	}
	trial_close(t, &port->tx->cq->fid);
	trial_close(t, &port->rx->cq->fid);
	trial_close(t, &port->av->fid);
}

static uint64_t seed_of(bool of_client, unsigned round, size_t index)
{
	return (uint64_t)round << 32 | index << 1 | of_client;
}

/* A shared context gives its buffers to any port, so the length has to tell whose message it is. */
static size_t sender_of(struct op *receive, size_t count, bool *has_arrived)
{
	struct trial *t = receive->trial;

	trial_step(t, "waiting for the completion of %s", receive->what);
	while (!receive->unread)
		trial_poll(t);
	if (receive->unread->err)
		await(receive);

	size_t length = receive->unread->len - receive->block->recv_prefix, index = length - SIZE;

	if (index >= count)
		trial_fail(t, "length of %s: expected %zu to %zu, found %zu", receive->what, SIZE,
			   SIZE + count - 1, length);
	if (has_arrived[index])
		trial_fail(t, "the message for endpoint %zu: expected it once, found it twice",
			   index);
	has_arrived[index] = true;
	return index;
}

void ports_trade_messages(struct port **ports, size_t count, unsigned round)
{
	struct trial *t = ports[0]->trial;
	bool tagged = !(t->info->caps & FI_MSG), *has_arrived = trial_alloc(count);
	struct op **receives = trial_alloc(2 * count * sizeof(struct op *));
	struct op **sends = receives + count;

	for (size_t i = 0; i < count; i++) {
		struct block *sink = block_new(ports[i], SIZE + count);

		receives[i] = tagged ? post_trecv(sink, round, 0) : post_recv(sink);
	}
	trial_barrier(t, "the receives are posted");
	for (size_t i = 0; i < count; i++) {
		struct block *source = block_new(ports[i], SIZE + i);
		uint64_t seed = seed_of(t->is_client, round, i);

		sends[i] = tagged ? post_tsend(source, SIZE + i, seed, round)
				  : post_send(source, SIZE + i, seed);
	}
	for (size_t i = 0; i < count; i++) {
		bool is_shared = ports[i]->receiver != ports[i]->ep;
		size_t at = is_shared ? sender_of(receives[i], count, has_arrived) : i;
		const struct completion *c =
			await_message(receives[i], SIZE + at, seed_of(!t->is_client, round, at));

		if (tagged)
			expect_tag(c, round);
		if (c->queue != ports[at]->rx)
			trial_fail(t,
				   "the message for endpoint %zu: expected its entry on that "
				   "endpoint's receive queue, found it on another",
				   at);
		await_done(sends[i]);
	}
}

struct block **ports_targets(struct port **ports, size_t count)
{
	struct block **targets = trial_alloc(count * sizeof(struct block *));

	for (size_t i = 0; i < count; i++)
		targets[i] = block_new(ports[i], 2 * SIZE);
	return targets;
}

void ports_trade_rma(struct block **targets, size_t count, unsigned round)
{
	struct trial *t = targets[0]->port->trial;
	struct remote *remotes = trial_alloc(count * sizeof(*remotes));
	struct op **writes = trial_alloc(2 * count * sizeof(struct op *)), **reads = writes + count;

	for (size_t i = 0; i < count; i++) {
		block_fill(targets[i], SIZE, SIZE, seed_of(t->is_client, round, count + i));
		remotes[i] = block_trade(targets[i]->port, targets[i]);
	}
	for (size_t i = 0; i < count; i++) {
		struct port *port = targets[i]->port;

		writes[i] = post_write(block_new(port, SIZE), SIZE, seed_of(t->is_client, round, i),
				       remotes[i]);
		remotes[i].address += SIZE;
		reads[i] = post_read(block_new(port, SIZE), SIZE, remotes[i]);
	}
	for (size_t i = 0; i < count; i++) {
		await_done(writes[i]);
		await_done(reads[i]);
		block_expect(reads[i]->block, 0, SIZE, seed_of(!t->is_client, round, count + i));
	}
	for (size_t i = 0; i < count; i++)
		await_pattern(targets[i], 0, SIZE, seed_of(!t->is_client, round, i));
	trial_barrier(t, "the writes and reads are done");
}
