#include "sequence.h"

#include <stdlib.h>

#include "atomics.h"
#include "base/pattern.h"
#include "ceiling.h"

#define WORD sizeof(uint64_t)

/* Typically sent inline, from a bounce buffer, in segments, and by rendezvous. */
#define TINY 16
#define SMALL 2000
#define MEDIUM 20000
#define LARGE 140000

static const size_t sizes[PAIR_COUNT][2] = { { TINY, TINY },  { SMALL, TINY },   { MEDIUM, SMALL },
					     { LARGE, TINY }, { LARGE, MEDIUM }, { TINY, SMALL },
					     { SMALL, LARGE } };

static const char *const names[] = {
	"", "write", "read", "atomic write", "atomic read", "swap", "write with data", "send"
};

bool transfer_reads(enum transfer by)
{
	return by == BY_READ || by == BY_ATOMIC_READ || by == BY_SWAP;
}

bool transfer_writes(enum transfer by)
{
	return by == BY_WRITE || by == BY_ATOMIC_WRITE || by == BY_SWAP || by == BY_WRITEDATA;
}

static bool is_atomic(enum transfer by)
{
	return by >= BY_ATOMIC_WRITE && by <= BY_SWAP;
}

static enum fi_op operation(enum transfer by)
{
	return by == BY_ATOMIC_READ ? FI_ATOMIC_READ : FI_ATOMIC_WRITE;
}

static size_t largest(struct port *port, enum transfer by)
{
	size_t count = 0;

	if (!is_atomic(by))
		return transfer_ceiling(port, by == BY_SEND ? FI_MSG : FI_RMA) / WORD * WORD;
	if (transfer_reads(by) ? fi_fetch_atomicvalid(port->ep, FI_UINT64, operation(by), &count)
			       : fi_atomicvalid(port->ep, FI_UINT64, operation(by), &count))
		trial_skip(port->trial, "provider %s does not offer the %s of FI_UINT64",
			   port->trial->info->fabric_attr->prov_name, names[by]);
	return mul_u64(count, WORD);
}

static size_t lay_out(struct sequence *s, size_t most, bool overlapping)
{
	size_t end = 0;

	for (size_t i = 0; i < PAIR_COUNT; i++) {
		struct pair *p = &s->pairs[i];

		for (int k = FIRST; k <= SECOND; k++)
			p->size[k] = min_u64(min_u64(sizes[i][k], most / WORD * WORD),
					     largest(s->port, s->by[k]));
		/* The end of the first is what the second is most likely to overtake. */
		p->overlap = overlapping ? round_up(min_u64(p->size[0], p->size[1]) / 2, WORD) : 0;
		p->at[FIRST] = end;
		p->at[SECOND] = end + p->size[FIRST] - p->overlap;
		end = p->at[SECOND] + p->size[SECOND] + WORD;
	}
	return end;
}

static struct block *block_of(struct sequence *s, size_t size, enum author author)
{
	struct block *block = block_new(s->port, size);

	block_write(block, 0, s->patterns[author], size);
	return block;
}

void sequence_prepare(struct sequence *s, size_t most, bool overlapping)
{
	size_t size = lay_out(s, most, overlapping);
	bool is_client = s->port->trial->is_client;

	for (enum author author = FIRST; author <= NEITHER; author++) {
		s->patterns[author] = trial_alloc(size);
		pattern_fill(s->patterns[author], size, pattern_key(1, author));
	}
	for (enum author k = FIRST; k <= SECOND && is_client; k++) {
		if (transfer_writes(s->by[k]) || s->by[k] == BY_SEND)
			s->sources[k] = block_of(s, size, k);
		if (transfer_reads(s->by[k]))
			s->sinks[k] = block_new(s->port, size);
	}
	s->target = is_client ? NULL : block_of(s, size, NEITHER);
	s->remote = block_trade(s->port, s->target);
}

