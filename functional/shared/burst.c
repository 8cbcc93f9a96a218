#include "burst.h"

#include <stdlib.h>

/* Polls in vain after which a provider is taken to be waiting for receives. */
#define PATIENCE 32

static uint64_t data_of(uint64_t seed)
{
	return seed * UINT64_C(0x9e3779b97f4a7c15);
}

static uint64_t tag_of(const struct burst *burst, size_t message)
{
	return burst->has_own_tags ? message + 1 : 0;
}

void burst_equip(struct burst *burst, size_t room)
{
	burst->blocks = trial_alloc(burst->count * sizeof(struct block *));
	burst->ops = trial_alloc(burst->count * sizeof(struct op *));
	for (size_t i = 0; i < burst->count; i++)
		burst->blocks[i] = block_new(burst->port, room);
}

void burst_begin(struct burst *burst, size_t size)
{
	burst->size = size;
	burst->seed += burst->count;
	burst->posted = 0;
	for (size_t i = 0; burst->blocks && burst->port->trial->is_client && i < burst->count;
	     i++) {
		block_fill(burst->blocks[i], 0, size, burst->seed + i);
		burst->ops[i] = op_on(burst->blocks[i], FI_SEND | burst->kind,
				      "send %zu of %zu, of %zu bytes", i + 1, burst->count, size);
	}
}

static ssize_t send_next(const struct burst *burst)
{
	size_t i = burst->posted, size = burst->size;
	struct port *port = burst->port;
	struct block *b = burst->blocks[i];
	uint64_t data = data_of(burst->seed + i), tag = tag_of(burst, i);
	struct op *op = burst->ops[i];

	if (burst->kind == FI_TAGGED && burst->has_data)
		return fi_tsenddata(port->ep, SEND_ARGS(b, size), data, port->peer, tag, op);
	if (burst->kind == FI_TAGGED)
		return fi_tsend(port->ep, SEND_ARGS(b, size), port->peer, tag, op);
	if (burst->has_data)
		return fi_senddata(port->ep, SEND_ARGS(b, size), data, port->peer, op);
	return fi_send(port->ep, SEND_ARGS(b, size), port->peer, op);
}

static void post_sends(struct burst *burst, uint64_t patience)
{
	struct trial *t = burst->port->trial;

	for (; burst->posted < burst->count; burst->posted++) {
		const char *what = burst->ops[burst->posted]->what;
		ssize_t code;

		trial_step(t, "posting %s", what);
		for (uint64_t refusals = 0; (code = send_next(burst)) == -FI_EAGAIN; refusals++) {
			if (refusals == patience)
				return;
			trial_poll(t);
		}
		expect_code(t, what, 0, code);
	}
}

void burst_send_ahead(struct burst *burst)
{
	post_sends(burst, PATIENCE);
	/* A provider with its own thread may not have sent anything yet. */
	for (int i = 0; i < PATIENCE && !burst->ops[0]->unread; i++)
		trial_poll(burst->port->trial);
}

void burst_post(struct burst *burst)
{
	if (burst->port->trial->is_client) {
		post_sends(burst, UINT64_MAX);
		return;
	}
	for (size_t n = 0; n < burst->count; n++) {
		size_t i = burst->has_own_tags ? burst->count - 1 - n : n;

		burst->ops[i] = burst->kind == FI_TAGGED
					? post_trecv(burst->blocks[i], tag_of(burst, i), 0)
					: post_recv(burst->blocks[i]);
	}
}

size_t burst_identify(struct block *block, size_t size, uint64_t seed, bool *has_come, size_t count)
{
	size_t message = 0;

	while (has_come[message])
		message++;
	for (size_t m = message; m < count; m++) {
		if (!has_come[m] && block_holds(block, 0, size, seed + m)) {
			message = m;
			break;
		}
	}
	has_come[message] = true;
	return message;
}

static void await_messages(struct burst *burst)
{
	bool *has_come = trial_alloc(burst->count);

	for (size_t i = 0; i < burst->count; i++) {
		struct block *b = burst->blocks[i];
		const struct completion *c = await_done(burst->ops[i]);
		size_t message = burst->is_ordered || burst->has_own_tags
					 ? i
					 : burst_identify(b, burst->size, burst->seed, has_come,
							  burst->count);

		expect_length(c, burst->size + b->recv_prefix);
		if (burst->kind == FI_TAGGED)
			expect_tag(c, tag_of(burst, message));
		block_expect(b, 0, burst->size, burst->seed + message);
		if (burst->has_data)
			expect_cq_data(c, data_of(burst->seed + message));
		else
			expect_flags(c, 0, FI_REMOTE_CQ_DATA);
	}
	free(has_come);
}

void burst_await(struct burst *burst)
{
	if (!burst->port->trial->is_client) {
		await_messages(burst);
		return;
	}
	for (size_t i = 0; i < burst->count; i++)
		await_done(burst->ops[i]);
}

void burst_unexpected(struct burst *burst)
{
	struct trial *t = burst->port->trial;

	if (t->is_client)
		burst_send_ahead(burst);
	trial_settle(t);
	burst_post(burst);
	burst_await(burst);
}
