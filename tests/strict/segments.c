/* The local and remote segments of a request. Its payload is the local ones laid end to end. */
#include "strict.h"

struct segments one_segment(const void *base, size_t len, void *desc)
{
	return (struct segments){ { { (void *)base, len, desc } }, 1 };
}

struct segments from_iov(const struct iovec *iov, void **desc, size_t count)
{
	struct segments segments = { .count = count };

	for (size_t i = 0; i < smaller(count, MAX_SEGMENTS); i++)
		segments.at[i] =
			(struct buffer){ iov[i].iov_base, iov[i].iov_len, desc ? desc[i] : NULL };
	return segments;
}

/* The first `len` bytes, without the empty segments, which some providers take for the end. */
struct segments segments_cut(const struct segments *segments, size_t len)
{
	struct segments cut = { .count = 0 };

	for (size_t i = 0; i < segments->count; i++) {
		struct buffer segment = segments->at[i];

		segment.len = smaller(segment.len, len);
		len -= segment.len;
		if (segment.len)
			cut.at[cut.count++] = segment;
	}
	return cut;
}

/* Cut or stretched to the payload's length, which a fault may have changed. */
struct targets targets_of(const struct request *request)
{
	struct targets fitted = { .count = 0 };
	size_t left = segments_length(&request->local);

	while (fitted.count < request->targets.count && (left || !fitted.count)) {
		struct fi_rma_iov *target = &fitted.at[fitted.count];

		*target = request->targets.at[fitted.count++];
		if (target->len > left || fitted.count == request->targets.count)
			target->len = left;
		left -= target->len;
	}
	return fitted;
}

size_t segments_length(const struct segments *segments)
{
	size_t len = 0;

	for (size_t i = 0; i < segments->count; i++)
		len += segments->at[i].len;
	return len;
}

void segments_gather(char *to, const struct segments *from)
{
	for (size_t i = 0; i < from->count; to += from->at[i++].len)
		if (from->at[i].len)
			memcpy(to, from->at[i].base, from->at[i].len);
}

void segments_scatter(const struct segments *to, const char *from)
{
	for (size_t i = 0; i < to->count; from += to->at[i++].len)
		if (to->at[i].len)
			memcpy(to->at[i].base, from, to->at[i].len);
}
