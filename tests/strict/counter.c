/* Counters. Local events are counted here, because the real ones are not what the program sees. */
#include "strict.h"

static uint64_t read_sum(struct fid_cntr *fid, bool errors)
{
	struct counter *counter = (struct counter *)fid;
	struct fid_cntr *real = counter->object.real.cntr;

	pthread_mutex_lock(&counter->domain->lock);
	domain_progress(counter->domain);
	uint64_t sum = errors ? counter->errors + fi_cntr_readerr(real)
			      : counter->successes + fi_cntr_read(real);

	pthread_mutex_unlock(&counter->domain->lock);
	return sum;
}

static uint64_t counter_read(struct fid_cntr *fid)
{
	return read_sum(fid, false);
}

static uint64_t counter_readerr(struct fid_cntr *fid)
{
	return read_sum(fid, true);
}

static int counter_add(struct fid_cntr *fid, uint64_t value)
{
	((struct counter *)fid)->successes += value;
	return 0;
}

static int counter_adderr(struct fid_cntr *fid, uint64_t value)
{
	((struct counter *)fid)->errors += value;
	return 0;
}

static int counter_set(struct fid_cntr *fid, uint64_t value)
{
	((struct counter *)fid)->successes = value;
	return fi_cntr_set(((struct object *)fid)->real.cntr, 0);
}

static int counter_seterr(struct fid_cntr *fid, uint64_t value)
{
	((struct counter *)fid)->errors = value;
	return fi_cntr_seterr(((struct object *)fid)->real.cntr, 0);
}

static int counter_wait(struct fid_cntr *fid, uint64_t threshold, int timeout)
{
	struct counter *counter = (struct counter *)fid;
	uint64_t deadline = deadline_after(timeout);
	/* Taken before any progress, so that an error which this wait uncovers ends it. */
	uint64_t errors = counter->errors;

	if (!counter->can_wait)
		return -FI_ENOSYS;
	if (threshold && BUGGY(counter_wait_short))
		threshold--;
	errors += fi_cntr_readerr(counter->object.real.cntr);
	do {
		if (counter_read(fid) >= threshold)
			return 0;
		if (counter_readerr(fid) != errors)
			return -FI_EAVAIL;
	} while (nap_before(deadline));
	return -FI_ETIMEDOUT;
}

static struct fi_ops_cntr counter_ops = {
	.size = sizeof(struct fi_ops_cntr),
	.read = counter_read,
	.readerr = counter_readerr,
	.add = counter_add,
	.set = counter_set,
	.wait = counter_wait,
	.adderr = counter_adderr,
	.seterr = counter_seterr,
};

/* An endpoint keeps its counters open; a shared receive context only borrows one. */
static bool still_bound(struct counter *counter)
{
	struct link *endpoints = &counter->domain->endpoints;
	bool bound = false;

	for (struct link *at = endpoints->next; at != endpoints; at = at->next) {
		struct endpoint *ep = OWNER(at, struct endpoint, in_domain);

		for (int i = 0; i < COUNT_KINDS; i++) {
			if (ep->counters[i] == counter && ep->object.as.fid.fclass != FI_CLASS_EP)
				ep->counters[i] = NULL;
			bound |= ep->counters[i] == counter;
		}
	}
	return bound;
}

static int counter_close(struct fid *fid)
{
	struct domain *domain = ((struct counter *)fid)->domain;

	pthread_mutex_lock(&domain->lock);
	int ret = still_bound((struct counter *)fid) ? -FI_EBUSY : object_close(fid);

	pthread_mutex_unlock(&domain->lock);
	return ret;
}

int counter_open(struct fid_domain *fid, struct fi_cntr_attr *attr, struct fid_cntr **out,
		 void *context)
{
	struct domain *domain = (struct domain *)fid;
	struct fid_cntr *real;
	int ret = fi_cntr_open(domain->object.real.domain, attr, &real, context);

	if (ret)
		return ret;
	struct counter *counter = allocate(sizeof(*counter));

	object_init(&counter->object, FI_CLASS_CNTR, context, counter_close);
	counter->object.real.cntr = real;
	counter->object.as.cntr.ops = &counter_ops;
	counter->domain = domain;
	counter->can_wait = attr->wait_obj != FI_WAIT_NONE;
	*out = &counter->object.as.cntr;
	return 0;
}
