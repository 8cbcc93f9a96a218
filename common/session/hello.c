#include "session/hello.h"

#include <string.h>

#include "config/share.h"
#include "session/host.h"

static int read_hello(struct channel *ch, const struct rendezvous *r, struct config *cfg,
		      struct peer *peer, json_t *hello)
{
	json_t *options, *identity, *network, *wish, *ours = host_identity();
	const char *program, *name = cfg->program->name;
	bool valid =
		!json_unpack(hello, "{s:s,s:o,s:o,s:o,s:o}", "program", &program, "network",
			     &network, "options", &options, "identity", &identity, "wish", &wish) &&
		json_is_object(options);

	peer->same_host = valid && json_is_string(ours) && json_equal(ours, identity);
	json_decref(ours);
	ours = host_network();
	peer->same_network = peer->same_host && json_is_integer(ours) && json_equal(ours, network);
	json_decref(ours);
	peer->is_client = r->is_client;
	if (!valid)
		return channel_malformed(ch, "hello");
	if (strcmp(program, name) != 0)
		return fail(ch->err, STATUS_FAILED,
			    "the peers disagree: the server runs %.60s and the client %.60s",
			    r->is_client ? program : name, r->is_client ? name : program);
	TRY(config_accept(cfg, options, r->is_client, ch->err));
	TRY(config_complete(cfg, ch->err));
	return rendezvous_home(r, cfg, ch->fd, wish, &peer->home, ch->err);
}

int hello_trade(struct channel *ch, const struct rendezvous *r, struct config *cfg,
		struct peer *peer)
{
	json_t *hello;

	TRY(channel_exchange(ch, "hello",
			     json_pack("{s:s,s:o,s:o,s:o,s:o}", "program", cfg->program->name,
				       "network", host_network(), "options", config_offer(cfg),
				       "identity", host_identity(), "wish",
				       rendezvous_wish(r, cfg)),
			     &hello));

	int status = read_hello(ch, r, cfg, peer, hello);

	json_decref(hello);
	return status;
}

void peer_free(struct peer *peer)
{
	json_decref(peer->providers);
	json_decref(peer->paths);
}
