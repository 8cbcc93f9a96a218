/* What an endpoint posted, for STRICT_LOG. */
#include <errno.h>
#include <inttypes.h>
#include <search.h>
#include <stdio.h>
#include <unistd.h>

#include "strict.h"

static int compare_addresses(const void *a, const void *b)
{
	return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

static void keep_address(void *address)
{
	(void)address;
}

static void raise_to(uint64_t *most, uint64_t value)
{
	if (value > *most)
		*most = value;
}

void tally_post(struct tally *tally, const struct request *request, bool is_payload,
		const void *payload)
{
	tally->calls[request->call] += is_payload;
	tally->signals += !is_payload && action_of(request) == DO_SEND;
	tally->more += !!(request->flags & FI_MORE);
	tally->delivery += !!(request->flags & FI_DELIVERY_COMPLETE);
	tally->fence += !!(request->flags & FI_FENCE);
	raise_to(&tally->max_segments, request->local.count);
	raise_to(&tally->max_segments, request->targets.count);
	if (!settings.log || !is_payload || !payload ||
	    tfind(payload, &tally->addresses, compare_addresses))
		return;
	if (!tsearch(payload, &tally->addresses, compare_addresses))
		fatal("out of memory");
	tally->buffers++;
}

/* The line fits the stream's buffer, so one write appends it and processes can share the file. */
static void append_line(const struct tally *tally)
{
	FILE *file = fopen(settings.log, "ae");

	if (!file)
		fatal("STRICT_LOG: %s: %s", settings.log, strerror(errno));
	fprintf(file, "{\"pid\": %d", getpid());
	for (int call = 0; call < CALL_COUNT; call++)
		if (call_kinds[call].action != DO_RECV)
			fprintf(file, ", \"%s\": %" PRIu64, call_kinds[call].name,
				tally->calls[call]);
	fprintf(file, ", \"signals\": %" PRIu64 ", \"more\": %" PRIu64, tally->signals,
		tally->more);
	fprintf(file, ", \"delivery\": %" PRIu64 ", \"fence\": %" PRIu64, tally->delivery,
		tally->fence);
	fprintf(file, ", \"max_segments\": %" PRIu64, tally->max_segments);
	fprintf(file, ", \"max_outstanding\": %" PRIu64 ", \"buffers\": %" PRIu64 "}\n",
		tally->max_outstanding, tally->buffers);
	if (fclose(file))
		fatal("STRICT_LOG: %s: %s", settings.log, strerror(errno));
}

void tally_close(struct tally *tally, bool write_line)
{
	if (write_line && settings.log)
		append_line(tally);
	tdestroy(tally->addresses, keep_address);
}
