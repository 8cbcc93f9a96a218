#include "harness/arrivals.h"

#include <inttypes.h>
#include <string.h>

static int check_notice(struct link *link, const struct arrival *notice, uint64_t first,
			uint64_t count)
{
	const struct endpoint *ep = &link->ep;
	/* The disguise is its own inverse. */
	uint64_t i = (cq_data_of(ep, notice->data) - first) & ep->cq_data_mask;

	if (i < count && !link->claimed[i]) {
		link->claimed[i] = true;
		return 0;
	}
	for (i = 0; i + 1 < count && link->claimed[i];)
		i++;
	return fail(ep->err, STATUS_MISMATCH,
		    "data mismatch in the CQ data of transfer %" PRIu64
		    " of size %zu: expected 0x%" PRIx64 ", found 0x%" PRIx64,
		    first + i, link->slots.size, cq_data_of(ep, first + i),
		    notice->data & ep->cq_data_mask);
}

int arrivals_check_length(struct link *link, uint64_t transfer, uint64_t reported)
{
	uint64_t size = link->slots.size,
		 length = reported - min_u64(reported, link->ep.receive_prefix);

	if (length == size)
		return 0;
	return fail(link->ep.err, STATUS_MISMATCH,
		    "data mismatch in transfer %" PRIu64 " of size %" PRIu64 " at offset %" PRIu64
		    ": expected %" PRIu64 " bytes, found %" PRIu64,
		    transfer, size, min_u64(length, size), size, length);
}

static int check_message(struct link *link, const struct arrival *message, uint64_t first)
{
	const struct slots *slots = &link->slots;
	uintptr_t offset = (uintptr_t)message->buffer - (uintptr_t)link->in.local;
	uint64_t after_first =
		(offset / slots->stride + slots->count - first % slots->count) % slots->count;

	/* Signals come in too. */
	return offset < link->in.span
		       ? arrivals_check_length(link, first + after_first, message->length)
		       : 0;
}

int arrivals_check(struct link *link, struct span span)
{
	if (link_has_notices(link))
		memset(link->claimed, 0, span.count);
	for (const struct arrival *a = link->arrivals; a < link->arrivals + link->ep.log_count; a++)
		if (a->buffer || link_has_notices(link))
			TRY(a->buffer ? check_message(link, a, span.first)
				      : check_notice(link, a, span.first, span.count));
	return 0;
}
