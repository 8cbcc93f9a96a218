/* Meeting the peer, and parting from it. */
#include "session/session.h"

#include <stdlib.h>
#include <string.h>

#include "config/share.h"
#include "session/host.h"
#include "session/placement.h"

static int read_hello(struct session *s, const struct rendezvous *r, json_t *hello)
{
	json_t *options, *identity, *wish, *ours = host_identity();
	const char *program, *name = s->cfg->program->name;
	bool valid = !json_unpack(hello, "{s:s,s:o,s:o,s:o}", "program", &program, "options",
				  &options, "identity", &identity, "wish", &wish) &&
		     json_is_object(options);

	s->same_host = valid && json_is_string(ours) && json_equal(ours, identity);
	json_decref(ours);
	if (!valid)
		return channel_malformed(&s->channel, "hello");
	if (strcmp(program, name) != 0)
		return fail(s->err, STATUS_FAILED,
			    "the peers disagree: the server runs %.60s and the client %.60s",
			    s->is_client ? program : name, s->is_client ? name : program);
	TRY(config_accept(s->cfg, options, s->is_client, s->err));
	TRY(config_complete(s->cfg, s->err));
	TRY(provider_check_name(s->cfg->provider, s->err));
	return rendezvous_home(r, s->cfg, s->channel.fd, wish, &s->home, s->err);
}

int session_agree(struct session *s, const struct rendezvous *r, int fd, struct config *cfg,
		  struct error *err)
{
	json_t *hello;

	s->cfg = cfg;
	s->err = err;
	s->is_client = r->is_client;
	channel_open(&s->channel, fd, s->is_client ? "server" : "client", cfg->timeout_ns, err);
	s->is_connected = true;
	TRY(watch_start(&s->watch, &s->channel));
	TRY(channel_exchange(&s->channel, "hello",
			     json_pack("{s:s,s:o,s:o,s:o}", "program", cfg->program->name,
				       "options", config_offer(cfg), "identity", host_identity(),
				       "wish", rendezvous_wish(r, cfg)),
			     &hello));

	int status = read_hello(s, r, hello);

	json_decref(hello);
	return status;
}

bool session_part_cores(struct session *s, uint64_t one_core, uint64_t other_core)
{
	bool server_can_move = json_array_size(json_object_get(s->hosts[SIDE_SERVER], "cores")) > 1;

	if (!s->same_host || one_core != other_core)
		return false;
	/* The scheduler puts a woken peer beside its waker, and is slow to part two spinners. */
	if (s->is_client != server_can_move)
		placement_step_aside();
	return true;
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
	free(s->links);
	fi_freeinfo(s->info);
	for (int side = 0; side < SIDE_COUNT; side++)
		json_decref(s->hosts[side]);
}
