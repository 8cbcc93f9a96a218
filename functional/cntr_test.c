#include <inttypes.h>

#include "shared/wakeup.h"

#define MOST_COUNTERS 256
#define MESSAGES 3

enum {
	ERRORS = 1,
	WIDE = 2
};

/* An update may take a moment to show. Until then, only the value before it can be read. */
static void await_value(struct trial *t, struct fid_cntr *counter, bool errors, uint64_t before,
			uint64_t after)
{
	const char *what = errors ? "the error value" : "the value";
	uint64_t found;

	trial_step(t, "waiting for %s to go from %" PRIu64 " to %" PRIu64, what, before, after);
	while ((found = errors ? fi_cntr_readerr(counter) : fi_cntr_read(counter)) == before &&
	       found != after)
		trial_poll(t);
	expect_number(t, what, after, found);
}

static void many_are_distinct(struct trial *t)
{
	size_t count = max_u64(1, min_u64(t->info->domain_attr->cntr_cnt, MOST_COUNTERS));
	struct fid_cntr *counters[MOST_COUNTERS];

	for (size_t i = 0; i < count; i++) {
		counters[i] = counter_open(t, trial_domain(t));
		expect_number(t, "value of a new counter", 0, fi_cntr_read(counters[i]));
		expect_number(t, "error value of a new counter", 0, fi_cntr_readerr(counters[i]));
		CALL(t, fi_cntr_add(counters[i], i + 1));
	}
	for (size_t i = 0; i < count; i++)
		await_value(t, counters[i], false, 0, i + 1);
}

static uint64_t largest_value(const struct trial *t, bool errors)
{
	uint64_t limit = 0;

#if HEADERS_AT_LEAST(2, 6)
	if (api_version() >= FI_VERSION(2, 6))
		limit = errors ? t->info->domain_attr->max_err_cntr_value
			       : t->info->domain_attr->max_cntr_value;
#endif
	(void)t, (void)errors;
	return limit ? limit : UINT64_MAX;
}

static void sets_and_adds(struct trial *t)
{
	struct fid_cntr *counter = counter_open(t, trial_domain(t));
	bool errors = t->variant & ERRORS;
	/* Up and down. The wide sums carry into bit 32 and bit 63. */
	const uint64_t narrow[] = { 100, 0, 1 }, wide[] = { UINT32_MAX, INT64_MAX, 1 }, step = 3;
	const uint64_t *starts = t->variant & WIDE ? wide : narrow;
	uint64_t value = 0;

	for (size_t i = 0; i < LENGTH(narrow); i++) {
		if (starts[i] + step >= largest_value(t, errors))
			continue;
		if (errors)
			CALL(t, fi_cntr_seterr(counter, starts[i]));
		else
			CALL(t, fi_cntr_set(counter, starts[i]));
		await_value(t, counter, errors, value, starts[i]);
		if (errors)
			CALL(t, fi_cntr_adderr(counter, step));
		else
			CALL(t, fi_cntr_add(counter, step));
		value = starts[i] + step;
		await_value(t, counter, errors, starts[i], value);
		await_value(t, counter, !errors, 0, 0);
	}
}

static struct fid_cntr *waitable_open(struct trial *t)
{
	struct fid_domain *domain = trial_domain(t);
	struct fi_cntr_attr attr = { .events = FI_CNTR_EVENTS_COMP, .wait_obj = FI_WAIT_UNSPEC };
	struct fid_cntr *counter;

	OPTIONAL(t, "counters with a wait object", fi_cntr_open(domain, &attr, &counter, t));
	trial_own(t, &counter->fid);
	expect_pointer(t, "context of the counter", t, counter->fid.context);
	return counter;
}

static void wait_heeds_threshold(struct trial *t)
{
	struct fid_cntr *counter = waitable_open(t);

	CALL(t, fi_cntr_add(counter, 5));
	RETURNS(t, 0, fi_cntr_wait(counter, 5, FOREVER));
	RETURNS(t, 0, fi_cntr_wait(counter, 4, FOREVER));
	TIMES_OUT(t, -FI_ETIMEDOUT, fi_cntr_wait(counter, 6, SHORT_WAIT_MS));
	expect_number(t, "the value after a timeout", 5, fi_cntr_read(counter));
	expect_number(t, "the error value after a timeout", 0, fi_cntr_readerr(counter));
}

