/* How a case ended. */
#pragma once

#include <jansson.h>
#include <stdatomic.h>

#include "config/config.h"

/* Where the sides differ, the later word stands. */
enum outcome {
	OUTCOME_STOPPED, /* this side was ended, as the other had a verdict */
	OUTCOME_PASS,
	OUTCOME_SKIP,
	OUTCOME_TIMEOUT,
	OUTCOME_FAIL,
	OUTCOME_CRASH,
	OUTCOME_COUNT
};

#define STEP_TEXT_MAX 200
#define FILES_MAX 256

/* A page that a case's process shares with its parent, who reads it if the case hangs or dies. */
struct slate {
	_Atomic uint64_t steps;
	char step[STEP_TEXT_MAX]; /* the latest */
	char provider[64];
	bool is_finished;
	unsigned file_count;
	char files[FILES_MAX][TEXT_MAX]; /* in /dev/shm, for the parent to remove */
};

void slate_remove_files(const struct slate *slate);

struct verdict {
	enum outcome outcome;
	struct error why; /* the exit status that it stands for, and the reason */
	char step[STEP_TEXT_MAX], provider[64];
	uint32_t version; /* of libfabric */
	bool goes_on;     /* the process can take the next case of its series */
};

const char *outcome_name(enum outcome outcome);

static inline bool outcome_is_failure(enum outcome outcome)
{
	return outcome >= OUTCOME_TIMEOUT;
}

json_t *verdict_json(const struct verdict *verdict);
bool verdict_read(struct verdict *verdict, json_t *json);

/* The verdict of a pair, which both sides arrive at. It keeps the version of the side at fault. */
struct verdict verdict_of_pair(const struct verdict *server, const struct verdict *client);
