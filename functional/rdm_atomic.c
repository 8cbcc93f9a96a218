#include "shared/atomics.h"
#include "shared/ceiling.h"

#define WINDOW 64
#define SIGNAL_SIZE 8

enum {
	OP,      /* -o */
	DATATYPE /* -z */
};

#define VARIANT(form, families) ((form) << FAMILY_COUNT | (families))
#define ONLY(family) (1 << (family))
#define EVERY_FAMILY (ONLY(FAMILY_COUNT) - 1)

/* The words of -o and -z are "all", and then libfabric's in their order. */
static bool is_asked(const struct config *cfg, int option, unsigned value)
{
	return !cfg->own[option].number || cfg->own[option].number == value + 1;
}

static bool takes_part(const struct test_case *c, const struct config *cfg, enum family family,
		       enum fi_op op)
{
	return (c->variant & ONLY(family)) && family_has(family, op) && is_asked(cfg, OP, op);
}

static void for_each_kind(struct batch *batch,
			  void (*visit)(struct batch *, enum family, enum fi_op, enum fi_datatype))
{
	struct trial *t = batch->port->trial;

	for (enum family family = 0; family < FAMILY_COUNT; family++)
		for (enum fi_op op = 0; op < OP_COUNT; op++)
			for (enum fi_datatype type = 0; type < ELEMENT_TYPES; type++)
				if (takes_part(t->test_case, t->cfg, family, op) &&
				    is_asked(t->cfg, DATATYPE, type) &&
				    arithmetic_defines(op, type))
					visit(batch, family, op, type);
}

static void compare_answers(struct batch *batch, enum family family, enum fi_op op,
			    enum fi_datatype type)
{
	static const uint64_t flags[] = { 0, FI_FETCH_ATOMIC, FI_COMPARE_ATOMIC };
	struct port *port = batch->port;
	struct fi_atomic_attr attr = { 0 };
	size_t count = 0;
	int valid = family_valid(port, family, op, type, &count);
	int query = fi_query_atomic(port->domain, type, op, &attr, flags[family]);

	if (!valid != !query || (!valid && (!count || count != attr.count)))
		trial_fail(port->trial,
			   "%s on %s: expected %svalid and fi_query_atomic to agree on a count "
			   "above 0, found %s with %zu and %s with %zu",
			   op_name(op), element_name(type), family_call(family),
			   code_text(valid).text, count, code_text(query).text, attr.count);
	if (!query && attr.size != element_size(type))
		trial_fail(port->trial, "size of %s from fi_query_atomic: expected %zu, found %zu",
			   element_name(type), element_size(type), attr.size);
}

static void query_agrees(struct trial *t)
{
	struct batch batch = { port_create(t, NULL) };

	trial_step(t, "fi_query_atomic and the valid calls");
	for_each_kind(&batch, compare_answers);
}

static void add_if_valid(struct batch *batch, enum family family, enum fi_op op,
			 enum fi_datatype type)
{
	size_t most = 0;

	if (family_valid(batch->port, family, op, type, &most))
		return;
	if (batch->form == FORM_INJECT)
		most = min_u64(most, inject_ceiling(batch->port, FI_ATOMIC) / element_size(type));
	batch_add(batch, family, op, type, most);
}

/* The arguments "buf, count, desc" or "iov, desc, count" of a role, and those that end a call. */
#define WHOLE(role) a->spreads[role].segments[0].addr, a->count, a->spreads[role].descs[0]
#define BUFFER(role) a->spreads[role].segments[0].addr, a->spreads[role].descs[0]
#define VECTOR(role) a->spreads[role].segments, a->spreads[role].descs, a->spreads[role].count
#define TOWARD port->peer, a->targets->addr, a->targets->key, a->type, a->op

