#include "rounds.h"

#include "base/clock.h"

/* ofi_rxm looks at its connections every 10 ms. */
#define NOTICE_NS (12 * NS_PER_MS)

enum order {
	ORDER_BEGIN,
	ORDER_AWAIT_HELD, /* until one more request that is to be held has come */
	ORDER_RELEASE,
	ORDER_RETIRE,
	ORDER_AUDIT,
	ORDER_CLOSE_DOMAIN, /* when it stops */
	ORDER_STOP,
};

static void trade(struct trial *t, const uint64_t *ours, uint64_t *theirs, size_t count)
{
	trial_try(t, channel_trade_numbers(&t->channel, "order", ours, theirs, count));
}

/* Returns once the server has carried it out. */
static void order_with(struct rounds *r, enum order order, uint64_t use[USE_COUNT])
{
	trade(r->foreman.trial, &(uint64_t){ order }, &(uint64_t){ 0 }, 1);
	trade(r->foreman.trial, (uint64_t[USE_COUNT]){ 0 }, use, USE_COUNT);
}

static void give_order(struct rounds *r, enum order order)
{
	order_with(r, order, (uint64_t[USE_COUNT]){ 0 });
}

static bool has_obeyed(const struct rounds *r, const struct hand *hand, uint64_t order)
{
	uint32_t round = r->foreman.round;

	switch (order) {
	case ORDER_AWAIT_HELD:
		/* The first client of a round goes to the first endpoint. */
		return hand->index || hand->holds >= r->held;
	case ORDER_RELEASE:
		return hand->has_released == round;
	case ORDER_RETIRE:
		return hand->has_retired == round;
	case ORDER_AUDIT:
		return hand->has_audited == round;
	default:
		return true;
	}
}

static void obey(struct rounds *r, struct crew *crew, uint64_t order)
{
	struct foreman *f = &r->foreman;

	r->held += order == ORDER_AWAIT_HELD;
	if (order == ORDER_CLOSE_DOMAIN)
		crew->closes_domain = true;
	f->round += order == ORDER_BEGIN;
	if (order == ORDER_RELEASE)
		crew->release = f->round;
	if (order == ORDER_RETIRE)
		crew->retire = f->round;
	if (order == ORDER_AUDIT)
		crew->audit = f->round;
	for (unsigned i = 0; i < crew->count; i++)
		while (!has_obeyed(r, &crew->hands[i], order))
			foreman_wait(f);
}

static void host(struct rounds *r, unsigned threads)
{
	struct foreman *f = &r->foreman;
	struct trial *t = f->trial;
	struct crew *crew = crew_new(f, threads, "the server");
	uint64_t order, unused[USE_COUNT] = { 0 };

	crew_start(f, crew, stress_serve);
	while (!crew->is_open)
		foreman_wait(f);
	for (unsigned i = 0; i < threads; i++)
		trial_try(t, name_send(&t->channel, &crew->hands[i].name));
	for (trade(t, unused, &order, 1); order != ORDER_STOP; trade(t, unused, &order, 1)) {
		obey(r, crew, order);
		trade(t, crew->hands[0].use, unused, USE_COUNT);
	}
	crew->must_stop = true;
	foreman_collect(f);
	trade(t, (uint64_t[USE_COUNT]){ 0 }, unused, USE_COUNT);
}

struct rounds *rounds_open(struct trial *t, uint64_t seed, unsigned threads)
{
	struct rounds *r = trial_alloc(sizeof(*r));
	uint64_t limit = t->info->ep_attr->max_msg_size - provider_prefix(t->info, FI_SEND);

	foreman_start(&r->foreman, t, seed);
	if (!t->is_client) {
		host(r, threads);
		return NULL;
	}
	r->threads = threads;
	r->mix = (struct mix){ min_u64(sizes_largest(&t->cfg->sizes), limit),
			       .has_rma = t->needs.caps & FI_RMA };
	trial_step(t, "%s", foreman_place(&r->foreman).text);
	for (unsigned i = 0; i < threads; i++)
		trial_try(t, name_receive(&t->channel, &r->servers[i]));
	return r;
}

