#include "session/sharing.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/arith.h"
#include "base/clock.h"
#include "base/text.h"
#include "fabric/provider.h"
#include "memory/budget.h"

enum {
	PID,
	ADDRESS,
	VALUE,
	MARK_COUNT
};

/* Whether cross-memory attach lets this side read the peer's mark. */
static bool can_read(const uint64_t *mark)
{
	uint64_t value = 0;
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): it is the peer's address */
	struct iovec there = { (void *)(uintptr_t)mark[ADDRESS], sizeof(value) };
	struct iovec here = { &value, sizeof(value) };

	return process_vm_readv((pid_t)mark[PID], &here, 1, &there, 1, 0) == sizeof(value) &&
	       value == mark[VALUE];
}

static bool is_attach_disabled(void)
{
	const char *value = getenv("FI_SHM_DISABLE_CMA");

	return value && text_among(value, "1|yes|true|on");
}

/* shm tries one direction, and takes the answer for both. */
static int check_attach(struct channel *ch, struct peer *peer, struct error *why)
{
	uint64_t mark[MARK_COUNT] = { (uint64_t)getpid(), (uintptr_t)&mark[VALUE], now_ns() };
	uint64_t their_mark[MARK_COUNT], is_off = is_attach_disabled(), is_off_there;

	TRY(channel_trade_numbers(ch, "mark", mark, their_mark, MARK_COUNT));
	TRY(channel_trade_numbers(ch, "attach", &is_off, &is_off_there, 1));
	if (is_off && is_off_there)
		return 0;

	uint64_t ours = can_read(their_mark), theirs;

	TRY(channel_trade_numbers(ch, "attach", &ours, &theirs, 1));
	peer->is_attach_denied = !ours && !theirs;
	if (ours != theirs)
		error_set(
			why, STATUS_UNSUPPORTED,
			"cross-memory attach is denied to the %s only, which shm does not notice; "
			"set FI_SHM_DISABLE_CMA=1 on both sides",
			!ours == peer->is_client ? "client" : "server");
	return 0;
}

int sharing_check(struct channel *ch, const struct config *cfg, struct peer *peer,
		  struct error *why)
{
	/* Read before the exchange, after which the peer starts to take its share. */
	uint64_t room = shared_memory_available(), endpoints = 2 * cfg->threads;

	TRY(check_attach(ch, peer, why));
	/* The regions are sparse, so a lack of room would show only when a page is touched. */
	if (endpoints * SHM_REGION_BYTES > room)
		error_set(why, STATUS_UNSUPPORTED,
			  "%" PRIu64 " shm endpoints can take %" PRIu64
			  " MiB of /dev/shm, which has %" PRIu64 " MiB free; enlarge it%s",
			  endpoints, endpoints * SHM_REGION_BYTES / MIB, room / MIB,
			  cfg->threads > 1 ? ", or lower -n" : "");
	return 0;
}
