/*
 * The client lists its ends. The server answers with its own, the end by which it would reach each
 * of the client's, and a door to knock on. The client ranks the paths, knocks, and names the
 * winner.
 */
#include "session/path.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "control/knock.h"

#define LOST "a better path won"

struct survey {
	struct channel *ch;
	struct peer *peer;
	struct ends ours, theirs;
	json_t *returns; /* for each of the client's ends, the server's, or -1 */
	json_int_t port, token;
	struct path paths[ENDS_MAX];
};

static int by_preference(const void *a, const void *b)
{
	const struct path *one = a, *other = b;
	int order = grade_compare(other->grade, one->grade);

	/* Among equals, the address that the user typed stands. */
	order = order ? order : other->carries_control - one->carries_control;
	order = order ? order : other->shares_family - one->shares_family;
	order = order ? order
		      : strverscmp(one->server->interface.name, other->server->interface.name);
	return order ? order : (one->server > other->server) - (one->server < other->server);
}

void paths_sort(struct path *paths, size_t count)
{
	qsort(paths, count, sizeof(*paths), by_preference);
}

static bool same_interface(const struct end *a, const struct end *b)
{
	return a && b && !strcmp(a->interface.name, b->interface.name);
}

static const struct end *way_back(const struct survey *v, const struct end *client)
{
	json_t *index = json_array_get(v->returns, (size_t)(client - v->ours.items));
	json_int_t at = json_is_integer(index) ? json_integer_value(index) : -1;

	return at >= 0 && (size_t)at < v->theirs.count ? &v->theirs.items[at] : NULL;
}

static const char *defect_of(const struct survey *v, const struct path *path)
{
	const struct address *to = &path->server->interface.address;
	bool one_network = v->peer->same_network;

	if (path->server->is_excluded)
		return "the server's options exclude it";
	if (path->client && path->client->is_excluded)
		return "the client's options exclude it";
	if (path->client && v->ours.is_named && v->theirs.is_named)
		return NULL;
	if (!one_network && address_is_loopback(to))
		return "the peers are in different network namespaces";
	if (!one_network && end_at(&v->ours, to))
		return "the client has this address too";
	if (!path->client)
		return v->ours.is_named ? "the client's address has no route to it"
					: "the client has no route to it";
	/* Linux answers for any of its addresses on any interface. */
	if (!(one_network && path->carries_control) &&
	    !same_interface(way_back(v, path->client), path->server))
		return "the route to it leads over another interface";
	return NULL;
}

static void lay_paths(struct survey *v)
{
	struct address near = address_of_socket(v->ch->fd), far = address_of_peer(v->ch->fd);

	for (size_t i = 0; i < v->theirs.count; i++) {
		struct path *path = &v->paths[i];
		const struct end *server = &v->theirs.items[i];
		const struct address *to = &server->interface.address;

		*path = (struct path){ .server = server,
				       .shares_family = to->any.sa_family == far.any.sa_family };
		if (v->ours.is_named && v->theirs.is_named)
			path->client = &v->ours.items[0];
		else if (v->peer->same_network && address_equals(to, &far))
			path->client = end_at(&v->ours, &near);
		else
			path->client = end_toward(&v->ours, to);
		path->carries_control = address_equals(to, &far) && path->client &&
					address_equals(&path->client->interface.address, &near);
		path->grade =
			grade_of_path(server->interface.grade,
				      (path->client ? path->client : server)->interface.grade);
		path->defect = defect_of(v, path);
	}
	paths_sort(v->paths, v->theirs.count);
}

static bool is_beyond_doubt(const struct survey *v, const struct path *path)
{
	return path->carries_control || v->peer->same_network ||
	       (v->ours.is_named && v->theirs.is_named);
}

/* The best path that works. Those that are better but silent get their defect. */
static struct path *confirm(struct survey *v)
{
	struct path *doubtful[ENDS_MAX], *winner = NULL;
	struct knock knocks[ENDS_MAX];
	size_t count = 0;

	for (struct path *path = v->paths; !winner && path < v->paths + v->theirs.count; path++) {
		if (path->defect)
			continue;
		if (is_beyond_doubt(v, path)) {
			winner = path;
			continue;
		}
		doubtful[count] = path;
		knocks[count++] = (struct knock){ path->client->interface.address,
						  address_with_port(path->server->interface.address,
								    (uint16_t)v->port) };
	}
	knock_all(knocks, count, (uint64_t)v->token, v->ch);
	for (size_t i = 0; i < count; i++) {
		if (knocks[i].is_answered)
			return doubtful[i];
		doubtful[i]->defect = knocks[i].failure;
		doubtful[i]->is_unreachable = true;
	}
	return winner;
}

static json_t *end_record(const struct end *end)
{
	if (!end)
		return json_null();
	return json_pack("{s:o,s:s}", "interface", text_json(end->interface.name), "address",
			 address_text(&end->interface.address).text);
}