static ssize_t post_plain(struct port *port, struct atomic *a)
{
	if (a->family == FAMILY_BASE)
		return fi_atomic(port->ep, WHOLE(ROLE_OPERAND), TOWARD, a->context);
	if (a->op == FI_ATOMIC_READ)
		return fi_fetch_atomic(port->ep, NULL, a->count, NULL, BUFFER(ROLE_RESULT), TOWARD,
				       a->context);
	if (a->family == FAMILY_FETCH)
		return fi_fetch_atomic(port->ep, WHOLE(ROLE_OPERAND), BUFFER(ROLE_RESULT), TOWARD,
				       a->context);
	return fi_compare_atomic(port->ep, WHOLE(ROLE_OPERAND), BUFFER(ROLE_COMPARE),
				 BUFFER(ROLE_RESULT), TOWARD, a->context);
}

static ssize_t post_vector(struct port *port, struct atomic *a)
{
	if (a->family == FAMILY_BASE)
		return fi_atomicv(port->ep, VECTOR(ROLE_OPERAND), TOWARD, a->context);
	if (a->family == FAMILY_FETCH)
		return fi_fetch_atomicv(port->ep, VECTOR(ROLE_OPERAND), VECTOR(ROLE_RESULT), TOWARD,
					a->context);
	return fi_compare_atomicv(port->ep, VECTOR(ROLE_OPERAND), VECTOR(ROLE_COMPARE),
				  VECTOR(ROLE_RESULT), TOWARD, a->context);
}

static ssize_t post_msg(struct port *port, struct atomic *a)
{
	uint64_t flags = port->trial->needs.level | FI_COMPLETION;
	struct fi_msg_atomic msg = { VECTOR(ROLE_OPERAND),
				     port->peer,
				     a->targets,
				     a->targets[1].count ? 2 : 1,
				     a->type,
				     a->op,
				     a->context };

	if (a->family == FAMILY_BASE)
		return fi_atomicmsg(port->ep, &msg, flags);
	if (a->family == FAMILY_FETCH)
		return fi_fetch_atomicmsg(port->ep, &msg, VECTOR(ROLE_RESULT), flags);
	return fi_compare_atomicmsg(port->ep, &msg, VECTOR(ROLE_COMPARE), VECTOR(ROLE_RESULT),
				    flags);
}

static void inject_all(struct batch *batch)
{
	struct port *port = batch->port;
	char *operands = trial_alloc(SAMPLE_COUNT * ELEMENT_MAX);

	for (struct atomic *a = batch->first; a; a = a->next) {
		size_t size = element_size(a->type);

		for (size_t i = 0; i < a->count; i++)
			element_sample(a->type, a->first_sample + i, ROLE_OPERAND,
				       operands + i * size);
		POST(port->trial, fi_inject_atomic(port->ep, operands, a->count, TOWARD));
		memset(operands, 0x77, a->count * size);
	}
}

static void post_all(struct batch *batch)
{
	ssize_t (*const posts[])(struct port *, struct atomic *) = { post_plain, post_vector,
								     post_msg };
	struct trial *t = batch->port->trial;
	struct atomic *oldest = batch->first;
	size_t posted = 0;

	for (struct atomic *a = batch->first; a; a = a->next) {
		ssize_t code;

		if (posted++ >= min_u64(WINDOW, t->info->tx_attr->size)) {
			await_access(oldest->context);
			oldest = oldest->next;
		}
		trial_step(t, "%s", a->context->what);
		while ((code = posts[batch->form](batch->port, a)) == -FI_EAGAIN)
			trial_poll(t);
		expect_code(t, a->context->what, 0, code);
	}
	for (; oldest; oldest = oldest->next)
		await_access(oldest->context);
}

static void values_are_right(struct trial *t)
{
	struct batch batch = { port_open(t, NULL), t->variant >> FAMILY_COUNT };
	struct block *signal = block_new(batch.port, SIGNAL_SIZE);
	uint64_t rounds = batch.form == FORM_PLAIN ? t->cfg->iterations : 1;

	for_each_kind(&batch, add_if_valid);
	if (!batch.count)
		trial_skip(t, "provider %s supports none of these operations and types%s",
			   t->info->fabric_attr->prov_name,
			   batch.form == FORM_INJECT ? " within its inject_size" : "");
	batch_lay_out(&batch);
	for (uint64_t round = 0; round < rounds; round++) {
		struct op *receive = t->is_client ? NULL : post_recv(signal);

		batch_reset(&batch);
		trial_barrier(t, "the target is ready");
		if (receive) {
			/* It proves the atomics that had completed, and an inject never does. */
			await_message(receive, SIGNAL_SIZE, round);
			batch_check(&batch, batch.form == FORM_INJECT);
		} else {
			(batch.form == FORM_INJECT ? inject_all : post_all)(&batch);
			batch_check(&batch, false);
			await_done(post_send(signal, SIGNAL_SIZE, round));
		}
	}
}

