#include "parcel.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"

#define GUARD_SIZE 16
#define GUARD_BYTE 0xa5
#define LINE 64

/* So much of each end of a piece is overwritten. The rest differs from one transfer to the next. */
#define EDGE 256

static bool is_atomic(const struct parcel *p)
{
	return p->c->at[AXIS_CLASS] == CLASS_ATOMIC;
}

static uint64_t most_pieces(const struct parcel *p, enum role role)
{
	const struct limits *limits = &p->rig->limits;
	enum action action = combination_action(p->c);
	enum shape shape = combination_shape(p->c);

	if ((role == ROLE_COMPARE && action != ACTION_COMPARE) ||
	    (role == ROLE_RESULT && action < ACTION_FETCH))
		return 0;
	if (shape != SHAPE_VECTOR && shape != SHAPE_MSG)
		return 1;
	if (action == ACTION_SEND && role == ROLE_TARGET)
		return max_u64(limits->rx_pieces, 1);
	if (role == (action == ACTION_READ ? ROLE_OPERAND : ROLE_TARGET))
		return shape == SHAPE_MSG ? max_u64(limits->remote_pieces, 1) : 1;
	return max_u64(limits->tx_pieces, 1);
}

static size_t lay_out_span(struct parcel *p, enum role role, size_t at)
{
	struct span *span = &p->spans[role];
	size_t rest = p->size / p->unit;
	size_t alignment = p->rig->trial->cfg->page_aligned ? (size_t)getpagesize() : LINE;

	span->count = min_u64(min_u64(most_pieces(p, role), PIECES_MAX), rest);
	for (size_t i = 0; i < span->count; i++) {
		size_t share = rest / (span->count - i);

		/* Each role is cut at other places. */
		share = i + 1 == span->count ? rest : share - share / (i + role + 2);
		span->lengths[i] = share * p->unit;
		rest -= share;
	}
	for (size_t i = span->count; i--;) {
		/* An element stays aligned to its own size. */
		size_t skew = p->c->at[AXIS_SKEW] * p->unit * (1 + 2 * ((p->size + role + i) % 4));

		span->offsets[i] = round_up(at + GUARD_SIZE + p->rig->prefix, alignment) + skew;
		at = span->offsets[i] + span->lengths[i] + GUARD_SIZE;
	}
	return at;
}

size_t parcel_lay_out(struct parcel *p, size_t at)
{
	for (enum role role = 0; role < ROLE_COUNT; role++)
		at = lay_out_span(p, role, at);
	return at;
}

struct block *parcel_source(const struct parcel *p)
{
	return combination_injects(p->c) ? p->rig->injected : p->rig->memory;
}

static uint64_t number_of(const struct parcel *p, bool inbound)
{
	return 2 * p->serial + (p->rig->trial->is_client != inbound);
}

uint64_t parcel_tag(const struct parcel *p, bool inbound)
{
	uint64_t format = p->rig->trial->info->ep_attr->mem_tag_format;

	return number_of(p, inbound) * UINT64_C(0x9e3779b97f4a7c15) &
	       (format ? UINT64_MAX >> __builtin_clzll(format) : UINT64_MAX);
}

uint64_t parcel_cq_data(const struct parcel *p, bool inbound)
{
	size_t bytes = min_u64(p->rig->trial->info->domain_attr->cq_data_size, 8);

	return number_of(p, inbound) * UINT64_C(0xd1342543de82ef95) &
	       (bytes < 8 ? (UINT64_C(1) << 8 * bytes) - 1 : UINT64_MAX);
}

struct words parcel_title(const struct parcel *p)
{
	struct words words;

	if (is_atomic(p))
		snprintf(words.text, sizeof(words.text), "fi_%s of %s on %zu %s",
			 combination_call(p->c).text, op_name(p->op), p->size / p->unit,
			 element_name(p->type));
	else
		snprintf(words.text, sizeof(words.text), "fi_%s of %zu bytes",
			 combination_call(p->c).text, p->size);
	return words;
}

/* The caller frees them. */
static uint8_t *elements(const struct parcel *p, enum role role, bool after)
{
	uint8_t *bytes = must(calloc(1, p->size));
	size_t done = 0;

	for (size_t i = 0; i < SAMPLE_COUNT && done < p->size; i++, done += p->unit) {
		_Alignas(16) char operand[ELEMENT_MAX], compare[ELEMENT_MAX];
		size_t sample = (p->size / p->unit + i) % SAMPLE_COUNT;

		element_sample(p->type, sample, after ? ROLE_TARGET : role, bytes + done);
		if (after && role == ROLE_TARGET) {
			element_sample(p->type, sample, ROLE_OPERAND, operand);
			element_sample(p->type, sample, ROLE_COMPARE, compare);
			element_apply(p->op, p->type, bytes + done, operand, compare);
		}
	}
	for (; done < p->size; done *= 2)
		memcpy(bytes + done, bytes, min_u64(done, p->size - done));
	return bytes;
}

static const uint8_t *payload(const struct parcel *p, bool inbound)
{
	return p->rig->noise + number_of(p, inbound) * 8191 % NOISE_SLACK;
}

static void put(struct block *block, const struct span *span, const uint8_t *bytes)
{
	for (size_t i = 0; i < span->count; bytes += span->lengths[i++])
		block_write(block, span->offsets[i], bytes, span->lengths[i]);
}

