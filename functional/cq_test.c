#include "shared/burst.h"
#include "shared/wakeup.h"

#define MESSAGES 3
#define BATCH 2
#define UNTOUCHED 0xa5

enum {
	LIMIT
}; /* -L */

static void expect_empty(struct trial *t, struct fid_cq *cq)
{
	RETURNS(t, -FI_EAGAIN, fi_cq_read(cq, &(struct fi_cq_tagged_entry){ 0 }, 1));
	RETURNS(t, -FI_EAGAIN, fi_cq_readerr(cq, &(struct fi_cq_err_entry){ 0 }, 0));
}

static void opens_empty(struct trial *t)
{
	static const enum fi_wait_obj waits[] = { FI_WAIT_NONE, FI_WAIT_UNSPEC, FI_WAIT_FD,
						  FI_WAIT_YIELD };
	static const size_t sizes[] = { 0, 1, 2, 100, 1024, 4097 };
	struct fid_domain *domain = trial_domain(t);

	for (size_t s = 0; s < LENGTH(sizes); s++) {
		for (size_t w = 0; w < LENGTH(waits); w++) {
			struct fi_cq_attr attr = { .size = sizes[s], .wait_obj = waits[w] };
			struct fid_cq *cq;

			if (!opened_with(t, waits[w], "fi_cq_open",
					 RESULT(t, fi_cq_open(domain, &attr, &cq, t))))
				continue;
			trial_own(t, &cq->fid);
			expect_pointer(t, "context of the queue", t, cq->fid.context);
			expect_empty(t, cq);
			trial_close(t, &cq->fid);
		}
	}
}

static void many_open(struct trial *t)
{
	uint64_t count = min_u64(t->info->domain_attr->cq_cnt, t->cfg->own[LIMIT].number);
	struct fid_domain *domain = trial_domain(t);

	if (!count)
		trial_skip(t, "the provider's cq_cnt is 0");
	for (uint64_t i = 0; i < count; i++) {
		struct fid_cq *cq;
		ssize_t code = RESULT(
			t, fi_cq_open(domain, &(struct fi_cq_attr){ .size = 16 }, &cq, NULL));

		/* That limit is the process's, and not the domain's. */
		if (code == -FI_EMFILE && i)
			return;
		if (code)
			trial_fail(t, "fi_cq_open of queue %zu of %zu: expected success, found %s",
				   (size_t)i + 1, (size_t)count, code_text(code).text);
		trial_own(t, &cq->fid);
	}
}

static size_t entry_size(enum fi_cq_format format)
{
	return format == FI_CQ_FORMAT_CONTEXT ? sizeof(struct fi_cq_entry)
	       : format == FI_CQ_FORMAT_MSG   ? sizeof(struct fi_cq_msg_entry)
	       : format == FI_CQ_FORMAT_DATA  ? sizeof(struct fi_cq_data_entry)
					      : sizeof(struct fi_cq_tagged_entry);
}

/* Hands on up to BATCH entries, and says how many. Each format starts with the one before it. */
static size_t read_batch(struct trial *t, struct queue *queue, size_t size)
{
	_Alignas(8) uint8_t found[(BATCH + 1) * sizeof(struct fi_cq_tagged_entry)];
	uint8_t untouched[sizeof(found)];

	memset(untouched, UNTOUCHED, sizeof(untouched));
	memcpy(found, untouched, sizeof(found));

	ssize_t count = fi_cq_read(queue->cq, found, BATCH);

	if (count == -FI_EAGAIN)
		return 0;
	if (count < 1 || count > BATCH)
		trial_fail(t, "fi_cq_read of %d entries: expected 1 to %d, found %s", BATCH, BATCH,
			   code_text(count).text);
	expect_bytes(t, "the memory behind the entries asked for", untouched, found + BATCH * size,
		     sizeof(found) - BATCH * size);
	for (ssize_t i = 0; i < count; i++) {
		struct fi_cq_tagged_entry entry = { 0 };

		memcpy(&entry, found + i * size, size);
		queue_deliver(t, queue, &entry);
	}
	return count;
}

static struct queue *formatted_open(struct trial *t, enum fi_cq_format format)
{
	struct fid_domain *domain = trial_domain(t);
	struct fi_cq_attr attr = { .size = MESSAGES, .format = format };
	struct fid_cq *trier;

	OPTIONAL(t, "this format of entries", fi_cq_open(domain, &attr, &trier, NULL));
	CALL(t, fi_close(&trier->fid));
	return queue_open(t, domain, &attr);
}

