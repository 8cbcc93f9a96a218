#include <inttypes.h>

#include "shared/ceiling.h"
#include "shared/segments.h"
#include "shared/sweep.h"

#define SEED 1
#define TAG 0x5a5a
#define SIGNAL_SIZE 8
#define LARGEST_TRIED (4 * MIB)

/* Few enough for a datagram socket. */
#define BURST 8

/* A variant is FI_MSG, FI_TAGGED, or FI_RMA with FI_WRITE or FI_READ. */
#define KIND(t) ((t)->variant & (FI_MSG | FI_TAGGED | FI_RMA))

static struct op *post_any_recv(struct trial *t, struct block *b)
{
	return KIND(t) == FI_TAGGED ? post_trecv(b, TAG, 0) : post_recv(b);
}

static void inject(struct trial *t, struct block *b, struct remote to)
{
	struct port *port = b->port;
	struct iovec iov = send_iov(b, b->size);

	block_fill(b, 0, b->size, SEED);
	if (KIND(t) == FI_RMA)
		POST(t,
		     fi_inject_write(port->ep, b->data, b->size, port->peer, to.address, to.key));
	else if (KIND(t) == FI_TAGGED)
		POST(t, fi_tinject(port->ep, iov.iov_base, iov.iov_len, port->peer, TAG));
	else
		POST(t, fi_inject(port->ep, iov.iov_base, iov.iov_len, port->peer));
	block_fill(b, 0, b->size, SEED + 1);
}

static void largest_inject_arrives(struct trial *t)
{
	struct port *port = port_open(t, NULL);
	size_t size = inject_ceiling(port, KIND(t));

	if (!size)
		trial_skip(t, "the provider's inject_size is %zu", t->info->tx_attr->inject_size);

	struct block *b =
		block_planned(port, size, &(struct block_plan){ .on_host = t->is_client });
	bool writes = KIND(t) == FI_RMA;
	struct op *receive = t->is_client || writes ? NULL : post_any_recv(t, b);
	struct remote remote = block_trade(port, writes ? b : NULL);

	if (t->is_client)
		inject(t, b, remote);
	else if (receive)
		await_message(receive, size, SEED);
	else
		await_pattern(b, 0, size, SEED);
}

static void largest_message_arrives(struct trial *t)
{
	struct port *port = port_open(t, NULL);
	size_t size = transfer_ceiling(port, FI_MSG);

	if (size > LARGEST_TRIED)
		trial_skip(t, "the provider's max_msg_size is %zu, which is more than is tried",
			   size);
	pass_message(port, true, size, SEED);
}

static void pass_segments(struct port *port, size_t sent, size_t received, size_t size)
{
	struct trial *t = port->trial;
	uint64_t direction = t->is_client ? FI_SEND : FI_RECV;
	struct segments *s =
		segments_new(port, t->is_client ? sent : received, size, size + sent, direction);
	struct op *op =
		op_on(s->block, direction | KIND(t), "the %s of %zu bytes from %zu segments to %zu",
		      t->is_client ? "send" : "receive", size, sent, received);

	if (t->is_client)
		segments_fill(s);
	else if (KIND(t) == FI_TAGGED)
		POST(t, fi_trecvv(port->receiver, s->iov, s->descs, s->count, FI_ADDR_UNSPEC, TAG,
				  0, op));
	else
		POST(t, fi_recvv(port->receiver, s->iov, s->descs, s->count, FI_ADDR_UNSPEC, op));
	trial_barrier(t, "the receive is posted");
	if (t->is_client && KIND(t) == FI_TAGGED)
		POST(t, fi_tsendv(port->ep, s->iov, s->descs, s->count, port->peer, TAG, op));
	else if (t->is_client)
		POST(t, fi_sendv(port->ep, s->iov, s->descs, s->count, port->peer, op));

	const struct completion *c = await_done(op);

	if (!t->is_client) {
		expect_length(c, size + s->block->recv_prefix);
		segments_expect(s);
	}
}

static void access_segments(struct port *port, size_t local, size_t remote, size_t size)
{
	struct trial *t = port->trial;
	struct segments *s =
		segments_new(port, t->is_client ? local : remote, size, size + local, 0);
	bool reads = t->variant & FI_READ;

	if (t->is_client != reads)
		segments_fill(s);

	struct remote at = block_trade(port, t->is_client ? NULL : s->block);

	if (!t->is_client) {
		segments_await(s);
		return;
	}

	struct op *op = op_on(s->block, t->variant,
			      "the %s of %zu bytes in %zu local and %zu remote segments",
			      reads ? "read" : "write", size, local, remote);
	struct fi_msg_rma msg = { s->iov,
				  s->descs,
				  local,
				  port->peer,
				  segments_at(segments_plan(remote, size, 0), at),
				  remote,
				  op };

	if (reads)
		POST(t, fi_readmsg(port->ep, &msg, FI_COMPLETION));
	else
		POST(t, fi_writemsg(port->ep, &msg, FI_COMPLETION | t->needs.level));
	await_done(op);
	segments_expect(s);
}

