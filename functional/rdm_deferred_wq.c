#include "conform/test.h"
#include "shared/work.h"

#define SIZE 200
#define THRESHOLD 2

/* Patterns. */
enum {
	STALE,
	CLIENTS,
	SERVERS
};

enum {
	KIND,
	ALIAS
}; /* -T, -a */

/* The client queues the work. */
struct rig {
	struct port *port;
	struct work_plan plan;
	struct fid_cntr *trigger, *done, *of_endpoint;
};

static void bind_counter(struct port *port, void *counter)
{
	uint64_t rma = port->info->caps & (FI_RMA | FI_ATOMIC) ? FI_WRITE | FI_READ : 0;

	CALL(port->trial, fi_ep_bind(port->ep, counter, FI_SEND | FI_RECV | rma));
}

static void check_atomic_is_offered(struct trial *t, struct fid_ep *ep, enum fi_op_type type)
{
	size_t most;

	if (type == FI_OP_ATOMIC ? fi_atomicvalid(ep, FI_UINT64, FI_ATOMIC_WRITE, &most)
	    : type == FI_OP_FETCH_ATOMIC
		    ? fi_fetch_atomicvalid(ep, FI_UINT64, FI_ATOMIC_WRITE, &most)
		    : fi_compare_atomicvalid(ep, FI_UINT64, FI_CSWAP, &most))
		trial_skip(t, "the provider does not offer this atomic swap of FI_UINT64");
}

static struct rig open_rig(struct trial *t, enum fi_op_type type)
{
	struct fid_domain *domain = trial_domain(t);
	size_t size = type >= FI_OP_ATOMIC ? sizeof(uint64_t) : SIZE;
	struct rig rig = { .trigger = counter_open(t, domain),
			   .done = counter_open(t, domain),
			   .of_endpoint = counter_open(t, domain) };
	struct port *port = port_open(t, &(struct port_plan){ .before_enable = bind_counter,
							      .context = &rig.of_endpoint->fid });

	rig.port = port;
	rig.plan = (struct work_plan){ type, port->ep, block_new(port, size) };
	block_fill(rig.plan.local, 0, size, t->is_client ? STALE : SERVERS);
	if (type >= FI_OP_ATOMIC) {
		check_atomic_is_offered(t, port->ep, type);
		rig.plan.result = block_new(port, size);
		rig.plan.compare = block_new(port, size);
		block_fill(rig.plan.compare, 0, size, SERVERS);
	}
	if (type >= FI_OP_READ)
		rig.plan.remote = block_trade(port, rig.plan.local);
	if (t->cfg->own[ALIAS].flag) {
		OPTIONAL(t, "endpoint aliases",
			 fi_ep_alias(port->ep, &rig.plan.ep,
				     FI_TRANSMIT | t->info->tx_attr->op_flags));
		trial_own(t, &rig.plan.ep->fid);
	}
	return rig;
}

static struct fi_deferred_work *queue_transfer(struct trial *t, const struct rig *rig)
{
	struct fi_deferred_work *work = work_new(&rig->plan);

	work->threshold = THRESHOLD;
	work->triggering_cntr = rig->trigger;
	work->completion_cntr = rig->done;
	OPTIONAL(t, "this deferred work", fi_control(&rig->port->domain->fid, FI_QUEUE_WORK, work));
	return work;
}

/* The server's half of a message, or NULL. */
static struct op *post_counterpart(const struct work_plan *plan)
{
	switch (plan->type) {
	case FI_OP_SEND:
		return post_recv(plan->local);
	case FI_OP_TSEND:
		return post_trecv(plan->local, WORK_TAG, 0);
	case FI_OP_RECV:
		return post_send(plan->local, SIZE, SERVERS);
	case FI_OP_TRECV:
		return post_tsend(plan->local, SIZE, SERVERS, WORK_TAG);
	default:
		return NULL;
	}
}

static void expect_nothing_done(struct trial *t, const struct rig *rig)
{
	trial_settle(t);
	expect_number(t, "the completion counter of work that must not have run", 0,
		      fi_cntr_read(rig->done));
	block_audit(rig->plan.local);
	trial_barrier(t, "nothing is seen to have run");
}