static void put_opposite(struct block *block, size_t at, const uint8_t *bytes, size_t size)
{
	uint8_t opposite[EDGE];

	for (size_t i = 0; i < size; i++)
		opposite[i] = ~bytes[i];
	block_write(block, at, opposite, size);
}

static void spoil(struct block *block, const struct span *span, const uint8_t *bytes)
{
	for (size_t i = 0; i < span->count; bytes += span->lengths[i++]) {
		size_t edge = min_u64(span->lengths[i], EDGE), tail = span->lengths[i] - edge;

		put_opposite(block, span->offsets[i], bytes, edge);
		put_opposite(block, span->offsets[i] + tail, bytes + tail, edge);
	}
}

/* The guard before a piece lies before the room for a prefix. */
static size_t guard_at(const struct parcel *p, const struct span *span, size_t piece, bool after)
{
	return span->offsets[piece] +
	       (after ? span->lengths[piece] : -(GUARD_SIZE + p->rig->prefix));
}

static void put_guards(const struct parcel *p, const struct span *span)
{
	uint8_t guard[GUARD_SIZE];

	memset(guard, GUARD_BYTE, sizeof(guard));
	for (size_t i = 0; i < 2 * span->count; i++)
		block_write(p->rig->memory, guard_at(p, span, i / 2, i % 2), guard, sizeof(guard));
}

void parcel_prepare(struct parcel *p)
{
	put_guards(p, &p->spans[ROLE_TARGET]);
	put_guards(p, &p->spans[ROLE_RESULT]);
	if (!is_atomic(p)) {
		put(parcel_source(p), &p->spans[ROLE_OPERAND], payload(p, false));
		spoil(p->rig->memory, &p->spans[ROLE_TARGET], payload(p, true));
		return;
	}
	for (enum role role = 0; role < ROLE_COUNT; role++) {
		uint8_t *bytes = p->spans[role].count ? elements(p, role, false) : NULL;

		if (bytes)
			put(role == ROLE_OPERAND ? parcel_source(p) : p->rig->memory,
			    &p->spans[role], bytes);
		free(bytes);
	}
}

void parcel_spoil(struct parcel *p)
{
	spoil(parcel_source(p), &p->spans[ROLE_OPERAND], payload(p, false));
}

/* The offset of the first wrong unit, or the size; `*found` is then that unit. */
static size_t first_wrong(const struct parcel *p, const struct span *span, const uint8_t *expected,
			  const uint8_t **found)
{
	for (size_t i = 0, done = 0; i < span->count; done += span->lengths[i++]) {
		const uint8_t *piece =
			block_look(p->rig->memory, span->offsets[i], span->lengths[i]);

		if (!memcmp(piece, expected + done, span->lengths[i]))
			continue;
		for (size_t at = 0; at < span->lengths[i]; at += p->unit) {
			*found = piece + at;
			if (is_atomic(p) ? !element_equals(p->type, *found, expected + done + at)
					 : **found != expected[done + at])
				return done + at;
		}
	}
	return p->size;
}

static void describe(char text[STEP_TEXT_MAX], const struct parcel *p, enum role role, size_t at,
		     const uint8_t *expected, const uint8_t *found)
{
	if (is_atomic(p))
		snprintf(text, STEP_TEXT_MAX,
			 "%s element %zu of %.64s: expected %.32s, found %.32s",
			 role == ROLE_TARGET ? "target" : "fetched", at / p->unit,
			 parcel_title(p).text, element_text(p->type, expected).text,
			 element_text(p->type, found).text);
	else
		snprintf(text, STEP_TEXT_MAX, "byte %zu of %.64s: expected 0x%02x, found 0x%02x",
			 at, parcel_title(p).text, *expected, *found);
}

static void check_guards(const struct parcel *p, const struct span *span)
{
	for (size_t i = 0; i < 2 * span->count; i++) {
		const uint8_t *guard =
			block_look(p->rig->memory, guard_at(p, span, i / 2, i % 2), GUARD_SIZE);

		for (size_t at = 0; at < GUARD_SIZE; at++)
			if (guard[at] != GUARD_BYTE)
				trial_mismatch(p->rig->trial,
					       "guard byte %zu %s segment %zu of %s: expected "
					       "0x%02x, found 0x%02x",
					       i % 2 ? at + 1 : GUARD_SIZE - at,
					       i % 2 ? "after" : "before", i / 2 + 1,
					       parcel_title(p).text, GUARD_BYTE, guard[at]);
	}
}

void parcel_check(struct parcel *p, enum role role, bool waits)
{
	struct trial *t = p->rig->trial;
	uint8_t *computed = is_atomic(p) ? elements(p, role, true) : NULL;
	const uint8_t *expected = computed ? computed : payload(p, true), *found = expected;
	uint64_t since = 0;
	char text[STEP_TEXT_MAX];

	for (size_t at, shown = SIZE_MAX;
	     (at = first_wrong(p, &p->spans[role], expected, &found)) < p->size; shown = at) {
		describe(text, p, role, at, expected + at, found);
		if (at != shown) {
			trial_step(t, "waiting for %s", text);
			since = now_ns();
		}
		/* Wrong bytes look like late ones, until they have stayed for too long. */
		if (!waits || now_ns() - since > t->cfg->timeout_ns / 2)
			trial_mismatch(t, "%s", text);
		trial_poll(t);
	}
	free(computed);
	check_guards(p, &p->spans[role]);
}
