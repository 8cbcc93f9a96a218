#include "shared/atomics.h"

/* The region ends in the middle of an aligned word, so that one element can cross its end. */
#define WORD sizeof(uint64_t)
#define REGION_SIZE (31 * WORD + WORD / 2)
#define SEED 1

enum access {
	WRITE,
	READ,
	ATOMIC,
	FETCH
};

enum fault {
	WRONG_KEY,
	CLOSED,
	BEFORE_START,
	PAST_END,
	NO_RIGHT
};

/* No completion level is asked for, which leaves any fast path on. */
#define PLAIN 0x10000
/* The key is wrong in its highest bit alone, which a provider may have cut off. */
#define TOP_BIT 0x20000

#define VARIANT(access, fault) ((access) << 8 | (fault))
#define ACCESS(t) ((enum access)((t)->variant >> 8 & 0xff))
#define FAULT(t) ((enum fault)((t)->variant & 0xff))

static size_t size_of(struct trial *t)
{
	return ACCESS(t) >= ATOMIC ? WORD : 2 * WORD;
}

static bool fetches(struct trial *t)
{
	return ACCESS(t) == READ || ACCESS(t) == FETCH;
}

/* At a weaker level, a write may complete before the target has looked at it. */
static uint64_t strongest_level(struct trial *t)
{
	struct needs needs = t->needs;

	needs.level = FI_DELIVERY_COMPLETE;

	struct fi_info *info = needs_match(&needs);

	if (!info)
		return 0;
	t->info = info;
	return FI_DELIVERY_COMPLETE;
}

static void need_sum(struct trial *t, struct port *port)
{
	size_t count;

	if (ACCESS(t) == ATOMIC ? fi_atomicvalid(port->ep, FI_UINT64, FI_SUM, &count)
				: fi_fetch_atomicvalid(port->ep, FI_UINT64, FI_SUM, &count))
		trial_skip(t, "provider %s does not offer FI_SUM on FI_UINT64",
			   t->info->fabric_attr->prov_name);
}

/* What a post refers to, which must last until it completes. */
struct request {
	struct block *source, *sink;
	struct iovec iov;
	struct fi_rma_iov target;
	struct fi_ioc operand, result;
	struct fi_rma_ioc element;
	struct op *op;
};

static struct request *request_new(struct trial *t, struct port *port, struct remote at,
				   const char *quality)
{
	static const char *const names[] = { "write", "read", "atomic", "fetching atomic" };
	struct request *r = trial_alloc(sizeof(*r));
	size_t size = size_of(t);

	r->source = block_new(port, size);
	r->sink = block_new(port, size);
	r->iov = (struct iovec){ (fetches(t) ? r->sink : r->source)->data, size };
	r->target = (struct fi_rma_iov){ at.address, size, at.key };
	r->operand = (struct fi_ioc){ r->source->data, 1 };
	r->result = (struct fi_ioc){ r->sink->data, 1 };
	r->element = (struct fi_rma_ioc){ at.address, 1, at.key };
	r->op = op_on(r->source,
		      (ACCESS(t) >= ATOMIC ? FI_ATOMIC : FI_RMA) |
			      (fetches(t) ? FI_READ : FI_WRITE),
		      "the %s %s", quality, names[ACCESS(t)]);
	return r;
}

static ssize_t post(struct trial *t, struct request *r, uint64_t level)
{
	struct port *port = r->source->port;
	void **desc = &(ACCESS(t) == READ ? r->sink : r->source)->desc;
	struct fi_msg_rma rma = { &r->iov, desc, 1, port->peer, &r->target, 1, r->op };
	struct fi_msg_atomic atomic = { &r->operand, desc,      1,      port->peer, &r->element,
					1,           FI_UINT64, FI_SUM, r->op };

	switch (ACCESS(t)) {
	case WRITE:
		return ATTEMPT(t, fi_writemsg(port->ep, &rma, FI_COMPLETION | level));
	case READ:
		return ATTEMPT(t, fi_readmsg(port->ep, &rma, FI_COMPLETION));
	case ATOMIC:
		return ATTEMPT(t, fi_atomicmsg(port->ep, &atomic, FI_COMPLETION | level));
	default:
		return ATTEMPT(t, fi_fetch_atomicmsg(port->ep, &atomic, &r->result, &r->sink->desc,
						     1, FI_COMPLETION));
	}
}