static void transfer(struct trial *t)
{
	enum fi_op_type type = t->variant;
	bool inbound = type == FI_OP_RECV || type == FI_OP_TRECV || type == FI_OP_READ;
	struct rig rig = open_rig(t, type);
	struct block *b = rig.plan.local;
	struct op *counterpart = t->is_client ? NULL : post_counterpart(&rig.plan);

	if (t->is_client)
		queue_transfer(t, &rig);
	CALL(t, fi_cntr_add(rig.trigger, THRESHOLD - 1));
	expect_nothing_done(t, &rig);
	if (!t->is_client) {
		if (counterpart && inbound)
			await_done(counterpart);
		else if (counterpart)
			await_message(counterpart, SIZE, CLIENTS);
		else if (!inbound)
			await_pattern(b, 0, b->size, CLIENTS);
		trial_settle(t);
		return;
	}
	/* Until the work starts, its buffers are still the caller's. */
	block_fill(b, 0, b->size, CLIENTS);
	CALL(t, fi_cntr_add(rig.trigger, 1));
	await_count(t, rig.done, "the completion counter", 1);
	if (inbound || type >= FI_OP_FETCH_ATOMIC)
		block_expect(inbound ? b : rig.plan.result, 0, b->size, SERVERS);
	CALL(t, fi_cntr_add(rig.trigger, 1));
	trial_settle(t);
	await_count(t, rig.done, "the completion counter", 1);
	await_count(t, rig.of_endpoint, "the endpoint's own counter", 0);
}

/* The entry's context lies in the request, so the case reads it itself. */
static void await_entry_of(struct trial *t, struct queue *queue, struct fi_deferred_work *work)
{
	struct fi_cq_tagged_entry entry;
	ssize_t code;

	trial_step(t, "waiting for the entry of work that has FI_COMPLETION");
	while ((code = fi_cq_read(queue->cq, &entry, 1)) == -FI_EAGAIN)
		trial_poll(t);
	expect_code(t, "fi_cq_read", 1, code);
	expect_pointer(t, "context of the entry", &work->context, entry.op_context);
	queue->is_unread = false;
}

/* The threshold is met beforehand: by successes, or in part by errors. */
static void when_met(struct trial *t, uint64_t errors, uint64_t flags)
{
	struct rig rig = open_rig(t, FI_OP_SEND);

	if (!t->is_client) {
		await_message(post_recv(rig.plan.local), SIZE, STALE);
		return;
	}
	CALL(t, fi_cntr_add(rig.trigger, THRESHOLD - errors));
	if (errors)
		CALL(t, fi_cntr_adderr(rig.trigger, errors));
	rig.plan.flags = flags;
	rig.port->tx->is_unread = flags;

	struct fi_deferred_work *work = queue_transfer(t, &rig);

	if (flags)
		await_entry_of(t, rig.port->tx, work);
	await_count(t, rig.done, "the completion counter", 1);
}

static void already_met(struct trial *t)
{
	when_met(t, 0, 0);
}

static void errors_count(struct trial *t)
{
	when_met(t, 1, 0);
}

static void entry_on_request(struct trial *t)
{
	when_met(t, 0, FI_COMPLETION);
}

static void withdrawn(struct trial *t)
{
	struct rig rig = open_rig(t, FI_OP_WRITE);
	struct fid *domain = &rig.port->domain->fid;

	if (t->is_client) {
		struct fi_deferred_work *work = queue_transfer(t, &rig);

		if (t->variant == FI_CANCEL_WORK)
			OPTIONAL(t, "FI_CANCEL_WORK", fi_control(domain, FI_CANCEL_WORK, work));
		else
			OPTIONAL(t, "FI_FLUSH_WORK", fi_control(domain, FI_FLUSH_WORK, NULL));
		CALL(t, fi_cntr_add(rig.trigger, THRESHOLD));
	}
	expect_nothing_done(t, &rig);
}

static void queue_count(struct trial *t, enum fi_op_type type, struct fid_cntr *trigger,
			struct fi_op_cntr change)
{
	struct fi_deferred_work *work = trial_alloc(sizeof(*work));

	*work = (struct fi_deferred_work){ .threshold = THRESHOLD,
					   .triggering_cntr = trigger,
					   .op_type = type,
					   .op.cntr = trial_alloc(sizeof(change)) };
	*work->op.cntr = change;
	OPTIONAL(t, "deferred work on counters", fi_control(&t->domain->fid, FI_QUEUE_WORK, work));
}

/* Adding to the second counter triggers setting the third. Both start at 1, to tell the two apart.
 */
