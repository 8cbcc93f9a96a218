/* The planted bugs: the one that STRICT_BUG names acts throughout the provider. See BUGS.md. */
#pragma once

#include <rdma/fi_domain.h>

#include "settings.h"

#pragma GCC visibility push(hidden)

/* Where providers change to a protocol of several packets. */
#define LARGE_SIZE 65536
/* A due time that has passed, but still makes a transmit wait. */
#define AT_NEXT_PROGRESS 1

struct cq;
struct domain;
struct op;

/*
 * Whether to misbehave here. It comes last in its condition, and no condition depends on the chosen
 * bug, so that STRICT_REACH learns of each bug that would have changed a run.
 */
#define BUGGY(name) bug_acts(BUG_##name)

/* bug.c */
enum bug bug_find(const char *name);
bool bug_acts(enum bug bug);

/* bug_post.c */
ssize_t bugs_in_post(struct op *op);
bool bug_lets_pass(struct op *held, const struct op *later);

/* bug_entry.c */
void bugs_in_entry(struct op *op, struct cq *cq);
uint64_t bugs_in_count(const struct op *op);

/* bug_region.c */
char *bugs_in_region(struct domain *domain, struct fi_mr_attr *attr, struct iovec *span);
bool bug_keeps_region(struct domain *domain, struct fid_mr *real, uint64_t access);
void bugs_drop_remains(struct domain *domain);

#pragma GCC visibility pop
