/*
 * The measured loops. A message without payload is an acknowledgement; any other message, and
 * any remote CQ data, is an arrival.
 */
#include <rdma/fi_endpoint.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>

#include "bare.h"

#define BATCH 64
#define TAG 1

/* With the operation a constant, each loop compiles to the one call that it needs. */
#define INLINE static inline __attribute__((always_inline))

static _Noreturn void die_of_completion(struct peer *p, ssize_t result)
{
	struct fi_cq_err_entry entry = { 0 };

	if (result == -FI_EAVAIL && fi_cq_readerr(p->cq, &entry, 0) == 1)
		result = -entry.err;
	die("completion", result);
}

static void rest(const struct peer *p)
{
	double until = now() + p->shape.rest_ns * 1e-9;

	while (now() < until)
		;
}

static inline void poll_cq(struct peer *p)
{
	struct fi_cq_msg_entry entries[BATCH];
	ssize_t count = fi_cq_read(p->cq, entries, BATCH);

	if (count < 0 && count != -FI_EAGAIN)
		die_of_completion(p, count);
	if (count < 0 && p->shape.rest_ns)
		rest(p);
	for (ssize_t i = 0; i < count; i++) {
		if (entries[i].flags & FI_REMOTE_WRITE) {
			p->tally.arrived++;
		} else if (entries[i].flags & FI_RECV) {
			p->receives_owed++;
			if (entries[i].len)
				p->tally.arrived++;
			else
				p->tally.acks++;
		} else {
			p->tally.completed++;
		}
	}
}

INLINE bool must_retry(struct peer *p, ssize_t result, const char *what)
{
	if (result == 0)
		return false;
	if (result != -FI_EAGAIN)
		die(what, result);
	poll_cq(p);
	return true;
}

INLINE size_t next_slot(const struct peer *p, size_t offset)
{
	offset += p->stride;
	return offset < p->span ? offset : 0;
}

/* Receives have room for the largest size, so those left from one size serve the next. */
INLINE ssize_t try_receive(struct peer *p, enum op op)
{
	char *buffer = p->target + p->receive_offset;

	if (is_rma(op))
		return fi_recv(p->ep, p->notice, sizeof(p->notice), NULL, FI_ADDR_UNSPEC, NULL);
	if (op == OP_TAGGED)
		return fi_trecv(p->ep, buffer, p->job->largest, NULL, FI_ADDR_UNSPEC, TAG, 0, NULL);
	return fi_recv(p->ep, buffer, p->job->largest, NULL, FI_ADDR_UNSPEC, NULL);
}

INLINE void post_receives(struct peer *p, enum op op)
{
	for (; p->receives_owed; p->receives_owed--) {
		while (must_retry(p, try_receive(p, op), "receive"))
			;
		p->receive_offset = next_slot(p, p->receive_offset);
	}
}

INLINE ssize_t try_post(struct peer *p, enum op op, size_t offset)
{
	char *data = p->source + offset;
	uint64_t remote = p->remote_target + offset;
	struct fid_ep *ep = p->ep;
	fi_addr_t to = p->address;
	size_t size = p->size;

	switch (op) {
	case OP_WRITE:
		return p->inject ? fi_inject_write(ep, data, size, to, remote, p->key)
				 : fi_write(ep, data, size, NULL, to, remote, p->key, NULL);
	case OP_WRITEDATA:
		return p->inject ? fi_inject_writedata(ep, data, size, 0, to, remote, p->key)
				 : fi_writedata(ep, data, size, NULL, 0, to, remote, p->key, NULL);
	case OP_READ:
		return fi_read(ep, p->target + offset, size, NULL, to, p->remote_source + offset,
			       p->key, NULL);
	case OP_SEND:
		return p->inject ? fi_inject(ep, data, size, to)
				 : fi_send(ep, data, size, NULL, to, NULL);
	default:
		return p->inject ? fi_tinject(ep, data, size, to, TAG)
				 : fi_tsend(ep, data, size, NULL, to, TAG, NULL);
	}
}

INLINE void post(struct peer *p, enum op op, size_t offset)
{
	while (must_retry(p, try_post(p, op, offset), "post"))
		;
	p->tally.completed += p->inject;
}

static void notify(struct peer *p, size_t length)
{
	bool tagged = p->job->op == OP_TAGGED;

	while (must_retry(p,
			  tagged ? fi_tinject(p->ep, p->source, length, p->address, TAG)
				 : fi_inject(p->ep, p->source, length, p->address),
			  "notify"))
		;
}

static void await(struct peer *p, const uint64_t *events, uint64_t count)
{
	while (*events < count)
		poll_cq(p);
}

/* The target sees nothing of writes and reads, so a message follows them and is answered. */
static void confirm(struct peer *p, bool sends, bool receives)
{
	if (sends)
		notify(p, 1);
	if (receives) {
		await(p, &p->tally.arrived, 1);
		notify(p, 0);
	}
	if (sends)
		await(p, &p->tally.acks, 1);
}

