#include "fabric/completion.h"

#include <inttypes.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "fabric/provider.h"

/* With counters, the queue is looked at after this many. */
#define COUNTED_PER_LOOK 64

/* A sleeping wait comes up this often to see whether the run was stopped. */
#define SLEEP_MS 20

#define PATIENCE_MAX 1024

int endpoint_failed(struct endpoint *ep, ssize_t code, const char *what)
{
	if (channel_stops_soon(ep->channel))
		return channel_verdict(ep->channel, "the fabric", ep->err);
	return required(code, what, ep->err);
}

__attribute__((cold)) static int queue_failed(struct endpoint *ep, ssize_t code)
{
	struct fi_cq_err_entry entry = { 0 };
	char what[256], detail[128] = "";

	if (code != -FI_EAVAIL || fi_cq_readerr(ep->cq, &entry, 0) != 1)
		return endpoint_failed(ep, code, "fi_cq_read");
	if (entry.err == FI_ETRUNC)
		return fail(ep->err, STATUS_MISMATCH,
			    "data mismatch: a message was longer than its receive");
	if (!entry.prov_errno)
		return endpoint_failed(ep, -abs(entry.err), "a transfer");

	const char *text =
		fi_cq_strerror(ep->cq, entry.prov_errno, entry.err_data, detail, sizeof(detail));

	snprintf(what, sizeof(what), "a transfer (provider error %d, %s)", entry.prov_errno,
		 text ? text : "unknown");
	return endpoint_failed(ep, -abs(entry.err), what);
}

static void log_arrival(struct endpoint *ep, const struct fi_cq_data_entry *entry, bool is_notice)
{
	const struct operation *operation = entry->op_context;

	if (ep->log_count < ep->log_capacity)
		ep->log[ep->log_count++] =
			(struct arrival){ is_notice ? NULL : operation->local.iov_base, entry->len,
					  entry->data };
}

static inline int absorb(struct endpoint *ep, const struct fi_cq_data_entry *entry, ssize_t count)
{
	for (const struct fi_cq_data_entry *end = entry + count; entry < end; entry++) {
		if (pool_owns(&ep->sends, entry->op_context)) {
			pool_release(&ep->sends, entry->op_context);
			continue;
		}

		bool is_notice = entry->flags & FI_REMOTE_CQ_DATA;

		if (pool_owns(&ep->receives, entry->op_context))
			pool_release(&ep->receives, entry->op_context);
		else if (!is_notice && ep->claim)
			TRY(ep->claim(ep->claimant, entry));
		else if (!is_notice && !entry->op_context && ep->sends.counter)
			continue; /* ucx makes entries for counted operations too */
		else if (!is_notice)
			return fail(ep->err, STATUS_FAILED,
				    "the provider completed an operation that is not outstanding "
				    "(context %p, flags 0x%" PRIx64 ")",
				    entry->op_context, entry->flags);
		ep->notices += is_notice;
		ep->messages += !is_notice;
		if (__builtin_expect(ep->log != NULL, 0))
			log_arrival(ep, entry, is_notice);
	}
	return 0;
}

static inline int read_queue(struct endpoint *ep, bool sleep)
{
	struct fi_cq_data_entry entries[CQ_BATCH_MAX];
	ssize_t count = sleep ? fi_cq_sread(ep->cq, entries, ep->batch, NULL, SLEEP_MS)
			      : fi_cq_read(ep->cq, entries, ep->batch);

	if (count > 0) {
		endpoint_note_progress(ep);
		return absorb(ep, entries, count);
	}
	if (count == -FI_EAGAIN || count == -FI_ETIMEDOUT || count == -FI_EINTR || !count)
		return 0;
	return queue_failed(ep, count);
}

static int read_counter(struct endpoint *ep, struct pool *pool)
{
	uint64_t outstanding = pool->capacity - pool->available;
	uint64_t done = fi_cntr_read(pool->counter) - pool->counted;

	if (!done)
		return 0;
	if (done > outstanding)
		return fail(ep->err, STATUS_FAILED,
			    "a counter rose by %" PRIu64 " with %" PRIu64 " operations outstanding",
			    done, outstanding);
	/* A counter does not say which are done, and the provider may still read their vectors. */
	if (done < outstanding && pool == &ep->sends && provider_demands(ep->info, FI_ASYNC_IOV))
		return 0;
	pool->counted += done;
	pool->available += done;
	if (pool == &ep->receives)
		ep->messages += done;
	endpoint_note_progress(ep);
	/* Now and then, in case the provider fills the queue all the same. */
	return pool->counted % COUNTED_PER_LOOK < done ? read_queue(ep, false) : 0;
}

