#include "conform/test.h"
#include "shared/ports.h"

#define CONTEXTS 2
#define CONTEXT_BITS 2
#define SIZE 200
#define TAG 0x5a5a

/* Each context stands as a port that goes one way, with a queue of its own. */
struct scalable {
	struct fid_ep *ep;
	struct port *tx[CONTEXTS], *rx[CONTEXTS];
	fi_addr_t peer;
};

static struct port *open_context(struct trial *t, struct fid_ep *scalable, int index, bool sends)
{
	struct port *port = trial_alloc(sizeof(*port));
	struct queue *queue = queue_open(t, t->domain, NULL);
	uint64_t rma = t->info->caps & FI_RMA ? FI_WRITE | FI_READ : 0;
	struct fid_ep *ep;

	if (sends)
		OPEN(t, ep, fi_tx_context(scalable, index, NULL, &ep, port));
	else
		OPEN(t, ep, fi_rx_context(scalable, index, NULL, &ep, port));
	*port = (struct port){ t, t->info, t->domain, ep, ep, .tx = queue, .rx = queue };
	CALL(t, fi_ep_bind(ep, &queue->cq->fid, sends ? FI_TRANSMIT : FI_RECV));
	if (t->cfg->completion == COMPLETION_COUNTER) {
		port->tx_count = port->rx_count = counter_open(t, t->domain);
		CALL(t, fi_ep_bind(ep, &port->tx_count->fid, sends ? FI_SEND | rma : FI_RECV));
	}
	CALL(t, fi_enable(ep));
	return port;
}

static struct scalable open_scalable(struct trial *t)
{
	struct fi_av_attr attr = { t->info->domain_attr->av_type, .rx_ctx_bits = CONTEXT_BITS };
	struct fid_domain *domain = trial_domain(t);
	struct scalable s;
	struct fid_av *av;

	OPEN(t, av, fi_av_open(domain, &attr, &av, NULL));
	OPEN(t, s.ep, fi_scalable_ep(domain, t->info, &s.ep, NULL));
	CALL(t, fi_scalable_ep_bind(s.ep, &av->fid, 0));
	for (int i = 0; i < CONTEXTS; i++) {
		s.tx[i] = open_context(t, s.ep, i, true);
		s.rx[i] = open_context(t, s.ep, i, false);
	}
	CALL(t, fi_enable(s.ep));

	struct name name = trial_trade_names(t, &s.ep->fid);

	s.peer = av_insert(t, av, &name);
	for (int i = 0; i < CONTEXTS; i++)
		s.tx[i]->peer = fi_rx_addr(s.peer, i, CONTEXT_BITS);
	trial_barrier(t, "both endpoints are ready");
	return s;
}

/* Context i sends to the peer's context i + shift. Every context has a receive that would match. */
static void send_round(struct trial *t, const struct scalable *s, int shift)
{
	bool tagged = t->test_case->caps & FI_TAGGED;
	struct op *receives[CONTEXTS], *sends[CONTEXTS];
	uint64_t seed = (uint64_t)shift * CONTEXTS;

	for (int i = 0; i < CONTEXTS; i++) {
		struct block *sink = block_new(s->rx[i], SIZE + CONTEXTS);

		receives[i] = tagged ? post_trecv(sink, TAG, 0) : post_recv(sink);
	}
	trial_barrier(t, "the receives are posted");
	for (int i = 0; i < CONTEXTS; i++) {
		int to = (i + shift) % CONTEXTS;
		struct block *source = block_new(s->tx[i], SIZE + to);

		s->tx[i]->peer = fi_rx_addr(s->peer, to, CONTEXT_BITS);
		sends[i] = tagged ? post_tsend(source, SIZE + to, seed + to, TAG)
				  : post_send(source, SIZE + to, seed + to);
	}
	for (int i = 0; i < CONTEXTS; i++) {
		await_message(receives[i], SIZE + i, seed + i);
		await_done(sends[i]);
	}
}

static void messages(struct trial *t)
{
	struct scalable s = open_scalable(t);

	for (int shift = 0; shift < CONTEXTS; shift++)
		send_round(t, &s, shift);
}

static void rma(struct trial *t)
{
	struct scalable s = open_scalable(t);

	ports_trade_rma(ports_targets(s.tx, CONTEXTS), CONTEXTS, 0);
}

static void close_while_busy(struct trial *t)
{
	struct scalable s = open_scalable(t);

	RETURNS(t, -FI_EBUSY, fi_close(&s.ep->fid));
	send_round(t, &s, 0);
}

static void refine(struct fi_info *hints, const struct config *cfg)
{
	(void)cfg;
	hints->ep_attr->tx_ctx_cnt = hints->ep_attr->rx_ctx_cnt = CONTEXTS;
}

#define SCALABLE .feature = "endpoints with two transmit and two receive contexts", .refine = refine
#define RULE                                                                                       \
	"a message reaches the context that fi_rx_addr names, and each context has its own "       \
	"entries"

static const struct test_case cases[] = {
	{ "messages", messages, "fi_endpoint(3)", RULE, SCALABLE },
	{ "tagged", messages, "fi_endpoint(3)", RULE, FI_TAGGED, SCALABLE },
	{ "rma", rma, "fi_endpoint(3)",
	  "each transmit context writes and reads, and has its own entries", FI_RMA, SCALABLE },
	{ "busy", close_while_busy, "fi_endpoint(3)",
	  "closing a scalable endpoint that has open contexts gives -FI_EBUSY, and leaves it "
	  "working",
	  SCALABLE },
};

/* clang-format off */
static const struct test test = {
	.name = "fi_scalable_ep",
	.summary = "A scalable endpoint",
	.description = "Sends from each of two transmit contexts to each of two receive ones.",
	.options = OPTS_PAIR | OPTS_DATA,
	.caps = FI_MSG | FI_NAMED_RX_CTX,
	SETTINGS({ "endpoint", "rdm" }),
	CASES(cases),
};
/* clang-format on */

int main(int argc, char **argv)
{
	return test_main(&test, argc, argv);
}
