#include "conform/queue.h"

#include <poll.h>
#include <sched.h>
#include <search.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "conform/expect.h"

/* A wait sleeps on one queue, and must come up to read the others. */
#define SLEEP_MS 1

#define POLLS_PER_NAP 8

struct queue *queue_open(struct trial *t, struct fid_domain *domain, struct fi_cq_attr *attr)
{
	uint64_t wait = attr ? WAIT_SPIN : t->cfg->wait;
	struct queue *queue = trial_alloc(sizeof(*queue));
	struct fi_cq_attr usual = {
		.format = t->info->caps & FI_TAGGED ? FI_CQ_FORMAT_TAGGED : FI_CQ_FORMAT_DATA,
		.wait_obj = wait == WAIT_SREAD ? FI_WAIT_UNSPEC
			    : wait == WAIT_FD  ? FI_WAIT_FD
					       : FI_WAIT_NONE,
	};

	attr = attr ? attr : &usual;
	trial_step(t, "fi_cq_open");

	int code = fi_cq_open(domain, attr, &queue->cq, NULL);

	/* No attribute says which wait objects there are. */
	if (attr->wait_obj != FI_WAIT_NONE)
		trial_try(t, optional(code, attr->wait_obj == FI_WAIT_FD ? "FI_WAIT_FD" : "waiting",
				      &t->err));
	expect_success(t, "fi_cq_open", code);
	trial_own(t, &queue->cq->fid);
	queue->has_no_flags = attr->format == FI_CQ_FORMAT_CONTEXT;
	queue->fd = -1;
	if (wait == WAIT_FD)
		OPTIONAL(t, "-c fd", fi_control(&queue->cq->fid, FI_GETWAIT, &queue->fd));
	queue->next = t->queues;
	return t->queues = queue;
}

void queue_forget(struct trial *t, const struct fid *object)
{
	for (struct queue **at = &t->queues; *at; at = &(*at)->next) {
		if (&(*at)->cq->fid == object) {
			*at = (*at)->next;
			return;
		}
	}
}