static void post_atomic(struct sequence *s, const struct pair *p, enum author k, uint64_t flags)
{
	struct port *port = s->port;
	struct block *local = p->ops[k]->block, *sink = s->sinks[k];
	struct fi_ioc *iocs = trial_alloc(2 * sizeof(*iocs));
	struct fi_rma_ioc *target = trial_alloc(sizeof(*target));
	struct fi_msg_atomic msg = {
		iocs,      &local->desc,        1,        port->peer, target, 1,
		FI_UINT64, operation(s->by[k]), p->ops[k]
	};

	*target = (struct fi_rma_ioc){ s->remote.address + p->at[k], p->size[k] / WORD,
				       s->remote.key };
	iocs[0] = (struct fi_ioc){ local->data + p->at[k], target->count };
	iocs[1] = (struct fi_ioc){ sink ? sink->data + p->at[k] : NULL, target->count };
	if (sink)
		POST(port->trial,
		     fi_fetch_atomicmsg(port->ep, &msg, iocs + 1, &sink->desc, 1, flags));
	else
		POST(port->trial, fi_atomicmsg(port->ep, &msg, flags));
}

static void post_other(struct sequence *s, const struct pair *p, enum author k, uint64_t flags)
{
	struct port *port = s->port;
	struct block *local = p->ops[k]->block;
	struct iovec *iov = trial_alloc(sizeof(*iov));
	struct fi_rma_iov *target = trial_alloc(sizeof(*target));
	struct fi_msg_rma rma = { iov, &local->desc, 1, port->peer, target, 1, p->ops[k] };
	struct fi_msg msg = { iov, &local->desc, 1, port->peer, p->ops[k] };

	*iov = s->by[k] == BY_SEND ? send_iov(local, p->size[k])
				   : (struct iovec){ local->data + p->at[k], p->size[k] };
	*target = (struct fi_rma_iov){ s->remote.address + p->at[k], p->size[k], s->remote.key };
	flags |= s->by[k] == BY_WRITEDATA ? FI_REMOTE_CQ_DATA : 0;
	if (s->by[k] == BY_SEND)
		POST(port->trial, fi_sendmsg(port->ep, &msg, flags));
	else if (s->by[k] == BY_READ)
		POST(port->trial, fi_readmsg(port->ep, &rma, flags));
	else
		POST(port->trial, fi_writemsg(port->ep, &rma, flags));
}

void sequence_run(struct sequence *s, struct pair *p)
{
	for (enum author k = FIRST; k <= SECOND; k++) {
		enum transfer by = s->by[k];
		uint64_t kind = (is_atomic(by) ? FI_ATOMIC : FI_RMA) |
				(transfer_reads(by) ? FI_READ : FI_WRITE);

		p->ops[k] = op_on(s->sources[k] ? s->sources[k] : s->sinks[k],
				  by == BY_SEND ? FI_SEND | FI_MSG : kind, "the %s %s of %zu bytes",
				  k ? "later" : "earlier", names[by], p->size[k]);
		(is_atomic(by) ? post_atomic : post_other)(
			s, p, k,
			FI_COMPLETION | s->port->trial->needs.level | (k ? s->second_flags : 0));
	}
	await_access(p->ops[FIRST]);
	await_access(p->ops[SECOND]);
}

/* The offset of the first word that is not the author's, or the end. */
static size_t first_foreign(struct block *block, size_t at, size_t size, enum author author)
{
	char *found = trial_alloc(size);

	block_read(block, at, found, size);

	size_t good = pattern_check(found, size, pattern_advance(pattern_key(1, author), at));

	free(found);
	return at + good / WORD * WORD;
}

bool sequence_shows(struct block *block, size_t at, size_t size, enum author author)
{
	return first_foreign(block, at, size, author) == at + size;
}

void sequence_expect(struct sequence *s, const struct pair *p, struct block *block, size_t at,
		     size_t size, enum author author)
{
	static const char *const whose[] = { "what the earlier wrote", "what the later wrote",
					     "what the target held before", "other bytes" };
	size_t wrong = first_foreign(block, at, size, author);
	enum author found = FIRST;

	if (wrong == at + size) {
		block_expect_bytes(block, at, s->patterns[author] + at, size);
		return;
	}
	while (found <= NEITHER && !sequence_shows(block, wrong, WORD, found))
		found++;
	/* Bytes that have only just come were not there in time. */
	trial_mismatch(
		s->port->trial,
		"%s of %zu bytes after %s of %zu bytes: at offset %zu of the earlier, in %s, "
		"expected %s, found %s",
		names[s->by[SECOND]], p->size[SECOND], names[s->by[FIRST]], p->size[FIRST],
		wrong - p->at[FIRST], block == s->target ? "the target" : "what was read",
		whose[author], whose[found == author ? NEITHER : found]);
}
