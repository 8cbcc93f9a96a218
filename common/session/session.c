/* Meeting the peer, and parting from it. */
#include "session/session.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "fabric/rank.h"
#include "memory/budget.h"
#include "session/placement.h"

int session_agree(struct session *s, const struct rendezvous *r, int fd, struct config *cfg,
		  struct error *err)
{
	s->cfg = cfg;
	s->err = err;
	s->is_client = r->is_client;
	s->is_quiet = r->is_local_server;
	s->memory_limit = cfg->memory_limit;
	/* Anyone may call a server, and its host has other work. */
	if (cfg->memory_limit == UNSET && !config_is_client(cfg))
		s->memory_limit = memory_available() / 2;
	channel_open(&s->channel, fd, s->is_client ? "server" : "client", cfg->timeout_ns, err);
	s->is_connected = true;
	TRY(watch_start(&s->watch, &s->channel));
	TRY(hello_trade(&s->channel, r, cfg, &s->peer));
	return providers_check_names(cfg, err);
}

bool session_part_cores(struct session *s, uint64_t one_core, uint64_t other_core)
{
	bool server_can_move = json_array_size(json_object_get(s->hosts[SIDE_SERVER], "cores")) > 1;

	if (!s->peer.same_host || one_core != other_core)
		return false;
	/* The scheduler puts a woken peer beside its waker, and is slow to part two spinners. */
	if (s->is_client != server_can_move)
		placement_step_aside();
	return true;
}

int session_check_limit(const struct session *s, uint64_t more, struct error *err)
{
	uint64_t needed = s->memory_limit == UNSET ? 0 : add_u64(memory_resident(), more);

	if (needed <= s->memory_limit)
		return 0;
	return fail(err, ENOMEM,
		    "the run needs %" PRIu64
		    " bytes of memory or more, but the %s's --memory-limit is %" PRIu64
		    "%s; raise that, or ask for less",
		    needed, s->is_client ? "client" : "server", s->memory_limit,
		    s->cfg->memory_limit == UNSET ? ", half of what is available" : "");
}

void session_unlink(struct session *s)
{
	for (unsigned i = 0; i < s->link_count; i++)
		endpoint_unlink(&s->links[i].ep);
}

void session_close(struct session *s)
{
	if (!s->is_connected)
		return;
	channel_hang_up(&s->channel);
	for (unsigned i = 0; i < s->link_count; i++)
		link_close(&s->links[i]);
	devices_close(&s->devices);
	watch_end(&s->watch);
	channel_close(&s->channel);
	neighbour_close(&s->neighbour);
	peer_free(&s->peer);
	free(s->links);
	fi_freeinfo(s->info);
	for (int side = 0; side < SIDE_COUNT; side++)
		json_decref(s->hosts[side]);
}
