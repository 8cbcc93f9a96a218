#include "list.h"

void list_init(struct link *list)
{
	list->next = list;
	list->previous = list;
}

bool list_empty(const struct link *list)
{
	return list->next == list;
}

void list_append(struct link *list, struct link *link)
{
	link->next = list;
	link->previous = list->previous;
	list->previous->next = link;
	list->previous = link;
}

void list_remove(struct link *link)
{
	if (!link->next)
		return;
	link->next->previous = link->previous;
	link->previous->next = link->next;
	*link = (struct link){ 0 };
}
