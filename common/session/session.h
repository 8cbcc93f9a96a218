/* Two peers that have agreed on a run and are ready to start it. */
#pragma once

#include "control/watch.h"
#include "session/link.h"
#include "session/neighbour.h"
#include "session/rendezvous.h"

enum side {
	SIDE_CLIENT,
	SIDE_SERVER,
	SIDE_COUNT
};

struct session {
	struct channel channel;
	struct watch watch; /* its callbacks are the caller's to set */
	bool is_connected, is_client, same_host;
	struct config *cfg;
	struct error *err;

	json_t *hosts[SIDE_COUNT];
	struct neighbour neighbour;
	struct home home;
	struct fi_info *info;
	enum proof proof;

	struct link *links;
	_Atomic unsigned link_count;
	struct size_list sizes; /* those of the options that the provider can carry */
};

/* Meets the peer, and makes `cfg` the options of both. */
int session_agree(struct session *s, struct rendezvous *r, struct config *cfg, struct error *err);

/* Opens the fabric with these capabilities, and sets up the links. */
int session_equip(struct session *s, uint64_t caps);

/* Whether the peers were on one core. If so, one of them moves, as far as its pinning lets it. */
bool session_part_cores(struct session *s, int client_core, int server_core);

/* Removes what would outlive the process. May be called from the watch thread. */
void session_unlink(struct session *s);

/* Tells the peer of any failure. Safe at any stage, on a session that started out zeroed. */
void session_close(struct session *s);

static inline enum side session_side(const struct session *s)
{
	return s->is_client ? SIDE_CLIENT : SIDE_SERVER;
}

/* Names the peer's side. */
static inline enum side session_other_side(const struct session *s)
{
	return s->is_client ? SIDE_SERVER : SIDE_CLIENT;
}