static json_t *account_of(const struct survey *v, const struct path *winner)
{
	bool is_named = v->ours.is_named && v->theirs.is_named;
	json_t *account = json_array();

	for (const struct path *path = v->paths; path < v->paths + v->theirs.count; path++) {
		const char *why = path->defect     ? path->defect
				  : path != winner ? LOST
				  : is_named       ? "the options name it"
						   : "the best that reaches the peer";
		/* The kernel hands data for its own addresses over directly, whatever they are on.
		 */
		struct grade grade =
			v->peer->same_network ? (struct grade){ MEDIUM_LOOPBACK } : path->grade;
		uint32_t speed = grade.mbit_per_s;

		json_array_append_new(account, json_pack("{s:o,s:o,s:s,s:o,s:b,s:b,s:s}", "client",
							 end_record(path->client), "server",
							 end_record(path->server), "medium",
							 medium_name(grade.medium), "mbit_per_s",
							 speed ? json_integer(speed) : json_null(),
							 "chosen", path == winner, "unreachable",
							 path->is_unreachable, "why", why));
	}
	return account;
}

static void move_home(struct survey *v, const struct end *end)
{
	struct home *home = &v->peer->home;

	if (!address_equals(&end->interface.address, &home->address))
		home->address =
			address_with_port(end->interface.address, address_port(&home->address));
	home->required |= v->ours.is_filtered;
}

/* Behind address translation no path is confirmed, and the control connection's is the best bet. */
static int do_without(const struct survey *v)
{
	char reasons[600] = "";

	if (!v->ours.is_filtered && !v->theirs.is_filtered)
		return 0;
	for (const struct path *path = v->paths; path < v->paths + v->theirs.count; path++) {
		if (path->grade.medium == MEDIUM_LOOPBACK && !v->peer->same_network)
			continue;
		text_join(reasons, sizeof(reasons), "; ", path->server->interface.name);
		text_join(reasons, sizeof(reasons), " at ",
			  address_text(&path->server->interface.address).text);
		text_join(reasons, sizeof(reasons), ": ", path->defect);
	}
	return fail(v->ch->err, EHOSTUNREACH,
		    "no interface that the options allow reaches the server (%s)", reasons);
}

static int decide(struct survey *v, json_t *reply)
{
	if (!ends_read(&v->theirs, reply) ||
	    json_unpack(reply, "{s:o,s:I,s:I}", "returns", &v->returns, "port", &v->port, "token",
			&v->token))
		return channel_malformed(v->ch, "ends");
	lay_paths(v);

	const struct path *winner = confirm(v);

	if (winner)
		move_home(v, winner->client);
	else
		TRY(do_without(v));
	v->peer->paths = account_of(v, winner);
	return channel_send(v->ch, "path",
			    json_pack("{s:i,s:O}", "end",
				      winner ? (int)(winner->server - v->theirs.items) : -1,
				      "account", v->peer->paths));
}

static int lead(struct survey *v)
{
	json_t *reply;

	TRY(channel_exchange(v->ch, "ends", ends_json(&v->ours), &reply));

	int status = decide(v, reply);

	json_decref(reply);
	return status;
}

static json_t *answer_for(const struct survey *v, const struct door *door)
{
	json_t *answer = ends_json(&v->ours), *returns = json_array();

	for (size_t i = 0; i < v->theirs.count; i++) {
		const struct end *end = end_toward(&v->ours, &v->theirs.items[i].interface.address);

		json_array_append_new(returns, json_integer(end ? end - v->ours.items : -1));
	}
	json_object_update_new(answer, json_pack("{s:o,s:i,s:I}", "returns", returns, "port",
						 door->port, "token", (json_int_t)door->token));
	return answer;
}

static int take_decision(struct survey *v, json_t *decision)
{
	json_t *account;
	int index;

	if (json_unpack(decision, "{s:i,s:o}", "end", &index, "account", &account) ||
	    !json_is_array(account) || index >= (int)v->ours.count ||
	    (index < 0 ? v->ours.is_filtered : v->ours.items[index].is_excluded))
		return channel_malformed(v->ch, "path");
	if (index >= 0)
		move_home(v, &v->ours.items[index]);
	v->peer->paths = json_incref(account);
	return 0;
}

static int follow(struct survey *v)
{
	struct door door = { 0 };
	json_t *message;

	TRY(channel_receive(v->ch, "ends", &message));

	bool valid = ends_read(&v->theirs, message);

	json_decref(message);
	if (!valid)
		return channel_malformed(v->ch, "ends");
	/* A server that -s confines opens no port elsewhere. */
	if (!v->peer->same_network && !(v->ours.is_named && v->theirs.is_named))
		TRY(door_open(&door, v->ours.is_named ? &v->peer->home.address : NULL, v->ch->err));

	int status = channel_send(v->ch, "ends", answer_for(v, &door));

	if (!status && door.port)
		status = door_attend(&door, v->ch);
	listener_close(&door.listener);
	TRY(status);
	TRY(channel_receive(v->ch, "path", &message));
	status = take_decision(v, message);
	json_decref(message);
	return status;
}

int path_choose(struct channel *ch, const struct config *cfg, struct peer *peer)
{
	struct survey v = { .ch = ch, .peer = peer };

	if (peer->paths)
		return 0;
	TRY(ends_gather(&v.ours, cfg, &peer->home, ch->err));
	return peer->is_client ? lead(&v) : follow(&v);
}
