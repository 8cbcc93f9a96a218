/* Reads the real CQs, and takes each entry to its operation. */
#include "strict.h"

#define BATCH 64

/* What went beyond the program's segments makes a truncation. */
static void settle_length(struct op *op)
{
	size_t room = segments_length(&op->request.local);

	if (ignores_buffers(&op->request) || (op->error && op->error != FI_ETRUNC) ||
	    op->entry.len <= room)
		return;
	op->overflow += op->entry.len - room;
	op->entry.len = room;
	op->error = FI_ETRUNC;
}

static void handle_receive(struct op *op, struct cq *cq, const char *buf)
{
	if (!(op->request.flags & FI_MULTI_RECV)) {
		settle_length(op);
		receive_done(op, cq);
		return;
	}
	/* By offset, because the real provider knows device memory by its alias. */
	if (buf)
		op->entry.buf = op->start + (buf - (char *)op->request.local.at[0].base);
	if ((op->entry.flags & FI_MULTI_RECV) || op->error == FI_ECANCELED)
		op_provider_done(op, cq);
	else
		op_report_part(op, cq);
}

static void handle(struct cq *cq, struct op *op, const struct fi_cq_err_entry *outcome,
		   fi_addr_t source)
{
	struct fi_cq_tagged_entry entry = { NULL, outcome->flags, outcome->len,
					    NULL, outcome->data,  outcome->tag };
	bool posted = op;

	if (demands(DEMAND_CQ_DATA4))
		entry.data &= UINT32_MAX;
	if (!posted && !outcome->err && (entry.flags & FI_REMOTE_CQ_DATA)) {
		struct endpoint *target = cq_data_carries_key()
						  ? region_endpoint(cq->domain, outcome->data >> 32)
						  : NULL;

		if (consume_receive(cq, &entry, source, target))
			return;
	}
	if (!posted)
		op = op_new(cq->domain, NULL);
	op->entry = entry;
	op->source = source;
	/* Some providers give it the sign of a return code. */
	op->error = abs(outcome->err);
	op->provider_error = outcome->prov_errno;
	op->overflow = outcome->olen;
	if (!posted && (entry.flags & FI_REMOTE_WRITE) && BUGGY(writedata_flagged_local))
		op->entry.flags ^= FI_REMOTE_WRITE | FI_WRITE;
	if (!posted)
		op_report(op, cq);
	else if (action_of(&op->request) == DO_RECV)
		handle_receive(op, cq, outcome->buf);
	else
		op_provider_done(op, cq);
}

/* In an error entry, some providers put a context of their own. */
static struct op *known_op(struct domain *domain, const void *context)
{
	for (struct link *at = domain->ops.next; at != &domain->ops; at = at->next) {
		struct op *op = OWNER(at, struct op, in_domain);

		if (op == context && op->with_provider)
			return op;
	}
	return NULL;
}

static bool read_error(struct cq *cq)
{
	union {
		char room[256]; /* a newer library writes a longer structure */
		struct fi_cq_err_entry entry;
	} error = { { 0 } };

	if (fi_cq_readerr(cq->object.real.cq, &error.entry, 0) < 0)
		return false;
	handle(cq, known_op(cq->domain, error.entry.op_context), &error.entry, FI_ADDR_NOTAVAIL);
	return true;
}

static bool read_batch(struct cq *cq)
{
	struct fi_cq_tagged_entry entries[BATCH];
	fi_addr_t sources[BATCH];

	/* FI_ADDR_NOTAVAIL, for the providers that leave them alone. */
	memset(sources, 0xff, sizeof(sources));
	ssize_t count = fi_cq_readfrom(cq->object.real.cq, entries, BATCH, sources);

	if (count == -FI_EAVAIL)
		return read_error(cq);
	for (ssize_t i = 0; i < count; i++) {
		const struct fi_cq_tagged_entry *entry = &entries[i];
		struct fi_cq_err_entry outcome = { .flags = entry->flags,
						   .len = entry->len,
						   .buf = entry->buf,
						   .data = entry->data,
						   .tag = entry->tag };

		handle(cq, entry->flags & FI_REMOTE_WRITE ? NULL : entry->op_context, &outcome,
		       sources[i]);
	}
	return count > 0;
}

void cq_drain(struct cq *cq)
{
	while (read_batch(cq))
		continue;
}
