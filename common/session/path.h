/* Choosing the pair of interfaces that an IP provider runs over. */
#pragma once

#include "session/ends.h"
#include "session/hello.h"

/* From the client to one of the server's addresses. */
struct path {
	const struct end *client, *server; /* no client: there is no route */
	struct grade grade;
	bool carries_control;
	bool shares_family; /* with the control connection */
	bool is_unreachable;
	const char *defect; /* why it cannot be taken */
};

/* The preferred comes first. */
void paths_sort(struct path *paths, size_t count);

/* Both sides call it. It moves `peer->home` there, and leaves an account in `peer->paths`. */
int path_choose(struct channel *ch, const struct config *cfg, struct peer *peer);