/* Shows that the fault is all that is wrong, and lets a provider cache what it should not keep. */
static void access_properly(struct trial *t, struct port *port, struct remote at, uint64_t level)
{
	struct request *r = request_new(t, port, at, "proper");

	/* Neither changes the target. */
	if (ACCESS(t) >= ATOMIC)
		block_write(r->source, 0, &(uint64_t){ 0 }, WORD);
	else
		block_fill(r->source, 0, size_of(t), SEED);
	expect_code(t, r->op->what, 0, post(t, r, level));
	await_access(r->op);
	if (fetches(t))
		block_expect(r->sink, 0, size_of(t), SEED);
}

static void expect_no_leak(struct trial *t, struct request *r)
{
	if (block_holds(r->sink, 0, size_of(t), SEED))
		trial_mismatch(t, "%s: expected none of the target's bytes, found them",
			       r->op->what);
}

static void access_wrongly(struct trial *t, struct port *port, struct remote at, uint64_t level)
{
	size_t key_size = min_u64(max_u64(t->info->domain_attr->mr_key_size, 1), WORD);

	if (FAULT(t) == WRONG_KEY)
		at.key ^= t->variant & TOP_BIT ? UINT64_C(1) << (8 * key_size - 1) : 0x55;
	at.address += FAULT(t) == BEFORE_START ? -WORD
		      : FAULT(t) == PAST_END   ? REGION_SIZE / WORD * WORD
					       : 0;

	struct request *r = request_new(t, port, at, "forbidden");

	/* What is forbidden to the fetch is to read, so it adds nothing. */
	if (ACCESS(t) == FETCH)
		block_write(r->source, 0, &(uint64_t){ 0 }, WORD);
	else
		block_fill(r->source, 0, size_of(t), SEED + 1);
	block_ignore(r->sink, 0, size_of(t));

	bool has_failed = post(t, r, level) < 0;

	trial_settle(t);
	trial_barrier(t, "the target is checked");
	if (has_failed)
		r->op->is_silent = true;
	else if (level || fetches(t))
		await_error(r->op, 0);
	else
		await_entry(r->op);
	expect_no_leak(t, r);
}

static struct block *region_new(struct port *port, uint64_t withheld)
{
	uint64_t access = (FI_REMOTE_READ | FI_REMOTE_WRITE) & ~withheld;
	struct block *block =
		block_planned(port, REGION_SIZE, &(struct block_plan){ access, .is_exact = true });

	block_fill(block, 0, REGION_SIZE, SEED);
	return block;
}

static void guard_target(struct trial *t, struct block *target)
{
	/* The manual does not say what becomes of the part that lies inside. */
	if (FAULT(t) == BEFORE_START && ACCESS(t) == WRITE)
		block_ignore(target, 0, WORD);
	if (FAULT(t) == PAST_END && ACCESS(t) == WRITE)
		block_ignore(target, REGION_SIZE - WORD / 2, WORD / 2);
	/* Checked early too, as an initiator that is never told would keep the case from ending. */
	trial_settle(t);
	block_audit(target);
	trial_barrier(t, "the target is checked");
}

/* One fault to a case, since it may cost the connection. */
static void is_refused(struct trial *t)
{
	if (FAULT(t) == WRONG_KEY && (t->info->domain_attr->mr_mode & FI_MR_RAW))
		trial_skip(t, "with FI_MR_RAW, only a key that was mapped may be used");

	uint64_t level = t->variant & PLAIN ? t->needs.level : strongest_level(t);
	struct port *port = port_open(t, NULL);
	struct block *target = t->is_client ? NULL : region_new(port, 0);
	struct remote remote = block_trade(port, target);

	/* Besides failing the access, a provider may report the event for no operation. */
	port->tx->allows_general_errors = port->rx->allows_general_errors = true;
	if (ACCESS(t) >= ATOMIC)
		need_sum(t, port);
	if (!target)
		access_properly(t, port, remote, level);
	trial_settle(t);
	if (target && FAULT(t) == CLOSED)
		block_unregister(target);
	if (target && FAULT(t) == NO_RIGHT)
		target = region_new(port, fetches(t) ? FI_REMOTE_READ : FI_REMOTE_WRITE);
	if (FAULT(t) == NO_RIGHT)
		remote = block_trade(port, target);
	trial_barrier(t, "the region is ready");
	if (target)
		guard_target(t, target);
	else
		access_wrongly(t, port, remote, level);
}