static void entries_have_format(struct trial *t)
{
	enum fi_cq_format format = (enum fi_cq_format)t->variant;
	struct queue *queue = formatted_open(t, format);
	struct port *port = port_open(t, &(struct port_plan){ .rx = queue });
	struct op *receives[MESSAGES];
	bool has_come[MESSAGES] = { 0 };
	size_t size = fitting(port, 40);

	queue->is_unread = true;
	for (int i = 0; i < MESSAGES; i++)
		receives[i] = post_recv(block_new(port, 2 * size));
	for (int i = 0; i < MESSAGES; i++)
		await_done(post_send(block_new(port, size), size, i));
	trial_step(t, "waiting for the entries of the receives");
	for (size_t count = 0; count < MESSAGES; trial_poll(t))
		count += read_batch(t, queue, entry_size(format));
	queue->is_unread = false;
	for (int i = 0; i < MESSAGES; i++) {
		uint64_t seed = burst_identify(receives[i]->block, size, 0, has_come, MESSAGES);

		if (format != FI_CQ_FORMAT_CONTEXT)
			await_message(receives[i], size, seed);
		else
			block_expect(await(receives[i])->op->block, 0, size, seed);
	}
}

static struct fid_cq *waitable_open(struct trial *t)
{
	return queue_open(t, trial_domain(t), &(struct fi_cq_attr){ .wait_obj = FI_WAIT_UNSPEC })
		->cq;
}

static void sread_times_out(struct trial *t)
{
	struct fid_cq *cq = waitable_open(t);
	struct fi_cq_tagged_entry entry;

	RETURNS(t, -FI_EAGAIN, fi_cq_sread(cq, &entry, 1, NULL, 0));
	TIMES_OUT(t, -FI_EAGAIN, fi_cq_sread(cq, &entry, 1, NULL, SHORT_WAIT_MS));
}

static ssize_t signal_queue(void *cq)
{
	return fi_cq_signal(cq);
}

static void signal_ends_sread(struct trial *t)
{
	struct fid_cq *cq = waitable_open(t);
	struct waker *waker = waker_start(t, "fi_cq_signal", signal_queue, cq);
	struct fi_cq_tagged_entry entry;

	RETURNS(t, -FI_EAGAIN, fi_cq_sread(cq, &entry, 1, NULL, FOREVER));
	waker_stop(waker);
	expect_empty(t, cq);
}

static void bound_is_busy(struct trial *t)
{
	struct port *port = port_create(t, NULL);

	/* Damage from a refused close should show in fi_close, and not in some later read. */
	port->tx->is_unread = port->rx->is_unread = true;
	RETURNS(t, -FI_EBUSY, fi_close(&port->tx->cq->fid));
	RETURNS(t, -FI_EBUSY, fi_close(&port->rx->cq->fid));
}

#define FORMAT(name, format)                                                                       \
	{                                                                                          \
		name, entries_have_format, "fi_cq(3)",                                             \
			"fi_cq_read fills at most `count` entries, laid out in the queue's "       \
			"format",                                                                  \
			FI_MSG, .endpoints = ON_RDM | ON_DGRAM, .variant = (format)                \
	}

static const struct test_case cases[] = {
	{ "open", opens_empty, "fi_cq(3)",
	  "a new queue has neither entries nor errors, so reading either gives -FI_EAGAIN" },
	{ "many", many_open, "fi_domain(3)", "a domain supports cq_cnt completion queues" },
	FORMAT("format-context", FI_CQ_FORMAT_CONTEXT),
	FORMAT("format-msg", FI_CQ_FORMAT_MSG),
	FORMAT("format-data", FI_CQ_FORMAT_DATA),
	FORMAT("format-tagged", FI_CQ_FORMAT_TAGGED),
	{ "sread-timeout", sread_times_out, "fi_cq(3)",
	  "fi_cq_sread of an empty queue gives -FI_EAGAIN once the timeout has passed" },
	{ "signal", signal_ends_sread, "fi_cq(3)",
	  "fi_cq_signal unblocks a thread in fi_cq_sread, which gives -FI_EAGAIN" },
	{ "busy", bound_is_busy, "fi_cq(3)",
	  "closing a queue that an endpoint is bound to gives -FI_EBUSY", FI_MSG },
};

/* clang-format off */
static const struct test test = {
	.name = "fi_cq_test",
	.summary = "Completion queues",
	.description = "Opens and reads completion queues of each format and wait object.",
	SETTINGS(THREAD_SAFE_BY_DEFAULT),
	OWN_OPTIONS({ "limit", "L", TYPE_COUNT, SCOPE_SIDE, OWN(LIMIT),
		      "most queues to open at once, if the domain's cq_cnt is higher",
		      .fallback = "32768", .min = 1, .max = MIB }),
	CASES(cases),
};
/* clang-format on */

int main(int argc, char **argv)
{
	return test_main(&test, argc, argv);
}
