#include "atomics.h"

#include <stdio.h>

bool family_has(enum family family, enum fi_op op)
{
	if (op >= FI_CSWAP && op <= FI_MSWAP)
		return family == FAMILY_COMPARE;
	return family == FAMILY_FETCH || (family == FAMILY_BASE && op != FI_ATOMIC_READ);
}

const char *family_call(enum family family)
{
	return (const char *[]){ "fi_atomic", "fi_fetch_atomic", "fi_compare_atomic" }[family];
}

int family_valid(struct port *port, enum family family, enum fi_op op, enum fi_datatype type,
		 size_t *count)
{
	if (family == FAMILY_BASE)
		return fi_atomicvalid(port->ep, type, op, count);
	if (family == FAMILY_FETCH)
		return fi_fetch_atomicvalid(port->ep, type, op, count);
	return fi_compare_atomicvalid(port->ep, type, op, count);
}

void await_access(struct op *op)
{
	if (op->kind != (FI_ATOMIC | FI_READ)) {
		await_done(op);
		return;
	}
	expect_flags(await(op), FI_ATOMIC, FI_SEND | FI_RECV | FI_TAGGED | FI_RMA);
	/* The next await_done holds the counter to it. */
	op->block->port->tx_due++;
}

void batch_add(struct batch *batch, enum family family, enum fi_op op, enum fi_datatype type,
	       size_t most)
{
	for (size_t sample = 0; most && sample < SAMPLE_COUNT; sample += batch->last->count) {
		struct atomic *a = trial_alloc(sizeof(*a));

		*a = (struct atomic){
			family, op, type, sample, min_u64(most, SAMPLE_COUNT - sample), batch->size
		};
		*(batch->last ? &batch->last->next : &batch->first) = a;
		batch->last = a;
		batch->count++;
		batch->size += round_up((a->count + 2) * element_size(type), ELEMENT_MAX);
	}
}

/* How many elements the first segment has. Each role is cut at another place. */
static size_t cut(const struct batch *batch, const struct atomic *a, enum role role)
{
	const struct fi_tx_attr *tx = batch->port->trial->info->tx_attr;
	bool is_cut = role == ROLE_TARGET
			      ? batch->form == FORM_MSG && tx->rma_iov_limit > 1
			      : (batch->form == FORM_VECTOR || batch->form == FORM_MSG) &&
					tx->iov_limit > 1;

	return is_cut ? div_up(a->count * (role + 1), ROLE_COUNT + 1) : a->count;
}

static size_t place(const struct batch *batch, const struct atomic *a, enum role role, size_t i)
{
	size_t first = cut(batch, a, role);

	return a->offset +
	       (i < first ? a->count - first + 1 + i : i - first) * element_size(a->type);
}

static void spread_out(struct batch *batch, struct atomic *a, enum role role)
{
	struct block *block = batch->blocks[role];
	size_t first = cut(batch, a, role);

	for (size_t i = 0; i < a->count; i++)
		element_sample(a->type, a->first_sample + i, role,
			       batch->before[role] + place(batch, a, role, i));
	if (block)
		a->spreads[role] =
			(struct spread){ { { block->data + place(batch, a, role, 0), first },
					   { block->data + a->offset, a->count - first } },
					 { block->desc, block->desc },
					 first < a->count ? 2 : 1 };
}

static void aim(const struct batch *batch, struct atomic *a, struct remote to)
{
	size_t first = cut(batch, a, ROLE_TARGET);

	a->targets[0] =
		(struct fi_rma_ioc){ to.address + place(batch, a, ROLE_TARGET, 0), first, to.key };
	a->targets[1] = (struct fi_rma_ioc){ to.address + a->offset, a->count - first, to.key };
}

static struct words title(const struct batch *batch, const struct atomic *a)
{
	const char *ending = (const char *[]){ "", "v", "msg", "" }[batch->form];
	struct words words;

	snprintf(words.text, sizeof(words.text), "%s%s of %s on %s%s",
		 batch->form == FORM_INJECT ? "fi_inject_atomic" : family_call(a->family), ending,
		 op_name(a->op), element_name(a->type),
		 batch->port->trial->needs.level ? " with FI_DELIVERY_COMPLETE" : "");
	return words;
}

/* What this side checks. */
static enum role outcome(const struct batch *batch)
{
	return batch->port->trial->is_client ? ROLE_RESULT : ROLE_TARGET;
}

