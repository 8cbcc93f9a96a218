#include "messages.h"

#include "base/pattern.h"

#define SIZE 200
#define TAG 0x5a
#define SEGMENTS_MAX 4
#define GAP 7

/* Past the last size at which any known provider changes its protocol by default. */
#define LARGE (256 * KIB + 1)

/* The server answers each message, so a receive is always posted before its message is sent. */
static void sizes_arrive_each_way(struct trial *t)
{
	struct port *port = port_open(t, NULL);
	size_t inject = min_u64(max_u64(inject_room(port), 1), LARGE - 1);
	const size_t sizes[] = { LARGE,        1,           63,
				 64,           inject,      inject + 1,
				 4 * KIB,      4 * KIB + 1, 16 * KIB,
				 16 * KIB + 1, 64 * KIB,    128 * KIB + 1 };
	struct block *in = block_new(port, fitting(port, LARGE)), *out = block_new(port, in->size);
	struct op *receive = post_recv(in);

	trial_barrier(t, "the first receives are posted");
	for (size_t i = 0; i < LENGTH(sizes); i++) {
		size_t size = fitting(port, sizes[i]);
		uint64_t request = 2 * i + 1, reply = request + 1;

		if (t->is_client)
			await_done(post_send(out, size, request));
		await_message(receive, size, t->is_client ? reply : request);
		block_audit(in);
		if (i + 1 < LENGTH(sizes))
			receive = post_recv(in);
		if (!t->is_client)
			await_done(post_send(out, size, reply));
	}
}

/* A message in pieces of one block, which lie apart. */
struct vector {
	struct iovec iov[SEGMENTS_MAX];
	void *desc[SEGMENTS_MAX];
	size_t count;
	size_t start[SEGMENTS_MAX + 1]; /* in the message */
};

/* The sender's pieces grow and the receiver's shrink, so that their borders differ. */
static struct vector *vector_of(struct block *b, size_t size)
{
	struct trial *t = b->port->trial;
	struct vector *v = trial_alloc(sizeof(*v));
	size_t limit = t->is_client ? t->info->tx_attr->iov_limit : t->info->rx_attr->iov_limit;
	size_t n = v->count = max_u64(min_u64(limit, SEGMENTS_MAX), 1);

	for (size_t i = 0; i < n; i++) {
		size_t left = n - i - 1;
		size_t end = t->is_client ? size >> left : size - size * left * left / (n * n + 1);

		v->start[i + 1] = end;
		v->iov[i] = (struct iovec){ b->data + v->start[i] + i * GAP, end - v->start[i] };
		v->desc[i] = b->desc;
	}
	v->iov[0] = t->is_client ? send_iov(b, v->start[1]) : recv_iov(b, v->start[1]);
	return v;
}

static void with_pieces(struct block *b, const struct vector *v, uint64_t seed,
			void (*use)(struct block *, size_t, const void *, size_t))
{
	char *message = trial_alloc(v->start[v->count]);

	pattern_fill(message, v->start[v->count], pattern_key(0, seed));
	for (size_t i = 0; i < v->count; i++)
		use(b, v->start[i] + i * GAP, message + v->start[i], v->start[i + 1] - v->start[i]);
}

static struct op *send_vector(struct block *b, struct vector *v, bool as_struct)
{
	struct port *port = b->port;
	struct trial *t = port->trial;
	bool tagged = t->variant == FI_TAGGED;
	struct op *op =
		op_on(b, FI_SEND | t->variant, "fi_%ssend%s of %zu bytes in %zu segments",
		      tagged ? "t" : "", as_struct ? "msg" : "v", v->start[v->count], v->count);
	struct fi_msg msg = { v->iov, v->desc, v->count, port->peer, op };
	struct fi_msg_tagged tmsg = { v->iov, v->desc, v->count, port->peer, TAG, 0, op };

	if (tagged && as_struct)
		POST(t, fi_tsendmsg(port->ep, &tmsg, FI_COMPLETION | t->needs.level));
	else if (tagged)
		POST(t, fi_tsendv(port->ep, v->iov, v->desc, v->count, port->peer, TAG, op));
	else if (as_struct)
		POST(t, fi_sendmsg(port->ep, &msg, FI_COMPLETION | t->needs.level));
	else
		POST(t, fi_sendv(port->ep, v->iov, v->desc, v->count, port->peer, op));
	return op;
}

static struct op *receive_vector(struct block *b, struct vector *v, bool as_struct)
{
	struct fid_ep *ep = b->port->receiver;
	struct trial *t = b->port->trial;
	bool tagged = t->variant == FI_TAGGED;
	struct op *op =
		op_on(b, FI_RECV | t->variant, "fi_%srecv%s of %zu bytes in %zu segments",
		      tagged ? "t" : "", as_struct ? "msg" : "v", v->start[v->count], v->count);
	struct fi_msg msg = { v->iov, v->desc, v->count, FI_ADDR_UNSPEC, op };
	struct fi_msg_tagged tmsg = { v->iov, v->desc, v->count, FI_ADDR_UNSPEC, TAG, 0, op };