static void most_segments_work(struct trial *t)
{
	static const size_t sizes[] = { 60, 1000, 20000, 140000 };
	const struct fi_tx_attr *tx = t->info->tx_attr;
	bool is_rma = KIND(t) == FI_RMA;
	size_t near = tx->iov_limit, far = is_rma ? tx->rma_iov_limit : t->info->rx_attr->iov_limit;
	void (*transfer)(struct port *, size_t, size_t, size_t) =
		is_rma ? access_segments : pass_segments;

	expect_at_least(t, "iov_limit of the transmit context", 1, near);
	expect_at_least(t, is_rma ? "rma_iov_limit" : "iov_limit of the receive context", 1, far);

	struct port *port = port_open(t, NULL);

	for (size_t i = 0; i < LENGTH(sizes); i++) {
		size_t size =
			max_u64(min_u64(sizes[i], transfer_ceiling(port, KIND(t))), near + far);

		transfer(port, near, 1, size);
		transfer(port, 1, far, size);
		transfer(port, near, far, size);
	}
}

static struct op *post_with_data(struct trial *t, struct block *b, struct remote to, uint64_t data)
{
	struct port *port = b->port;
	bool writes = KIND(t) == FI_RMA;
	struct op *op = op_on(b, writes ? t->variant : FI_SEND | FI_MSG,
			      "the transfer of CQ data 0x%" PRIx64, data);

	if (writes)
		POST(t, fi_writedata(port->ep, b->data, b->size, b->desc, data, port->peer,
				     to.address, to.key, op));
	else
		POST(t, fi_senddata(port->ep, SEND_ARGS(b, b->size), data, port->peer, op));
	return op;
}

/* Among these, each bit is both set and clear, and differs from each other bit. */
static const uint64_t bit_patterns[] = { UINT64_MAX,         0,
					 0xaaaaaaaaaaaaaaaa, 0xcccccccccccccccc,
					 0xf0f0f0f0f0f0f0f0, 0xff00ff00ff00ff00,
					 0xffff0000ffff0000, 0xffffffff00000000 };

static void every_data_bit_arrives(struct trial *t)
{
	size_t bytes = t->info->domain_attr->cq_data_size;
	uint64_t mask = bytes < 8 ? (UINT64_C(1) << 8 * bytes) - 1 : UINT64_MAX;
	struct port *port = port_open(t, NULL);
	struct block *b = block_new(port, SIGNAL_SIZE);
	struct remote remote = block_trade(port, KIND(t) == FI_RMA ? b : NULL);

	for (size_t i = 0; i < LENGTH(bit_patterns); i++) {
		struct op *op = t->is_client        ? NULL
				: KIND(t) == FI_RMA ? post_notice(port)
						    : post_recv(b);

		trial_barrier(t, "the receive is posted");
		if (op) {
			expect_cq_data(await(op), bit_patterns[i]);
			block_expect(b, 0, b->size, SEED + i);
		} else {
			block_fill(b, 0, b->size, SEED + i);
			await_done(post_with_data(t, b, remote, bit_patterns[i] & mask));
		}
	}
}

/* The receive for tag 0 is posted first, and so takes any message whose bit is overlooked. */
static void try_tag_bits(struct trial *t, struct block **blocks, unsigned first, unsigned count)
{
	struct op *ops[BURST + 1];
	uint64_t tags[BURST + 1] = { 0 };

	for (unsigned i = 0; i <= count; i++) {
		tags[i] = i ? UINT64_C(1) << (first + i - 1) : 0;
		ops[i] = t->is_client ? NULL : post_trecv(blocks[i], tags[i], 0);
	}
	trial_barrier(t, "the receives are posted");
	for (unsigned i = count + 1; t->is_client && i-- > 0;)
		ops[i] = post_tsend(blocks[i], SIGNAL_SIZE, first + i, tags[i]);
	for (unsigned i = 0; i <= count; i++) {
		const struct completion *c = await_done(ops[i]);
		uint64_t unused =
			~(UINT64_MAX >> __builtin_clzll(t->info->ep_attr->mem_tag_format));

		if (t->is_client)
			continue;
		if ((c->tag & ~unused) != tags[i] ||
		    !block_holds(blocks[i], 0, SIGNAL_SIZE, first + i))
			trial_fail(t,
				   "the receive for tag 0x%" PRIx64
				   ": expected that message, found "
				   "%s with tag 0x%" PRIx64 ", while trying bits %u to %u",
				   tags[i],
				   block_holds(blocks[i], 0, SIGNAL_SIZE, first + i) ? "it"
										     : "another",
				   c->tag, first, first + count - 1);
		block_expect(blocks[i], 0, SIGNAL_SIZE, first + i);
	}
}

