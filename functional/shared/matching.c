#include <inttypes.h>

#include "messages.h"

#define SIZE 200
#define SENDERS 2

/* The client's two endpoints, and what the server knows them as. */
struct senders {
	struct port *port[SENDERS];
	fi_addr_t address[SENDERS];
	size_t size;
};

static struct senders senders_open(struct trial *t)
{
	struct port *port = port_open(t, NULL);
	struct sibling sibling = sibling_open(port);
	struct senders senders = { { port, sibling.port }, { port->peer }, fitting(port, SIZE) };

	if (!t->is_client)
		senders.address[1] = av_insert(t, port->av, &sibling.name);
	return senders;
}

static struct op *send_from(const struct senders *senders, size_t who, uint64_t kind, uint64_t seed)
{
	return post_send_as(block_new(senders->port[who], senders->size), kind, senders->size,
			    seed);
}

static struct op *receive_from(const struct senders *senders, uint64_t kind, fi_addr_t source)
{
	return post_recv_from(block_new(senders->port[0], senders->size), kind, source);
}

void entries_name_the_sender(struct trial *t)
{
	struct senders senders = senders_open(t);

	/* A sender's first message may come another way than those after it. */
	for (size_t i = 0; i < (size_t)2 * SENDERS; i++) {
		struct op *receive =
			t->is_client ? NULL : receive_from(&senders, FI_MSG, FI_ADDR_UNSPEC);

		trial_barrier(t, "the receive is posted");
		if (t->is_client)
			await_done(send_from(&senders, i % SENDERS, FI_MSG, i + 1));
		else
			expect_hex(t, "source address of a message", senders.address[i % SENDERS],
				   await_message(receive, senders.size, i + 1)->source);
	}
}

/* The first sender's message passes a receive for the second. */
static void direct_posted(struct trial *t, const struct senders *senders)
{
	struct op *receives[SENDERS] = { 0 };

	for (size_t who = SENDERS; !t->is_client && who--;)
		receives[who] = receive_from(senders, t->variant, senders->address[who]);
	for (size_t who = 0; who < SENDERS; who++) {
		trial_barrier(t, "the next message is due");
		if (t->is_client)
			await_done(send_from(senders, who, t->variant, who + 1));
		else
			await_match(receives, SENDERS, who, senders->size, who + 1);
	}
}

/* A receive for the second sender passes the first one's message. */
static void direct_unexpected(struct trial *t, const struct senders *senders)
{
	struct op *ops[SENDERS] = { 0 };

	for (size_t who = 0; who < SENDERS; who++) {
		if (t->is_client)
			ops[who] = send_from(senders, who, t->variant, SENDERS + who + 1);
		trial_settle(t);
	}
	for (size_t who = SENDERS; !t->is_client && who--;)
		ops[who] = receive_from(senders, t->variant, senders->address[who]);
	for (size_t who = 0; who < SENDERS; who++) {
		if (t->is_client)
			await_done(ops[who]);
		else
			await_message(ops[who], senders->size, SENDERS + who + 1);
	}
}

void receives_wait_for_their_sender(struct trial *t)
{
	struct senders senders = senders_open(t);

	direct_posted(t, &senders);
	if (t->info->ep_attr->type == FI_EP_RDM &&
	    t->info->domain_attr->resource_mgmt == FI_RM_ENABLED)
		direct_unexpected(t, &senders);
}

/* A mask must take in a field whole. A format of one field is one that has none. */
static uint64_t lowest_field(uint64_t format, uint64_t all)
{
	uint64_t rest = (format & 1 ? ~format : format) & all;

	return rest ? (rest & -rest) - 1 : 1;
}

void tags_choose_the_receive(struct trial *t)
{
	struct port *port = port_open(t, NULL);
	uint64_t format = t->info->ep_attr->mem_tag_format;
	uint64_t all = format ? UINT64_MAX >> __builtin_clzll(format) : UINT64_MAX;
	uint64_t top = all ^ all >> 1, field = lowest_field(format, all);
	uint64_t tag = UINT64_C(0x0123456789abcdef) & all;
	/* Posted first to last, and matched in the order of `turns`. */
	const struct {
		uint64_t tag, ignore, sent;
	} rows[] = {
		{ tag ^ top, 0, tag ^ top }, { tag ^ 1, 0, tag ^ 1 }, { tag ^ field, field, tag },
		{ tag ^ field, field, tag }, { tag, 0, tag },         { 0, all, tag ^ top ^ 1 },
	};
	/* If masks count for nothing, the first message takes a wrong receive, and not none. */
	static const size_t turns[LENGTH(rows)] = { 2, 5, 3, 4, 1, 0 };
	struct op *receives[LENGTH(rows)] = { 0 };
	size_t size = fitting(port, SIZE);

	for (size_t i = 0; !t->is_client && i < LENGTH(rows); i++) {
		struct block *b = block_new(port, size);

		receives[i] = op_on(b, FI_RECV | FI_TAGGED,
				    "the receive of tag 0x%" PRIx64 " that ignores 0x%" PRIx64,
				    rows[i].tag, rows[i].ignore);
		POST(t, fi_trecv(port->receiver, RECV_ARGS(b, size), FI_ADDR_UNSPEC, rows[i].tag,
				 rows[i].ignore, receives[i]));
	}
	for (size_t turn = 0; turn < LENGTH(turns); turn++) {
		size_t i = turns[turn];

		trial_barrier(t, "the next message is due");
		if (t->is_client)
			await_done(post_tsend(block_new(port, size), size, i + 1, rows[i].sent));
		else
			expect_hex(t, "tag of the message", rows[i].sent,
				   await_match(receives, LENGTH(rows), i, size, i + 1)->tag & all);
	}
}