void rounds_close(struct rounds *r, bool with_domain)
{
	if (with_domain)
		give_order(r, ORDER_CLOSE_DOMAIN);
	give_order(r, ORDER_STOP);
}

void round_begin(struct rounds *r, const char *phase)
{
	r->foreman.round++;
	r->foreman.phase = phase;
	r->clients = r->endpoints = 0;
	give_order(r, ORDER_BEGIN);
}

struct crew *round_add(struct rounds *r, const struct script *scripts, unsigned count)
{
	struct foreman *f = &r->foreman;
	struct crew *crew = crew_new(f, count, "client %u", r->clients + 1);

	for (unsigned i = 0; i < count; i++) {
		struct hand *hand = &crew->hands[i];

		hand->script = scripts[i];
		hand->server = &r->servers[(r->clients + i) % r->threads];
		hand->guest = GUEST(f->round, r->endpoints++);
	}
	r->clients++;
	crew_start(f, crew, stress_visit);
	return crew;
}

void round_end(struct rounds *r)
{
	foreman_collect(&r->foreman);
	give_order(r, ORDER_RETIRE);
}

static struct crew *add_witness(struct rounds *r)
{
	struct script scripts[HANDS_MAX];

	r->foreman.phase = "a well-behaved client";
	for (unsigned i = 0; i < r->threads; i++)
		scripts[i] = mix_thorough(&r->mix);
	return round_add(r, scripts, r->threads);
}

void round_of_witness(struct rounds *r)
{
	round_begin(r, NULL);
	add_witness(r);
	round_end(r);
}

/* It returns with the client's requests held, and the client no longer calling the provider. */
static struct crew *add_victim(struct rounds *r, unsigned services, bool closes)
{
	struct script script = { 0 };

	round_begin(r, closes ? "a client that closes" : "a client to be killed");
	for (enum service service = 0; service < SERVICE_HELLO; service++)
		if (services & 1U << service)
			script_add(&script, (struct entry){ ACTION_HOLD, service,
							    max_u64(r->mix.largest, 1) });
	script_add(&script, (struct entry){ ACTION_PARK });

	struct crew *crew = round_add(r, &script, 1);

	for (size_t i = 1; i < script.count; i++)
		give_order(r, ORDER_AWAIT_HELD);
	crew->must_close = closes;
	crew->must_stop = true;
	while (!crew->is_parked)
		foreman_wait(&r->foreman);
	return crew;
}

void round_of_death_during(struct rounds *r, unsigned services)
{
	struct crew *crew = add_victim(r, services, false);

	give_order(r, ORDER_RELEASE);
	crew_kill(crew);
	round_end(r);
}

/* A provider that can notice the loss of both clients must have done so, or runs would differ. */
static void release_after_witness(struct rounds *r)
{
	for (const struct crew *witness = add_witness(r); witness->pid;)
		foreman_wait(&r->foreman);
	for (uint64_t end = now_ns() + NOTICE_NS; now_ns() < end;)
		foreman_wait(&r->foreman);
	r->foreman.phase = "transfers for a client that is gone";
	give_order(r, ORDER_RELEASE);
}

void round_of_death_before(struct rounds *r, unsigned services)
{
	crew_kill(add_victim(r, services, false));
	foreman_collect(&r->foreman);
	release_after_witness(r);
	round_end(r);
}

void round_of_close_before(struct rounds *r, unsigned services)
{
	struct crew *crew = add_victim(r, services, true);

	release_after_witness(r);
	give_order(r, ORDER_RETIRE);
	crew_kill(crew);
	foreman_collect(&r->foreman);
}

void rounds_audit(struct rounds *r, uint64_t use[USE_COUNT])
{
	order_with(r, ORDER_AUDIT, use);
}
