#include "survey.h"

#include <errno.h>
#include <sys/mman.h>

#include "base/text.h"
#include "rig.h"

/* In memory that the child shares. */
struct inquiry {
	struct combination base; /* first, since that is what a case's variant points to */
	struct offer offer;
};

/* No attribute says which wait objects there are, or whether there are counters. */
static void try_waits(struct trial *t, struct offer *offer)
{
	struct fid_domain *domain = trial_domain(t);

	for (enum wait_word word = 0; word < WAITS_MUTEX; word++) {
		enum fi_wait_obj wait =
			(enum fi_wait_obj)axis_rows[AXIS_CQ_WAIT].words[word].meaning;
		struct fi_cq_attr of_queue = { .format = FI_CQ_FORMAT_DATA, .wait_obj = wait };
		struct fi_cntr_attr of_counter = { .wait_obj = wait };
		struct fid_cntr *counter;
		struct fid_cq *cq;

		if (!RESULT(t, fi_cq_open(domain, &of_queue, &cq, NULL))) {
			if (word != WAITS_FD || !fi_control(&cq->fid, FI_GETWAIT, &(int){ 0 }))
				offer->queue_waits |= 1U << word;
			trial_own(t, &cq->fid);
		}
		if (!RESULT(t, fi_cntr_open(domain, &of_counter, &counter, NULL))) {
			offer->counter_waits |= 1U << word;
			trial_own(t, &counter->fid);
		}
	}
}

static void withhold_mr_modes(struct fi_info *hints, const struct config *cfg)
{
	(void)cfg;
	hints->domain_attr->mr_mode = 0;
}

static void try_mr_modes(struct trial *t, struct offer *offer)
{
	struct needs bare = t->needs;

	bare.refine = withhold_mr_modes;
	bare.provider = t->info->fabric_attr->prov_name;

	struct fi_info *info = needs_match(&bare);

	offer->mr_modes = 1U << MODES_ALL;
	if (!(t->info->domain_attr->mr_mode & FI_MR_LOCAL))
		offer->mr_modes |= 1U << (MODES_ALL | MR_DESCRIBED);
	if (info && t->info->domain_attr->mr_mode)
		offer->mr_modes |= 1U;
	fi_freeinfo(info);
}

static void inquire(struct trial *t)
{
	struct inquiry *inquiry = (struct inquiry *)combination_of(t->test_case);
	struct offer offer = { t->info->ep_attr->max_msg_size, t->info->tx_attr->inject_size,
			       t->info->domain_attr->cq_data_size > 0 };

	try_waits(t, &offer);
	try_mr_modes(t, &offer);
	offer.largest = min_u64(offer.largest, trial_trade(t, offer.largest));
	offer.inject = min_u64(offer.inject, trial_trade(t, offer.inject));
	offer.has_cq_data &= trial_trade(t, offer.has_cq_data);
	offer.queue_waits &= trial_trade(t, offer.queue_waits);
	offer.counter_waits &= trial_trade(t, offer.counter_waits);
	offer.mr_modes &= trial_trade(t, offer.mr_modes);
	inquiry->offer = offer;
}

int survey(struct referee *referee, const struct combination *base, struct offer *offer,
	   struct error *refusal)
{
	struct inquiry *inquiry = mmap(NULL, sizeof(*inquiry), PROT_READ | PROT_WRITE,
				       MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	struct verdict verdict = { 0 };

	if (inquiry == MAP_FAILED)
		return fail_errno(referee->err, errno, "cannot start the survey");
	inquiry->base = *base;

	struct test_case c = rig_case(&inquiry->base, "survey", inquire);
	int status = referee_run(referee, &c, false, &verdict);

	*offer = verdict.outcome == OUTCOME_PASS ? inquiry->offer : (struct offer){ 0 };
	munmap(inquiry, sizeof(*inquiry));
	if (verdict.outcome == OUTCOME_SKIP)
		error_set(refusal, STATUS_UNSUPPORTED, "%s", verdict.why.text);
	/* The plainest combinations then run, and show what is broken. */
	if (outcome_is_failure(verdict.outcome)) {
		say("the survey of %s endpoints failed, so only their plain combinations run: %s",
		    axis_rows[AXIS_ENDPOINT].words[base->at[AXIS_ENDPOINT]].in_name,
		    verdict.why.text);
		offer->largest = SIZE_MAX;
	}
	return status;
}
