/* A circular, intrusive list. A link that is on no list is zeroed. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct link {
	struct link *next, *previous;
};

#define OWNER(link, type, member) ((type *)((char *)(link)-offsetof(type, member)))

#pragma GCC visibility push(hidden)

void list_init(struct link *list);
bool list_empty(const struct link *list);
void list_append(struct link *list, struct link *link);
/* Does nothing to a link that is on no list. */
void list_remove(struct link *link);

#pragma GCC visibility pop