static void counters(struct trial *t)
{
	struct rig rig = open_rig(t, FI_OP_SEND);
	struct fid_cntr *added = rig.done, *set = counter_open(t, t->domain);

	CALL(t, fi_cntr_add(added, 1));
	CALL(t, fi_cntr_add(set, 1));
	queue_count(t, FI_OP_CNTR_ADD, rig.trigger, (struct fi_op_cntr){ added, 10 });
	queue_count(t, FI_OP_CNTR_SET, added, (struct fi_op_cntr){ set, 100 });
	CALL(t, fi_cntr_add(rig.trigger, THRESHOLD - 1));
	trial_settle(t);
	await_count(t, added, "the counter of FI_OP_CNTR_ADD, below the threshold", 1);
	await_count(t, set, "the counter of FI_OP_CNTR_SET, below the threshold", 1);
	CALL(t, fi_cntr_add(rig.trigger, 1));
	await_count(t, added, "the counter of FI_OP_CNTR_ADD", 11);
	await_count(t, set, "the counter of FI_OP_CNTR_SET", 100);
}

static bool is_chosen(const struct test_case *c, const struct config *cfg)
{
	/* The word of -T for each type of operation. */
	static const uint64_t kinds[] = { 0, 0, 1, 1, 2, 2, 3, 4, 5 };
	uint64_t kind = cfg->own[KIND].number;

	return kind == UNSET || (c->run == transfer && kinds[c->variant] == kind);
}

#define RULE(rule) "fi_trigger(3)", rule, .is_chosen = is_chosen
#define TRANSFER(type, needs)                                                                      \
	transfer,                                                                                  \
		RULE("work touches no buffer before its threshold, then runs once, and tells "     \
		     "only its completion counter"),                                               \
		.caps = (needs), .variant = (type)

static const struct test_case cases[] = {
	{ "send", TRANSFER(FI_OP_SEND, 0) },
	{ "recv", TRANSFER(FI_OP_RECV, 0) },
	{ "tsend", TRANSFER(FI_OP_TSEND, FI_TAGGED) },
	{ "trecv", TRANSFER(FI_OP_TRECV, FI_TAGGED) },
	{ "write", TRANSFER(FI_OP_WRITE, FI_RMA) },
	{ "read", TRANSFER(FI_OP_READ, FI_RMA) },
	{ "atomic", TRANSFER(FI_OP_ATOMIC, FI_ATOMIC) },
	{ "fetch-atomic", TRANSFER(FI_OP_FETCH_ATOMIC, FI_ATOMIC) },
	{ "compare-atomic", TRANSFER(FI_OP_COMPARE_ATOMIC, FI_ATOMIC) },
	{ "counters", counters, RULE("work adds to or sets a counter, which may trigger more") },
	{ "already-met", already_met,
	  RULE("work whose threshold is met starts when it is queued") },
	{ "errors-count", errors_count,
	  RULE("errors count toward the threshold, as successes do") },
	{ "completion", entry_on_request, RULE("work with FI_COMPLETION makes an entry") },
	{ "cancel", withdrawn, RULE("canceled work does not run"), .caps = FI_RMA,
	  .variant = FI_CANCEL_WORK },
	{ "flush", withdrawn, RULE("flushed work does not run"), .caps = FI_RMA,
	  .variant = FI_FLUSH_WORK },
};

/* clang-format off */
static const struct test test = {
	.name = "fi_rdm_deferred_wq",
	.summary = "The deferred work queue",
	.description = "Queues each kind of work on the domain, and checks when and how it runs.",
	.options = OPTS_PAIR | OPTS_DATA,
	.caps = FI_MSG | FI_TRIGGER,
	SETTINGS({ "endpoint", "rdm" }, { "completion", "queue" }),
	OWN_OPTIONS({ "kind", "T", TYPE_WORD, SCOPE_BOTH, OWN(KIND),
		      "only the transfers of this kind; the default is every case",
		      WORDS("msg", "tagged", "rma", "atomic", "f_atomic", "c_atomic") },
		    { "alias", "a", TYPE_FLAG, SCOPE_BOTH, OWN(ALIAS),
		      "name an alias of the endpoint in each request" }),
	CASES(cases),
};
/* clang-format on */

int main(int argc, char **argv)
{
	return test_main(&test, argc, argv);
}