INLINE uint64_t least(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

INLINE void stream_unseen(struct peer *p, enum op op, uint64_t count)
{
	bool sends = p->is_client || p->job->two_way;
	/* Reading between large posts keeps the peer's data from going cold in the kernel. */
	bool takes_turns = p->job->two_way && !is_shm(p->job) && p->size >= 32768;
	uint64_t total = sends ? count : 0, posted = 0;
	size_t offset = 0;

	while (p->tally.completed < total) {
		uint64_t limit = least(total, p->tally.completed + p->job->window);

		for (; posted < limit; posted++, offset = next_slot(p, offset)) {
			post(p, op, offset);
			for (int polls = takes_turns && posted % 2 ? 4 : 0; polls; polls--)
				poll_cq(p);
		}
		poll_cq(p);
		/* Half a window at a time: refilling singly makes tcp poll once per operation. */
		await(p, &p->tally.completed, posted - least(posted, p->job->window / 2));
	}
	confirm(p, sends, !p->is_client || p->job->two_way);
}

INLINE void stream_acknowledged(struct peer *p, enum op op, uint64_t count)
{
	const struct tally *seen = &p->tally;
	uint64_t window = p->job->window, acks = p->shape.acks_per_window;
	uint64_t per_ack = (window + acks - 1) / acks;
	uint64_t outgoing = p->is_client || p->job->two_way ? count : 0;
	uint64_t incoming = !p->is_client || p->job->two_way ? count : 0;
	uint64_t posted = 0, answered = 0;
	size_t offset = 0;

	for (;;) {
		uint64_t settled = least(seen->completed, seen->acks * per_ack);
		uint64_t limit = least(outgoing, settled + window);

		for (; posted < limit; posted++, offset = next_slot(p, offset))
			post(p, op, offset);
		while (answered < incoming &&
		       seen->arrived >= least(incoming, answered + per_ack)) {
			notify(p, 0);
			answered += per_ack;
		}
		/* A spare window is posted, so this can wait for a batch and follow the reply. */
		if (p->receives_owed >= per_ack)
			post_receives(p, op);
		if (settled >= outgoing && answered >= incoming)
			return;
		poll_cq(p);
	}
}

INLINE void one_at_a_time(struct peer *p, enum op op, uint64_t count)
{
	for (uint64_t i = 1; p->is_client && i <= count; i++) {
		post(p, op, 0);
		await(p, &p->tally.completed, i);
	}
	confirm(p, p->is_client, !p->is_client);
}

/* A spare receive is always posted, so the used one is replaced while the reply travels. */
INLINE void pingpong(struct peer *p, enum op op, uint64_t count)
{
	for (uint64_t i = 1; i <= count; i++) {
		await(p, &p->tally.arrived, i - p->is_client);
		await(p, &p->tally.completed, i - 1);
		post(p, op, 0);
		post_receives(p, op);
	}
	await(p, &p->tally.arrived, count);
	await(p, &p->tally.completed, count);
}

static void await_byte(struct peer *p, uint64_t turn)
{
	const volatile char *last = p->target + p->size - 1;

	while (*last != (char)turn)
		poll_cq(p);
}

static void pingpong_write(struct peer *p, uint64_t count)
{
	for (uint64_t i = 1; i <= count; i++) {
		await(p, &p->tally.completed, i - 1);
		p->source[p->size - 1] = (char)i;
		await_byte(p, i - p->is_client);
		post(p, OP_WRITE, 0);
	}
	await_byte(p, count);
	await(p, &p->tally.completed, count);
}

static void await_counter(struct fid_cntr *counter, uint64_t count)
{
	while (fi_cntr_read(counter) < count)
		;
}

static void pingpong_counters(struct peer *p, uint64_t count)
{
	/* Not every provider counts injects, so the sends so far must be asked for. */
	uint64_t before = p->counted, sent = fi_cntr_read(p->tx_counter);

	p->counted += count;
	for (uint64_t i = before + 1; i <= p->counted; i++) {
		await_counter(p->rx_counter, i - p->is_client);
		post(p, OP_SEND, 0);
		p->receives_owed++;
		post_receives(p, OP_SEND);
		if (!p->inject)
			await_counter(p->tx_counter, ++sent);
	}
	await_counter(p->rx_counter, p->counted);
}

INLINE void run(struct peer *p, enum op op, uint64_t count)
{
	enum mode mode = p->job->mode;

	if (mode == MODE_STREAM && (op == OP_WRITE || op == OP_READ))
		stream_unseen(p, op, count);
	else if (mode == MODE_STREAM)
		stream_acknowledged(p, op, count);
	else if (mode == MODE_COUNTERS)
		pingpong_counters(p, count);
	else if (mode == MODE_COMPLETION || op == OP_READ)
		one_at_a_time(p, op, count);
	else if (op == OP_WRITE)
		pingpong_write(p, count);
	else
		pingpong(p, op, count);
}

void set_size(struct peer *p, size_t size)
{
	p->size = size;
	p->stride = round_up(size, 64);
	p->span = p->stride * p->job->slots;
	p->inject = p->job->op != OP_READ && size <= p->info->tx_attr->inject_size;
	p->receive_offset = 0;
}

/* It keeps polling, because the peer may still need this side's progress to finish. */
void barrier(struct peer *p)
{
	p->barriers++;
	p->board->arrivals++;
	while (p->board->arrivals < 2 * p->barriers)
		poll_cq(p);
}

/* Both sides call this after a barrier, with nothing in flight. Returns the seconds taken. */
double run_pass(struct peer *p, uint64_t count)
{
	double start;

	p->shape = p->board->shape;
	p->tally = (struct tally){ 0 };
	p->target[p->size - 1] = 0;
	post_receives(p, p->job->op);
	barrier(p);

	start = now();
	switch (p->job->op) {
	case OP_WRITE:
		run(p, OP_WRITE, count);
		break;
	case OP_WRITEDATA:
		run(p, OP_WRITEDATA, count);
		break;
	case OP_READ:
		run(p, OP_READ, count);
		break;
	case OP_SEND:
		run(p, OP_SEND, count);
		break;
	case OP_TAGGED:
		run(p, OP_TAGGED, count);
		break;
	}
	return now() - start;
}