	if (tagged && as_struct)
		POST(t, fi_trecvmsg(ep, &tmsg, FI_COMPLETION));
	else if (tagged)
		POST(t, fi_trecvv(ep, v->iov, v->desc, v->count, FI_ADDR_UNSPEC, TAG, 0, op));
	else if (as_struct)
		POST(t, fi_recvmsg(ep, &msg, FI_COMPLETION));
	else
		POST(t, fi_recvv(ep, v->iov, v->desc, v->count, FI_ADDR_UNSPEC, op));
	return op;
}

static void vectors_make_one_message(struct trial *t)
{
	static const size_t sizes[] = { 61, 3001, 20001, LARGE };
	struct port *port = port_open(t, NULL);
	struct block *b = block_new(port, fitting(port, LARGE) + (size_t)SEGMENTS_MAX * GAP);

	for (size_t i = 0; i < 2 * LENGTH(sizes); i++) {
		size_t size = fitting(port, sizes[i / 2]);
		struct vector *v = vector_of(b, size);
		struct op *receive = t->is_client ? NULL : receive_vector(b, v, i % 2);

		trial_barrier(t, "the receive is posted");
		if (t->is_client) {
			with_pieces(b, v, i + 1, block_write);
			await_done(send_vector(b, v, i % 2));
			continue;
		}

		const struct completion *c = await_done(receive);

		expect_length(c, size + b->recv_prefix);
		if (t->variant == FI_TAGGED)
			expect_tag(c, TAG);
		with_pieces(b, v, i + 1, block_expect_bytes);
		block_audit(b);
	}
}

/* How an operation asks for an entry, or does not. */
enum wish {
	WISH_DEFAULT, /* a call without flags, which has the endpoint's */
	WISH_NONE,
	WISH_ENTRY,
	WISH_COUNT
};

static struct op *post_with_wish(struct block *b, enum wish wish, uint64_t seed)
{
	static const char *const names[] = { "the default flags", "no FI_COMPLETION",
					     "FI_COMPLETION" };
	struct port *port = b->port;
	struct trial *t = port->trial;
	bool sends = t->is_client;
	uint64_t defaults = sends ? t->info->tx_attr->op_flags : t->info->rx_attr->op_flags;
	uint64_t flags = wish == WISH_ENTRY ? FI_COMPLETION : 0;
	struct op *op = op_on(b, (sends ? FI_SEND : FI_RECV) | FI_MSG, "the %s with %s",
			      sends ? "send" : "receive", names[wish]);
	struct iovec *iov = trial_alloc(sizeof(*iov));
	struct fi_msg msg = { iov, &b->desc, 1, sends ? port->peer : FI_ADDR_UNSPEC, op };

	*iov = sends ? send_iov(b, b->size) : recv_iov(b, b->size);
	op->is_silent = !((wish == WISH_DEFAULT ? defaults : flags) & FI_COMPLETION);
	if (sends)
		block_fill(b, 0, b->size, seed);
	if (sends && wish == WISH_DEFAULT)
		POST(t, fi_send(port->ep, SEND_ARGS(b, b->size), port->peer, op));
	else if (sends)
		POST(t, fi_sendmsg(port->ep, &msg, flags | t->needs.level));
	else if (wish == WISH_DEFAULT)
		POST(t, fi_recv(port->receiver, RECV_ARGS(b, b->size), FI_ADDR_UNSPEC, op));
	else
		POST(t, fi_recvmsg(port->receiver, &msg, flags));
	return op;
}

/* The end of the case shows whether a silent operation made an entry. */
static void entries_come_on_request(struct trial *t)
{
	bool is_selective = t->is_client == (t->variant == FI_SEND);
	uint64_t binding = is_selective ? FI_SELECTIVE_COMPLETION : 0;
	struct port *port = port_open(t, t->is_client ? &(struct port_plan){ .tx_flags = binding }
						      : &(struct port_plan){ .rx_flags = binding });

	for (enum wish wish = 0; wish < WISH_COUNT; wish++) {
		struct block *b = block_new(port, fitting(port, SIZE));
		uint64_t seed = wish + 1;

		if (t->is_client)
			trial_barrier(t, "the receive is posted");

		struct op *op = is_selective   ? post_with_wish(b, wish, seed)
				: t->is_client ? post_send(b, b->size, seed)
					       : post_recv(b);

		if (!t->is_client)
			trial_barrier(t, "the receive is posted");
		if (t->is_client && !op->is_silent)
			await_done(op);
		else if (!op->is_silent)
			await_message(op, b->size, seed);
		else if (!t->is_client)
			await_pattern(b, 0, b->size, seed);
	}
}

struct counters {
	struct fid_cntr *sent, *received;
};

static void bind_counters(struct port *port, void *context)
{
	struct trial *t = port->trial;
	struct counters *counters = context;

	counters->sent = counter_open(t, port->domain);
	counters->received = counter_open(t, port->domain);
	OPTIONAL(t, "counters", fi_ep_bind(port->ep, &counters->sent->fid, FI_SEND));
	OPTIONAL(t, "counters", fi_ep_bind(port->ep, &counters->received->fid, FI_RECV));
}