static int by_address(const void *a, const void *b)
{
	return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

struct op *op_new(struct trial *t, const char *what, ...)
{
	struct op *op = trial_alloc(sizeof(*op));
	va_list args;

	*op = (struct op){ .trial = t, .last = &op->unread, .next = t->ops };
	va_start(args, what);
	vsnprintf(op->what, sizeof(op->what), what, args);
	va_end(args);
	must(tsearch(op, &t->op_index, by_address));
	return t->ops = op;
}

void queue_expect_notice(struct queue *queue, struct op *op)
{
	struct op **end = &queue->notices;

	while (*end)
		end = &(*end)->next_notice;
	*end = op;
}

static struct words entry_text(const struct completion *c)
{
	struct words words;

	snprintf(words.text, sizeof(words.text), "an entry with %s%.80s%sflags %.120s",
		 c->err ? "the error " : "", c->err ? code_text(-abs(c->err)).text + 1 : "",
		 c->err ? " and " : "", flags_text(c->flags, FI_TYPE_CQ_EVENT_FLAGS).text);
	return words;
}

static void deliver(struct trial *t, void *context, struct completion entry)
{
	struct queue *queue = entry.queue;

	if (tfind(context, &t->op_index, by_address)) {
		entry.op = context;
	} else if (queue->notices &&
		   (queue->has_no_flags || (entry.flags & (FI_REMOTE_CQ_DATA | FI_REMOTE_WRITE)))) {
		entry.op = queue->notices;
		queue->notices = entry.op->next_notice;
	} else {
		trial_fail(t, "expected the context of a posted operation, found %p in %s", context,
			   entry_text(&entry).text);
	}
	if (entry.op->is_retired && !entry.op->is_dismissed)
		trial_fail(t, "%s, of an earlier case: expected no further entry, found %s",
			   entry.op->what, entry_text(&entry).text);
	entry.number = t->entries++;
	t->slate->steps++;

	struct completion *kept = trial_alloc(sizeof(*kept));

	*kept = entry;
	*entry.op->last = kept;
	entry.op->last = &kept->next;
}

static void deliver_from(struct trial *t, struct queue *queue, const struct fi_cq_tagged_entry *e,
			 fi_addr_t source)
{
	deliver(t, e->op_context,
		(struct completion){ NULL, e->flags, e->data, e->tag, e->len, e->buf, source,
				     .queue = queue });
}

void queue_deliver(struct trial *t, struct queue *queue, const struct fi_cq_tagged_entry *entry)
{
	deliver_from(t, queue, entry, FI_ADDR_NOTAVAIL);
}

static void read_error(struct trial *t, struct queue *queue)
{
	struct fi_cq_err_entry e = { 0 };

	expect_code(t, "fi_cq_readerr after -FI_EAVAIL", 1, fi_cq_readerr(queue->cq, &e, 0));
	if (!e.err)
		trial_fail(t, "err of an error entry: expected an error, found 0");
	if (!e.op_context && queue->allows_general_errors)
		return;
	deliver(t, e.op_context,
		(struct completion){ NULL, e.flags, e.data, e.tag, e.len, e.buf, FI_ADDR_NOTAVAIL,
				     e.err, e.olen, queue });
}

/* One entry at a time, so that the richest format has room for any other. */
static bool read_entry(struct trial *t, struct queue *queue, bool sleep)
{
	struct fi_cq_tagged_entry entry = { 0 };
	fi_addr_t source = FI_ADDR_NOTAVAIL;
	struct fid_cq *cq = queue->cq;
	bool from = t->info->caps & FI_SOURCE;
	ssize_t code = sleep && from ? fi_cq_sreadfrom(cq, &entry, 1, &source, NULL, SLEEP_MS)
		       : sleep       ? fi_cq_sread(cq, &entry, 1, NULL, SLEEP_MS)
		       : from        ? fi_cq_readfrom(cq, &entry, 1, &source)
				     : fi_cq_read(cq, &entry, 1);

	if (code == -FI_EAGAIN || (sleep && (code == -FI_ETIMEDOUT || code == -FI_EINTR)))
		return false;
	if (code == -FI_EAVAIL) {
		read_error(t, queue);
		return true;
	}
	expect_code(t, "fi_cq_read", 1, code);
	deliver_from(t, queue, &entry, source);
	return true;
}

void trial_read_queues(struct trial *t)
{
	for (struct queue *queue = t->queues; queue; queue = queue->next)
		while (!queue->is_unread && read_entry(t, queue, false))
			continue;
}

/* On a busy host a yield costs a whole time slice, and a nap does not. */
void trial_poll(struct trial *t)
{
	uint64_t before = t->entries;

	trial_read_queues(t);
	if (t->entries != before)
		t->idle_polls = 0;
	else if (t->cfg->wait == WAIT_YIELD)
		sched_yield();
	else if (++t->idle_polls % POLLS_PER_NAP == 0)
		nanosleep(&(struct timespec){ 0, NAP_NS }, NULL);
}

static void sleep_on_queues(struct trial *t, const struct op *op)
{
	for (struct queue *queue = t->queues; queue && !op->unread; queue = queue->next) {
		if (queue->is_unread || (op->due_on && op->due_on != queue))
			continue;
		if (t->cfg->wait == WAIT_SREAD)
			read_entry(t, queue, true);
		else if (queue->fd >= 0 &&
			 !fi_trywait(t->fabric, (struct fid *[]){ &queue->cq->fid }, 1))
			poll(&(struct pollfd){ queue->fd, POLLIN, 0 }, 1, SLEEP_MS);
	}
}

const struct completion *await_entry(struct op *op)
{
	struct trial *t = op->trial;

	trial_step(t, "waiting for the completion of %s", op->what);
	while (!op->unread) {
		trial_poll(t);
		sleep_on_queues(t, op);
	}

	struct completion *c = op->unread;

	op->unread = c->next;
	if (!op->unread)
		op->last = &op->unread;
	op->awaited++;
	return c;
}

const struct completion *await(struct op *op)
{
	const struct completion *c = await_entry(op);

	if (c->err)
		trial_fail(op->trial, "%s: expected success, found %s", op->what,
			   entry_text(c).text);
	return c;
}

const struct completion *await_error(struct op *op, int err)
{
	const struct completion *c = await_entry(op);

	if (c->err < 0)
		trial_fail(op->trial, "err of %s: expected a positive error number, found %s",
			   op->what, code_text(c->err).text);
	if (!c->err || (err && c->err != err))
		trial_fail(op->trial, "%s: expected an error entry%s%s, found %s", op->what,
			   err ? " with " : "", err ? code_text(-err).text + 1 : "",
			   c->err ? entry_text(c).text : "success");
	return c;
}

void expect_pending(const struct op *op)
{
	if (op->unread)
		trial_fail(op->trial, "%s: expected no %sentry, found %s", op->what,
			   op->awaited ? "further " : "", entry_text(op->unread).text);
}

void ops_audit(struct trial *t)
{
	for (const struct op *op = t->ops; op; op = op->next) {
		if (op->is_dismissed)
			continue;
		if (!op->awaited && !op->is_silent)
			trial_fail(t, "a mistake in the case: it never awaited %s", op->what);
		expect_pending(op);
	}
}

void ops_retire(struct trial *t)
{
	ops_audit(t);
	for (; t->ops; t->ops = t->ops->next)
		t->ops->is_retired = true;
}
