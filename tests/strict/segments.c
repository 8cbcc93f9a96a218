/* The local and remote segments of a request. Its payload is the local ones laid end to end. */
#include "strict.h"

/* Cut to the payload's length, which a fault may have shortened. */
struct segments segments_of(const struct request *request)
{
	struct segments cut = { .count = 0 };
	size_t left = request->local.len;

	if (!request->several.count)
		return (struct segments){ { request->local }, 1 };
	do {
		struct buffer *segment = &cut.at[cut.count];

		*segment = request->several.at[cut.count++];
		if (segment->len > left)
			segment->len = left;
		left -= segment->len;
	} while (left && cut.count < request->several.count);
	return cut;
}

/* Cut or stretched to the payload's length, which a fault may have changed. */
struct targets targets_of(const struct request *request)
{
	struct targets fitted = { .count = 0 };
	size_t left = request->local.len;

	do {
		struct fi_rma_iov *target = &fitted.at[fitted.count];

		*target = request->targets.at[fitted.count++];
		if (target->len > left || fitted.count == request->targets.count)
			target->len = left;
		left -= target->len;
	} while (left);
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
