/* The life of a case's process. */
#include <malloc.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "conform/referee.h"
#include "control/signals.h"
#include "session/choice.h"

#define HEAP_RESERVE (512 * MIB)

/*
 * Providers clear pools of up to 150 MB for each endpoint. On small pages the faults would be most
 * of a case's time, so the heap that they come from is put on huge ones.
 */
static void reserve_heap(void)
{
#ifndef __SANITIZE_ADDRESS__
	mallopt(M_MMAP_MAX, 0);
	mallopt(M_TRIM_THRESHOLD, -1);

	char *volatile reserve = malloc(HEAP_RESERVE);

	if (reserve)
		madvise(reserve - (uintptr_t)reserve % getpagesize(), HEAP_RESERVE, MADV_HUGEPAGE);
	free(reserve);
#endif
}

static int keep_going(void *trial)
{
	for (int i = 0; i < 4; i++)
		trial_read_queues(trial);
	return 0;
}

static void find_provider(struct trial *t, const struct referee *r)
{
	const struct config *cfg = t->cfg;
	const struct test_case *c = t->test_case;

	t->needs = (struct needs){ .cfg = cfg,
				   .caps = r->test->caps | c->caps,
				   .order = c->order,
				   .cq_data = c->cq_data,
				   .refine = c->refine,
				   .feature = c->feature,
				   .level = cfg->delivery_complete ? FI_DELIVERY_COMPLETE : 0,
				   .direct = r->direct,
				   .remote_peer = r->remote_peer,
				   .provider = cfg->provider[0] ? cfg->provider : NULL };
	trial_step(t, "fi_getinfo");
	struct peer *peer = memcpy(trial_alloc(sizeof(*peer)), &r->peer, sizeof(*peer));
	int status = choose_provider(&t->channel, &t->needs, peer, &t->info);

	if (!r->is_quiet)
		explain_providers(peer, cfg);
	trial_try(t, status);
	snprintf(t->slate->provider, sizeof(t->slate->provider), "%s",
		 t->info->fabric_attr->prov_name);
}

static void finish(struct trial *t)
{
	if (t->queues || (t->cfg->program->options & OPTS_PAIR))
		trial_settle(t);
	ops_audit(t);
	for (struct block *block = t->blocks; block; block = block->next)
		block_audit(block);
	/* From here on the peer may be closing, and what the queues say about that is no fault. */
	t->channel.idle = NULL;
	trial_barrier(t, "the case is over");
	trial_close_all(t);
}

/* Gives the verdict of a case that returned, and takes the next one in hand. */
static bool go_on(struct trial *t, const struct test_case *first)
{
	struct verdict verdict = { t->omission.status ? OUTCOME_SKIP : OUTCOME_PASS, t->omission,
				   .goes_on = true };
	int distance = 0, has_sequel = false;

	trial_try(t, channel_send(&t->channel, "verdict", verdict_json(&verdict)));
	trial_try(t, channel_unpack(&t->channel, "next", "{s:i,s:b}", "distance", &distance,
				    "has_sequel", &has_sequel));
	t->omission = (struct error){ 0 };
	t->test_case = first + distance;
	t->variant = t->test_case->variant;
	return has_sequel;
}

void play(const struct referee *r, const struct test_case *c, bool has_sequel, int fd,
	  struct slate *slate)
{
	struct trial t = { .cfg = r->cfg,
			   .test_case = c,
			   .variant = c->variant,
			   .context = r->test->context,
			   .is_client = r->peer.is_client,
			   .slate = slate };

	/* The peer must see the connection end when the referee does. */
	if (r->channel)
		close(r->channel->fd);
	signals_release();
	reserve_heap();
	channel_open(&t.channel, fd, r->peer.is_client ? "server" : "client", r->cfg->timeout_ns,
		     &t.err);
	prctl(PR_SET_TIMERSLACK, NAP_NS / 10);
	t.channel.spin_ns = 0;
	t.channel.nap_ns = NAP_NS;
	t.channel.idle = keep_going;
	t.channel.idle_context = &t;
	trial_try(&t, devices_open(&t.devices, t.cfg, &t.err));
	find_provider(&t, r);
	c->run(&t);
	while (has_sequel) {
		ops_retire(&t);
		has_sequel = go_on(&t, c);
		t.test_case->run(&t);
	}
	finish(&t);
	if (t.omission.status)
		go_on(&t, c);
	slate->is_finished = true;
	_exit(0);
}