static bool is_chosen(const struct test_case *c, const struct config *cfg)
{
	for (enum family family = 0; family < FAMILY_COUNT; family++)
		for (enum fi_op op = 0; op < OP_COUNT; op++)
			if (takes_part(c, cfg, family, op))
				return true;
	return false;
}

#define WITH(form, families) .is_chosen = is_chosen, .variant = VARIANT(form, families)

static const struct test_case cases[] = {
	{ "query", query_agrees, "fi_atomic(3)",
	  "fi_query_atomic answers as the valid calls do, and gives the size of the type",
	  WITH(FORM_PLAIN, EVERY_FAMILY) },
	{ "base", values_are_right, "fi_atomic(3)",
	  "each element of the target becomes what the operation makes of it and its operand",
	  WITH(FORM_PLAIN, ONLY(FAMILY_BASE)) },
	{ "fetch", values_are_right, "fi_atomic(3)",
	  "a fetching atomic applies the operation, and returns what the target held before",
	  WITH(FORM_PLAIN, ONLY(FAMILY_FETCH)) },
	{ "compare", values_are_right, "fi_atomic(3)",
	  "a compare atomic swaps only if its condition holds, and returns what the target held",
	  WITH(FORM_PLAIN, ONLY(FAMILY_COMPARE)) },
	{ "vector", values_are_right, "fi_atomic(3)",
	  "the vector calls gather operands and compare values, and scatter the results",
	  WITH(FORM_VECTOR, EVERY_FAMILY) },
	{ "msg", values_are_right, "fi_atomic(3)",
	  "the msg calls apply the operation to each of the target's segments in turn",
	  WITH(FORM_MSG, EVERY_FAMILY) },
	{ "inject", values_are_right, "fi_atomic(3)",
	  "fi_inject_atomic applies the operation, frees its buffer at once, and makes no entry",
	  WITH(FORM_INJECT, ONLY(FAMILY_BASE)) },
};

/* clang-format off */
static const struct test test = {
	.name = "fi_rdm_atomic",
	.summary = "The value of every supported atomic operation and type",
	.description = "Applies each operation that the provider calls valid to samples of each "
		       "type, and compares the target and the fetched values with a model.",
	.options = OPTS_PAIR | OPTS_DATA,
	SETTINGS({ "endpoint", "rdm" },
		 { "iterations", "5", "rounds of the cases base, fetch and compare" }),
	OWN_OPTIONS({ "op", "o", TYPE_WORD, SCOPE_BOTH, OWN(OP),
		      "the operation",
		      WORDS("all", "min", "max", "sum", "prod", "lor", "land", "bor", "band",
			    "lxor", "bxor", "read", "write", "cswap", "cswap_ne", "cswap_le",
			    "cswap_lt", "cswap_ge", "cswap_gt", "mswap", "diff"), .fallback = "all" },
		    { "datatype", "z", TYPE_WORD, SCOPE_BOTH, OWN(DATATYPE),
		      "the type of the elements",
		      WORDS("all", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64",
			    "uint64", "float", "double", "float_complex", "double_complex",
			    "long_double", "long_double_complex", "int128", "uint128", "float16",
			    "bfloat16", "float8_e4m3", "float8_e5m2"), .fallback = "all" }),
	.caps = FI_MSG | FI_ATOMIC,
	CASES(cases),
};
/* clang-format on */

int main(int argc, char **argv)
{
	return test_main(&test, argc, argv);
}
