/* A streamed pass on every link at once, each on its own thread, under one clock. */
#include <sched.h>
#include <stdlib.h>

#include "harness/meter.h"
#include "harness/stream.h"
#include "session/placement.h"

struct crew {
	struct session *session;
	const struct pass *pass;
	atomic_uint ready;
	_Atomic uint64_t start_ns; /* set by the last to be ready */
};

struct worker {
	_Alignas(128) struct stream stream;
	struct crew *crew;
	struct link *link;
	struct error err;
	uint64_t queued_ns;
	pthread_t thread;
};

static int await_start(struct worker *w)
{
	struct crew *crew = w->crew;

	if (++crew->ready == crew->session->link_count)
		crew->start_ns = now_ns();
	while (!crew->start_ns) {
		if (channel_stopped(w->link->ep.channel))
			return channel_verdict(w->link->ep.channel, "the other threads", &w->err);
		sched_yield();
	}
	return 0;
}

static int do_work(struct worker *w)
{
	placement_pin_thread(w->link->ep.cfg, w->link->index, w->link->is_client);
	TRY(devices_enter(w->link->devices, &w->err));
	TRY(stream_prepare(&w->stream, w->link, w->crew->pass));
	if (w->link->is_client)
		TRY(await_start(w));
	return stream_run(&w->stream);
}

static void *work(void *argument)
{
	struct worker *w = argument;
	uint64_t queued = thread_queued_ns();

	w->link->ep.err = &w->err;
	if (do_work(w))
		channel_stop_for(w->link->ep.channel, &w->err);
	w->link->ep.err = w->crew->session->err;
	w->queued_ns = thread_queued_ns() - queued;
	return NULL;
}

static unsigned start_workers(struct session *s, struct worker *workers)
{
	for (unsigned i = 1; i < s->link_count; i++) {
		int code = pthread_create(&workers[i].thread, NULL, work, &workers[i]);

		if (code) {
			error_set_errno(s->err, code, "cannot start thread %u", i + 1);
			channel_stop_for(&s->channel, s->err);
			return i;
		}
	}
	return s->link_count;
}

int bandwidth_threads(struct session *s, const struct pass *pass, bool is_warmup)
{
	struct worker *workers =
		must(aligned_alloc(_Alignof(struct worker), s->link_count * sizeof(*workers)));
	struct crew crew = { .session = s, .pass = pass };
	struct meter meter;
	uint64_t end = 0;

	for (unsigned i = 0; i < s->link_count; i++)
		workers[i] = (struct worker){ .crew = &crew, .link = &s->links[i] };
	meter_start(&meter, s);

	unsigned started = start_workers(s, workers);

	work(&workers[0]);
	for (unsigned i = 0; i < started; i++) {
		if (i)
			pthread_join(workers[i].thread, NULL);
		if (workers[i].err.status)
			error_set(s->err, workers[i].err.status, "%s", workers[i].err.text);
		end = max_u64(end, workers[i].stream.landed_ns);
		meter.worst_queued_ns = max_u64(meter.worst_queued_ns, workers[i].queued_ns);
	}
	free(workers);
	TRY(s->err->status);
	return meter_stop(&meter, s, pass,
			  (struct timing){ s->is_client ? end - crew.start_ns : 0 }, is_warmup);
}