static int read_counters(struct endpoint *ep, enum awaited awaited)
{
	bool sends = (awaited & AWAIT_SENDS) && !endpoint_drained(ep);

	if (sends)
		TRY(read_counter(ep, &ep->sends));
	if (sends && !(awaited & AWAIT_ARRIVALS))
		return 0;
	return ep->receives.counter ? read_counter(ep, &ep->receives) : read_queue(ep, false);
}

/*
 * Lets others run after a stretch of empty polls. A yield that comes back at once found nobody
 * waiting, and one that takes a whole time slice found a stranger. One in between found the peer
 * or a provider's thread on this core, and then spinning only delays them.
 */
static int give_way(struct endpoint *ep)
{
	uint64_t before = now_ns();

	sched_yield();

	uint64_t away = now_ns() - before;

	if (ep->wait == WAIT_YIELD || (away > 1000 && away < NS_PER_MS / 2))
		ep->patience = 1;
	else if (ep->patience < PATIENCE_MAX)
		ep->patience *= 4;
	ep->idle_polls = 0;
	/* Errors reach the queue even when successes go to counters. */
	return ep->receives.counter ? read_queue(ep, false) : 0;
}

static void rest(const struct endpoint *ep)
{
	for (uint64_t until = now_ns() + ep->rest_ns; now_ns() < until;)
		continue;
}

static void sleep_on_fd(struct endpoint *ep, struct fid *object, int fd)
{
	if (fi_trywait(ep->fabric, &object, 1) == FI_SUCCESS)
		poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, SLEEP_MS);
}

static int sleep_on_counter(struct endpoint *ep, struct pool *pool)
{
	uint64_t before = pool->counted;

	if (ep->wait == WAIT_SREAD) {
		fi_cntr_wait(pool->counter, before + 1, SLEEP_MS);
	} else {
		TRY(read_counter(ep, pool));
		if (pool->counted != before)
			return 0;
		sleep_on_fd(ep, &pool->counter->fid, pool->fd);
	}
	TRY(read_counter(ep, pool));
	return pool->counted == before ? read_queue(ep, false) : 0;
}

/* Credits see to it that sends complete unaided, so it is safe to sleep on them first. */
static int sleep_until_work(struct endpoint *ep, enum awaited awaited)
{
	if (ep->sends.counter && (awaited & AWAIT_SENDS) && !endpoint_drained(ep))
		return sleep_on_counter(ep, &ep->sends);
	if (ep->receives.counter)
		return sleep_on_counter(ep, &ep->receives);
	if (ep->wait == WAIT_FD)
		sleep_on_fd(ep, &ep->cq->fid, ep->cq_fd);
	return read_queue(ep, ep->wait == WAIT_SREAD);
}

__attribute__((cold)) static int stopped(struct endpoint *ep, const char *what)
{
	uint64_t outstanding = ep->sends.capacity - ep->sends.available;
	char pending[160];

	snprintf(pending, sizeof(pending), "%s, with %" PRIu64 " of this side's operations pending",
		 what, outstanding);
	return channel_verdict(ep->channel, outstanding ? pending : what, ep->err);
}

int endpoint_poll(struct endpoint *ep)
{
	if (ep->sends.counter)
		TRY(read_counters(ep, AWAIT_ANY));
	return read_queue(ep, false);
}

int endpoint_wait(struct endpoint *ep, enum awaited awaited, const char *what)
{
	if (channel_stopped(ep->channel))
		return stopped(ep, what);
	if (ep->wait == WAIT_SREAD || ep->wait == WAIT_FD) {
		if (!ep->congested)
			return sleep_until_work(ep, awaited);
		ep->congested = false;
	}
	ep->idle_polls++;
	TRY(ep->sends.counter ? read_counters(ep, awaited) : read_queue(ep, false));
	if (!ep->idle_polls)
		return 0;
	if (ep->rest_ns)
		rest(ep);
	return ep->idle_polls < ep->patience ? 0 : give_way(ep);
}

int endpoint_spin(struct endpoint *ep, const char *what)
{
	ep->congested = true;
	return endpoint_wait(ep, AWAIT_ANY, what);
}

int endpoint_drain(struct endpoint *ep)
{
	while (!endpoint_drained(ep))
		TRY(endpoint_wait(ep, AWAIT_SENDS, "completions"));
	return 0;
}

int endpoint_await(struct endpoint *ep, const uint64_t *tally, uint64_t count, const char *what)
{
	while (*tally < count)
		TRY(endpoint_wait(ep, AWAIT_ARRIVALS, what));
	return 0;
}

int endpoint_absorb(struct endpoint *ep, const struct fi_cq_data_entry *entry)
{
	return absorb(ep, entry, 1);
}