static void counters_count_messages(struct trial *t)
{
	static const size_t sizes[] = { 1, 20001, LARGE };
	struct counters counters = { 0 };
	struct port *port = port_open(
		t, &(struct port_plan){ .before_enable = bind_counters, .context = &counters });
	struct block *b = block_new(port, fitting(port, LARGE));
	struct fid_cntr *busy = t->is_client ? counters.sent : counters.received;
	const char *name = t->is_client ? "the FI_SEND counter" : "the FI_RECV counter";

	for (size_t i = 0; i < LENGTH(sizes); i++) {
		size_t size = fitting(port, sizes[i]);
		struct op *receive = t->is_client ? NULL : post_recv(b);

		await_count(t, busy, name, i);
		trial_barrier(t, "the receive is posted");

		struct op *send = t->is_client ? post_send(b, size, i + 1) : NULL;

		await_count(t, busy, name, i + 1);
		if (t->is_client) {
			await_done(send);
		} else {
			/* The count alone says that the bytes are there. */
			block_expect(b, 0, size, i + 1);
			await_message(receive, size, i + 1);
		}
	}
	trial_settle(t);
	await_count(t, counters.sent, "the FI_SEND counter", t->is_client ? LENGTH(sizes) : 0);
	await_count(t, counters.received, "the FI_RECV counter", t->is_client ? 0 : LENGTH(sizes));
}

static void counter_counts_inject(struct trial *t)
{
	struct counters counters = { 0 };
	struct port *port = port_open(
		t, &(struct port_plan){ .before_enable = bind_counters, .context = &counters });

	if (!inject_room(port))
		trial_skip(t, "the provider's inject_size is %zu", t->info->tx_attr->inject_size);

	struct block *b = block_planned(port, 1, &(struct block_plan){ .on_host = t->is_client });
	struct op *receive = t->is_client ? NULL : post_recv(b);
	struct iovec iov = send_iov(b, 1);

	trial_barrier(t, "the receive is posted");
	if (receive) {
		await_message(receive, 1, 1);
		return;
	}
	block_fill(b, 0, 1, 1);
	POST(t, fi_inject(port->ep, iov.iov_base, iov.iov_len, port->peer));
	await_count(t, counters.sent, "the FI_SEND counter after fi_inject", 1);
}

#define VECTOR_RULE "the segments of a vector make one message, however the receiver divides it"
#define SELECTIVE_RULE "with FI_SELECTIVE_COMPLETION, only FI_COMPLETION makes an entry for success"
#define DIRECTED_RULE "a receive that names a source takes only that sender's messages"

static const struct test_case cases[] = {
	{ "sizes", sizes_arrive_each_way, "fi_msg(3)",
	  "a message of any size arrives whole, and nothing else in the buffer changes", FI_MSG },
	{ "vectors", vectors_make_one_message, "fi_msg(3)", VECTOR_RULE, FI_MSG,
	  .variant = FI_MSG },
	{ "selective-send", entries_come_on_request, "fi_endpoint(3)", SELECTIVE_RULE, FI_MSG,
	  .variant = FI_SEND },
	{ "selective-receive", entries_come_on_request, "fi_endpoint(3)", SELECTIVE_RULE, FI_MSG,
	  .variant = FI_RECV },
	{ "counters", counters_count_messages, "fi_endpoint(3)",
	  "the FI_SEND and FI_RECV counters each count a message once, when it is done", FI_MSG },
	{ "counters-inject", counter_counts_inject, "fi_endpoint(3)",
	  "the FI_SEND counter counts every message, also one that makes no entry", FI_MSG },
	{ "source", entries_name_the_sender, "fi_cq(3)",
	  "with FI_SOURCE, fi_cq_readfrom gives the address that the sender was inserted as",
	  FI_MSG | FI_SOURCE, .endpoints = ON_RDM | ON_DGRAM },
	{ "directed", receives_wait_for_their_sender, "fi_msg(3)", DIRECTED_RULE,
	  FI_MSG | FI_DIRECTED_RECV, .endpoints = ON_RDM | ON_DGRAM, .variant = FI_MSG },
	{ "tagged-vectors", vectors_make_one_message, "fi_tagged(3)", VECTOR_RULE, FI_TAGGED,
	  .variant = FI_TAGGED },
	{ "tagged-match", tags_choose_the_receive, "fi_tagged(3)",
	  "a message takes the first receive whose tag is its own but for the ignored bits",
	  FI_TAGGED },
	{ "tagged-directed", receives_wait_for_their_sender, "fi_tagged(3)", DIRECTED_RULE,
	  FI_TAGGED | FI_DIRECTED_RECV, .endpoints = ON_RDM | ON_DGRAM, .variant = FI_TAGGED },
};

int messages_main(const char *name, const char *summary, const char *endpoint, int argc,
		  char **argv)
{
	const struct test test = {
		.name = name,
		.summary = summary,
		.description = "Sends and receives through each call, and checks which receive a "
			       "message takes and how it is reported.",
		.options = OPTS_PAIR | OPTS_DATA,
		SETTINGS({ "endpoint", endpoint }),
		CASES(cases),
	};

	return test_main(&test, argc, argv);
}
