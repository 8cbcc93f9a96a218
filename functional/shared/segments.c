#include "segments.h"

#include <stdio.h>

#include "base/pattern.h"

#define GAP 5

struct segments *segments_plan(size_t count, size_t size, uint64_t seed)
{
	struct segments *s = trial_alloc(sizeof(*s));
	size_t rest = size;

	*s = (struct segments){ .count = count,
				.size = size,
				.offsets = trial_alloc(count * sizeof(size_t)),
				.lengths = trial_alloc(count * sizeof(size_t)),
				.payload = trial_alloc(size) };
	pattern_fill(s->payload, size, pattern_key(0, seed));
	for (size_t i = 0; i < count; i++) {
		size_t share = rest / (count - i);

		s->lengths[i] = i + 1 == count ? rest : share - share / (i + 3);
		rest -= s->lengths[i];
		/* The first stays in front, where there is room for a prefix. */
		s->offsets[i] = i ? s->lengths[0] + rest + (count - i) * GAP : 0;
	}
	return s;
}

struct segments *segments_new(struct port *port, size_t count, size_t size, uint64_t seed,
			      uint64_t direction)
{
	struct segments *s = segments_plan(count, size, seed);

	s->block = block_new(port, size + count * GAP);
	s->iov = trial_alloc(count * sizeof(*s->iov));
	s->descs = trial_alloc(count * sizeof(void *));
	for (size_t i = 0; i < count; i++) {
		s->iov[i] = (struct iovec){ s->block->data + s->offsets[i], s->lengths[i] };
		s->descs[i] = s->block->desc;
	}
	if (direction)
		s->iov[0] = (direction == FI_SEND ? send_iov : recv_iov)(s->block, s->lengths[0]);
	return s;
}

struct fi_rma_iov *segments_at(const struct segments *s, struct remote remote)
{
	struct fi_rma_iov *targets = trial_alloc(s->count * sizeof(*targets));

	for (size_t i = 0; i < s->count; i++)
		targets[i] = (struct fi_rma_iov){ remote.address + s->offsets[i], s->lengths[i],
						  remote.key };
	return targets;
}

void segments_fill(struct segments *s)
{
	for (size_t i = 0, done = 0; i < s->count; done += s->lengths[i++])
		block_write(s->block, s->offsets[i], s->payload + done, s->lengths[i]);
}

/* Bytes that come wrong look like bytes that are late, so the step says what is there. */
static void await_bytes(struct block *block, size_t at, const uint8_t *bytes, size_t size,
			const char *what)
{
	struct trial *t = block->port->trial;
	uint8_t *found = trial_alloc(size);

	for (size_t shown = SIZE_MAX;; trial_poll(t)) {
		size_t good = 0;

		block_read(block, at, found, size);
		while (good < size && found[good] == bytes[good])
			good++;
		if (good == size)
			return;
		if (good != shown)
			trial_step(t, "waiting for byte %zu of %s: expected 0x%02x, found 0x%02x",
				   good, what, bytes[good], found[good]);
		shown = good;
	}
}

static void check(struct segments *s, bool waits)
{
	char *found = trial_alloc(s->size), what[96];

	for (size_t i = 0, done = 0; i < s->count; done += s->lengths[i++]) {
		snprintf(what, sizeof(what), "segment %zu of %zu, of %zu bytes in all", i + 1,
			 s->count, s->size);
		if (waits)
			await_bytes(s->block, s->offsets[i], (uint8_t *)s->payload + done,
				    s->lengths[i], what);
		block_read(s->block, s->offsets[i], found, s->lengths[i]);
		expect_bytes(s->block->port->trial, what, s->payload + done, found, s->lengths[i]);
		block_expect_bytes(s->block, s->offsets[i], found, s->lengths[i]);
	}
}

void segments_expect(struct segments *s)
{
	check(s, false);
}

void segments_await(struct segments *s)
{
	check(s, true);
}