static void every_tag_bit_counts(struct trial *t)
{
	uint64_t format = t->info->ep_attr->mem_tag_format;

	if (!format)
		trial_skip(t, "the provider's mem_tag_format is 0");

	unsigned bits = 64 - __builtin_clzll(format);
	struct port *port = port_open(t, NULL);
	struct block *blocks[BURST + 1];

	for (size_t i = 0; i < LENGTH(blocks); i++)
		blocks[i] = block_new(port, SIGNAL_SIZE);
	for (unsigned first = 0; first < bits; first += BURST)
		try_tag_bits(t, blocks, first, min_u64(BURST, bits - first));
}

static void ask_for_delivery(struct fi_info *hints, const struct config *cfg)
{
	(void)cfg;
	hints->tx_attr->op_flags |= FI_DELIVERY_COMPLETE;
}

#define SWEEP_RULE                                                                                 \
	"each transfer of a long run arrives whole and once, whatever its size and alignment"
#define INJECT_RULE "an inject of inject_size arrives whole, though its buffer is reused at once"
#define IOV_RULE "a send and a receive may each have iov_limit segments"
#define RMA_IOV_RULE "an RMA may have iov_limit local segments and rma_iov_limit remote ones"
#define DATA_RULE "remote CQ data has as many bytes as cq_data_size says"
#define BY(kind) kind, .variant = (kind)
#define BY_RMA(direction) FI_RMA, .endpoints = ON_RELIABLE, .variant = FI_RMA | (direction)

static const struct test_case cases[] = {
	{ "inject-size", largest_inject_arrives, "fi_endpoint(3)", INJECT_RULE, BY(FI_MSG) },
	{ "inject-size-tagged", largest_inject_arrives, "fi_endpoint(3)", INJECT_RULE,
	  BY(FI_TAGGED) },
	{ "inject-size-write", largest_inject_arrives, "fi_endpoint(3)", INJECT_RULE,
	  BY_RMA(FI_WRITE) },
	{ "iov-limit", most_segments_work, "fi_endpoint(3)", IOV_RULE, BY(FI_MSG) },
	{ "iov-limit-tagged", most_segments_work, "fi_endpoint(3)", IOV_RULE, BY(FI_TAGGED) },
	{ "iov-limit-write", most_segments_work, "fi_endpoint(3)", RMA_IOV_RULE, BY_RMA(FI_WRITE) },
	{ "iov-limit-read", most_segments_work, "fi_endpoint(3)", RMA_IOV_RULE, BY_RMA(FI_READ) },
	{ "cq-data-size", every_data_bit_arrives, "fi_domain(3)", DATA_RULE, BY(FI_MSG),
	  .cq_data = true },
	{ "cq-data-size-write", every_data_bit_arrives, "fi_domain(3)", DATA_RULE,
	  FI_MSG | BY_RMA(FI_WRITE), .cq_data = true },
	{ "tag-bits", every_tag_bit_counts, "fi_endpoint(3)",
	  "every bit below the leading zeros of mem_tag_format is matched and reported",
	  FI_TAGGED },
	{ "max-msg-size", largest_message_arrives, "fi_msg(3)",
	  "a message may have max_msg_size bytes", FI_MSG },
	{ "sweep", every_size_arrives, "fi_msg(3)", SWEEP_RULE, FI_MSG, FI_ORDER_SAS,
	  .endpoints = ON_RELIABLE, .variant = FI_MSG },
	{ "sweep-tagged", every_size_arrives, "fi_tagged(3)", SWEEP_RULE, FI_TAGGED,
	  .endpoints = ON_RDM, .variant = FI_TAGGED },
	{ "sweep-write", every_size_arrives, "fi_rma(3)", SWEEP_RULE, BY_RMA(FI_WRITE) },
	{ "sweep-read", every_size_arrives, "fi_rma(3)", SWEEP_RULE, BY_RMA(FI_READ) },
	{ "sweep-delivery", every_size_arrives, "fi_cq(3)",
	  "with FI_DELIVERY_COMPLETE, a write completes only once its bytes are in the target",
	  BY_RMA(FI_WRITE | FI_DELIVERY_COMPLETE), .feature = "FI_DELIVERY_COMPLETE",
	  .refine = ask_for_delivery },
};

static const struct test test = {
	.name = "fi_limits",
	.summary = "Transfers at exactly the advertised limits",
	.description =
		"Works at each limit that the attributes give, and never past one, as the "
		"manual leaves that undefined. The sweeps look for limits that no attribute gives, "
		"in every size from 128 bytes below each power of two to 8 above, up to 16 KiB.",
	.options = OPTS_PAIR | OPTS_DATA,
	CASES(cases),
};

int main(int argc, char **argv)
{
	return test_main(&test, argc, argv);
}