static void predict(struct batch *batch, const struct atomic *a, size_t i)
{
	char *element = batch->after + place(batch, a, outcome(batch), i), *was[ROLE_COUNT];

	for (enum role role = 0; role < ROLE_COUNT; role++)
		was[role] = batch->before[role] + place(batch, a, role, i);
	if (outcome(batch) == ROLE_TARGET)
		element_apply(a->op, a->type, element, was[ROLE_OPERAND], was[ROLE_COMPARE]);
	else if (a->family != FAMILY_BASE)
		memcpy(element, was[ROLE_TARGET], element_size(a->type));
}

void batch_lay_out(struct batch *batch)
{
	struct trial *t = batch->port->trial;

	expect_number(t, "atomics that the peer supports", batch->count,
		      trial_trade(t, batch->count));
	for (enum role role = 0; role < ROLE_COUNT; role++) {
		batch->before[role] =
			memset(trial_alloc(batch->size), 0x51 + (int)role, batch->size);
		if (t->is_client != (role == ROLE_TARGET))
			batch->blocks[role] = block_new(batch->port, batch->size);
		for (struct atomic *a = batch->first; a; a = a->next)
			spread_out(batch, a, role);
		if (batch->blocks[role])
			block_write(batch->blocks[role], 0, batch->before[role], batch->size);
	}
	batch->found = trial_alloc(batch->size);
	batch->after = memcpy(trial_alloc(batch->size), batch->before[outcome(batch)], batch->size);

	struct remote remote = block_trade(batch->port, batch->blocks[ROLE_TARGET]);

	for (struct atomic *a = batch->first; a; a = a->next) {
		aim(batch, a, remote);
		for (size_t i = 0; i < a->count; i++)
			predict(batch, a, i);
		if (t->is_client && batch->form != FORM_INJECT)
			a->context = op_on(batch->blocks[ROLE_OPERAND],
					   FI_ATOMIC | (a->family ? FI_READ : FI_WRITE), "%s",
					   title(batch, a).text);
	}
}

void batch_reset(struct batch *batch)
{
	block_write(batch->blocks[outcome(batch)], 0, batch->before[outcome(batch)], batch->size);
}

static struct words before_text(const struct batch *batch, const struct atomic *a, enum role role,
				size_t i)
{
	return element_text(a->type, batch->before[role] + place(batch, a, role, i));
}

static struct words difference(const struct batch *batch, const struct atomic *a, size_t i)
{
	size_t at = place(batch, a, outcome(batch), i);
	bool compares = a->family == FAMILY_COMPARE;
	struct words words;

	if (snprintf(words.text, sizeof(words.text),
		     "%s element %zu of %s: expected %s, found %s (target %s, operand %s%s%s)",
		     outcome(batch) == ROLE_TARGET ? "target" : "fetched", i, title(batch, a).text,
		     element_text(a->type, batch->after + at).text,
		     element_text(a->type, batch->found + at).text,
		     before_text(batch, a, ROLE_TARGET, i).text,
		     before_text(batch, a, ROLE_OPERAND, i).text, compares ? ", compare " : "",
		     compares ? before_text(batch, a, ROLE_COMPARE, i).text : "") >=
	    (int)sizeof(words.text))
		memcpy(words.text + sizeof(words.text) - sizeof("..."), "...", sizeof("..."));
	return words;
}

static void check_element(struct batch *batch, const struct atomic *a, size_t i, bool waits)
{
	struct trial *t = batch->port->trial;
	size_t at = place(batch, a, outcome(batch), i), size = element_size(a->type);
	char *expected = batch->after + at, *found = batch->found + at;

	for (bool is_new = true; !element_equals(a->type, expected, found); is_new = false) {
		if (!waits)
			trial_mismatch(t, "%s", difference(batch, a, i).text);
		if (is_new)
			trial_step(t, "waiting for %s", difference(batch, a, i).text);
		trial_poll(t);
		block_read(batch->blocks[outcome(batch)], 0, batch->found, batch->size);
	}
	/* Any spelling of the value will do. */
	memcpy(expected, found, size);
}

void batch_check(struct batch *batch, bool waits)
{
	struct block *block = batch->blocks[outcome(batch)];

	block_read(block, 0, batch->found, batch->size);
	if (memcmp(batch->after, batch->found, batch->size) != 0)
		for (const struct atomic *a = batch->first; a; a = a->next)
			for (size_t i = 0; i < a->count; i++)
				check_element(batch, a, i, waits);
	/* What is left to differ are the gaps. */
	block_expect_bytes(block, 0, batch->after, batch->size);
}
