/* Child processes that cannot outlive their parent. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

/* As fork: `*pid` is 0 in the child. */
int child_fork(pid_t *pid, struct error *err);

/* Waits for the child. Fails unless it exited 0. */
int child_await(pid_t pid, const char *name, struct error *err);

/* The same, but kills it if it takes longer than this. */
int child_reap(pid_t pid, uint64_t patience_ns, const char *name, struct error *err);

/* -K: some providers' registered memory does not survive a fork unless they prepare for it. */
int child_fork_briefly(uint64_t patience_ns, struct error *err);

/*
 * Removes the files that shm named after a process that cannot close its endpoints. Waiting for a
 * child does this if a signal ended it.
 */
void remove_files_of(pid_t pid);
