#include "cluster/launcher.h"

#include <stdlib.h>

bool launcher_is_present(void)
{
	return getenv("PMIX_NAMESPACE");
}

#ifdef HAVE_PMIX

#include <pmix.h>
#include <unistd.h>

#include "base/clock.h"
#include "control/signals.h"

#define NOTE_KEY "fabmark.rank0"

static int checked(pmix_status_t code, const char *call, struct error *err)
{
	if (code == PMIX_SUCCESS)
		return 0;
	return fail(err, STATUS_FAILED, "%s failed: %s", call, PMIx_Error_string(code));
}

static int get(const struct launcher *launcher, pmix_rank_t rank, const char *key,
	       pmix_value_t **value, struct error *err)
{
	pmix_proc_t owner;

	PMIX_LOAD_PROCID(&owner, launcher->job, rank);
	return checked(PMIx_Get(&owner, key, NULL, 0, value), "PMIx_Get", err);
}

static int get_count(const struct launcher *launcher, const char *key, unsigned *count,
		     struct error *err)
{
	pmix_value_t *value;

	TRY(get(launcher, PMIX_RANK_WILDCARD, key, &value, err));
	*count = value->data.uint32;
	PMIX_VALUE_RELEASE(value);
	return 0;
}

int launcher_open(struct launcher *launcher, struct error *err)
{
	unsigned on_this_host;
	pmix_proc_t self;

	TRY(checked(PMIx_Init(&self, NULL, 0), "PMIx_Init", err));
	launcher->rank = self.rank;
	snprintf(launcher->job, sizeof(launcher->job), "%s", self.nspace);
	TRY(get_count(launcher, PMIX_JOB_SIZE, &launcher->size, err));
	TRY(get_count(launcher, PMIX_LOCAL_SIZE, &on_this_host, err));
	launcher->is_one_host = on_this_host == launcher->size;
	return 0;
}

static int put(json_t *note, struct error *err)
{
	pmix_value_t value = { PMIX_STRING, .data.string = must(json_dumps(note, JSON_COMPACT)) };
	pmix_status_t code = PMIx_Put(PMIX_GLOBAL, NOTE_KEY, &value);

	free(value.data.string);
	TRY(checked(code, "PMIx_Put", err));
	return checked(PMIx_Commit(), "PMIx_Commit", err);
}

static void fenced(pmix_status_t code, void *context)
{
	struct launcher *launcher = context;

	launcher->fence_code = code;
	launcher->has_fenced = true;
}

/* Launchers need not heed PMIX_TIMEOUT, so the time is kept here. */
static int fence(struct launcher *launcher, uint64_t timeout_ns, struct error *err)
{
	static const pmix_info_t collect = { .key = PMIX_COLLECT_DATA,
					     .value = { PMIX_BOOL, .data.flag = true } };
	uint64_t deadline = now_ns() + timeout_ns;
	pmix_status_t code = PMIx_Fence_nb(NULL, 0, &collect, 1, fenced, launcher);

	if (code == PMIX_OPERATION_SUCCEEDED)
		return 0;
	TRY(checked(code, "PMIx_Fence_nb", err));
	for (; !launcher->has_fenced; usleep(500)) {
		TRY(signals_check(err));
		if (now_ns() > deadline)
			return fail(err, STATUS_TIMEOUT,
				    "not all of the launcher's %u ranks started within %g s",
				    launcher->size, seconds_of(timeout_ns));
	}
	return checked(launcher->fence_code, "PMIx_Fence_nb", err);
}

int launcher_pass(struct launcher *launcher, json_t **note, uint64_t timeout_ns, struct error *err)
{
	pmix_value_t *value;

	if (!launcher->rank)
		TRY(put(*note, err));
	TRY(fence(launcher, timeout_ns, err));
	if (launcher->rank) {
		TRY(get(launcher, 0, NOTE_KEY, &value, err));
		*note = value->type == PMIX_STRING ? json_loads(value->data.string, 0, NULL) : NULL;
		PMIX_VALUE_RELEASE(value);
	}
	/* Its thread would share a core with the measurement. */
	return checked(PMIx_Finalize(NULL, 0), "PMIx_Finalize", err);
}

#else

int launcher_open(struct launcher *launcher, struct error *err)
{
	(void)launcher;
	return fail(err, STATUS_UNSUPPORTED,
		    "this build has no PMIx; install its development package and build again, or "
		    "give every rank -n N -s HOST");
}

int launcher_pass(struct launcher *launcher, json_t **note, uint64_t timeout_ns, struct error *err)
{
	(void)note, (void)timeout_ns;
	return launcher_open(launcher, err);
}

#endif