static ssize_t add_one(void *counter)
{
	return fi_cntr_add(counter, 1);
}

static void wait_wakes(struct trial *t)
{
	struct fid_cntr *counter = waitable_open(t);
	struct waker *waker = waker_start(t, "fi_cntr_add", add_one, counter);

	RETURNS(t, 0, fi_cntr_wait(counter, 3, FOREVER));
	expect_at_least(t, "the value after fi_cntr_wait", 3, fi_cntr_read(counter));
	waker_stop(waker);
}

static ssize_t add_error(void *counter)
{
	return fi_cntr_adderr(counter, 1);
}

static void error_ends_wait(struct trial *t)
{
	struct fid_cntr *counter = waitable_open(t);
	struct waker *waker = waker_start(t, "fi_cntr_adderr", add_error, counter);

	if (RESULT(t, fi_cntr_wait(counter, 1, FOREVER)) >= 0)
		trial_fail(t, "fi_cntr_wait below its threshold: expected an error, found success");
	waker_stop(waker);
}

static void bind_counters(struct port *port, void *context)
{
	struct trial *t = port->trial;
	struct fid_cntr **counters = context;

	for (int i = 0; i < 2; i++) {
		counters[i] = counter_open(t, port->domain);
		OPTIONAL(t, "counters",
			 fi_ep_bind(port->ep, &counters[i]->fid, i ? FI_RECV : FI_SEND));
	}
}

static void counts_messages(struct trial *t)
{
	struct fid_cntr *counters[2];
	struct port *port = port_open(
		t, &(struct port_plan){ .before_enable = bind_counters, .context = counters });

	CALL(t, fi_cntr_set(counters[1], 100));
	await_value(t, counters[1], false, 0, 100);
	for (int n = 1; n <= MESSAGES; n++) {
		pass_message(port, true, 16, n);
		await_count(t, counters[0], "the send counter", n);
		await_count(t, counters[1], "the receive counter", 100 + n);
	}
}

static void bound_is_busy(struct trial *t)
{
	struct fid_cntr *counters[2];

	port_create(t, &(struct port_plan){ .before_enable = bind_counters, .context = counters });
	RETURNS(t, -FI_EBUSY, fi_close(&counters[0]->fid));
	RETURNS(t, -FI_EBUSY, fi_close(&counters[1]->fid));
}

static const struct test_case cases[] = {
	{ "many", many_are_distinct, "fi_cntr(3)",
	  "counters start at 0, and each has a value of its own" },
	{ "value", sets_and_adds, "fi_cntr(3)",
	  "fi_cntr_set and fi_cntr_add change the value, and leave the error value alone" },
	{ "error-value", sets_and_adds, "fi_cntr(3)",
	  "fi_cntr_seterr and fi_cntr_adderr change the error value, and leave the value alone",
	  .variant = ERRORS },
	{ "wide-value", sets_and_adds, "fi_cntr(3)",
	  "the value has 64 bits, unless max_cntr_value says less", .variant = WIDE },
	{ "wide-error-value", sets_and_adds, "fi_cntr(3)",
	  "the error value has 64 bits, unless max_err_cntr_value says less",
	  .variant = WIDE | ERRORS },
	{ "wait", wait_heeds_threshold, "fi_cntr(3)",
	  "fi_cntr_wait succeeds at or above its threshold, and below it gives -FI_ETIMEDOUT" },
	{ "wait-wakes", wait_wakes, "fi_cntr(3)",
	  "fi_cntr_wait returns when the counter reaches the threshold, and not before" },
	{ "wait-error", error_ends_wait, "fi_cntr(3)",
	  "any change of the error value unblocks fi_cntr_wait" },
	{ "count", counts_messages, "fi_cntr(3)",
	  "each completion adds one to the value of the counter that is bound for its direction",
	  FI_MSG, .endpoints = ON_RDM | ON_DGRAM },
	{ "busy", bound_is_busy, "fi_cntr(3)",
	  "closing a counter that an endpoint is bound to gives -FI_EBUSY", FI_MSG },
};

/* clang-format off */
static const struct test test = {
	.name = "fi_cntr_test",
	.summary = "Counters",
	.description = "Sets, adds to, reads and waits for counters.",
	SETTINGS(THREAD_SAFE_BY_DEFAULT),
	CASES(cases),
};
/* clang-format on */

int main(int argc, char **argv)
{
	return test_main(&test, argc, argv);
}