#define KEY_RULE                                                                                   \
	"fi_domain(3)", "an access whose key matches no region fails, with a transmit error"
#define CLOSED_RULE "fi_mr(3)", "an access to a closed region fails, with an error at the initiator"
#define RANGE_RULE "fi_domain(3)", "an access outside the region fails, with a transmit error"
#define RIGHT_RULE                                                                                 \
	"fi_domain(3)",                                                                            \
		"an access that the region is not registered for fails, with a transmit error"
#define BY(access, fault) (access) >= ATOMIC ? FI_ATOMIC : FI_RMA, .variant = VARIANT(access, fault)

static const struct test_case cases[] = {
	{ "write-wrong-key", is_refused, KEY_RULE, BY(WRITE, WRONG_KEY) },
	{ "write-closed", is_refused, CLOSED_RULE, BY(WRITE, CLOSED) },
	{ "write-before-start", is_refused, RANGE_RULE, BY(WRITE, BEFORE_START) },
	{ "write-past-end", is_refused, RANGE_RULE, BY(WRITE, PAST_END) },
	{ "write-no-right", is_refused, RIGHT_RULE, BY(WRITE, NO_RIGHT) },
	{ "read-wrong-key", is_refused, KEY_RULE, BY(READ, WRONG_KEY) },
	{ "read-wrong-key-top", is_refused, KEY_RULE, BY(READ, WRONG_KEY) | TOP_BIT },
	{ "read-closed", is_refused, CLOSED_RULE, BY(READ, CLOSED) },
	{ "read-before-start", is_refused, RANGE_RULE, BY(READ, BEFORE_START) },
	{ "read-past-end", is_refused, RANGE_RULE, BY(READ, PAST_END) },
	{ "read-no-right", is_refused, RIGHT_RULE, BY(READ, NO_RIGHT) },
	{ "atomic-wrong-key", is_refused, KEY_RULE, BY(ATOMIC, WRONG_KEY) },
	{ "atomic-closed", is_refused, CLOSED_RULE, BY(ATOMIC, CLOSED) },
	{ "atomic-before-start", is_refused, RANGE_RULE, BY(ATOMIC, BEFORE_START) },
	{ "atomic-past-end", is_refused, RANGE_RULE, BY(ATOMIC, PAST_END) },
	{ "atomic-no-right", is_refused, RIGHT_RULE, BY(ATOMIC, NO_RIGHT) },
	{ "fetch-no-right", is_refused, RIGHT_RULE, BY(FETCH, NO_RIGHT) },
	{ "plain-write-wrong-key", is_refused, KEY_RULE, BY(WRITE, WRONG_KEY) | PLAIN },
	{ "plain-write-past-end", is_refused, RANGE_RULE, BY(WRITE, PAST_END) | PLAIN },
	{ "plain-read-wrong-key", is_refused, KEY_RULE, BY(READ, WRONG_KEY) | PLAIN },
};

static const struct test test = {
	.name = "fi_rma_errors",
	.summary = "RMA and atomics with a wrong key, range or access right",
	.description = "Makes one proper access and one forbidden one, which must leave the target "
		       "as it was. The initiator must get an error, unless it is a write or a base "
		       "atomic without FI_DELIVERY_COMPLETE.",
	.options = OPTS_PAIR | OPTS_DATA,
	SETTINGS({ "endpoint", "rdm|msg" }),
	CASES(cases),
};

int main(int argc, char **argv)
{
	return test_main(&test, argc, argv);
}
