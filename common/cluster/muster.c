#include "cluster/muster.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "config/share.h"
#include "session/host.h"
#include "session/placement.h"

struct member {
	json_t *hello;
	unsigned rank;
	size_t arrival;
	struct address_text address;
};

struct roll {
	struct team *team;
	struct start *start;
	struct config *cfg;
	struct member *members; /* one for each channel */
	struct vigil *vigils;
	uint64_t next_tick_ns;
};

static json_t *hello_of(const struct start *start, const struct config *cfg)
{
	return json_pack("{s:s,s:I,s:o,s:o,s:o,s:o}", "program", cfg->program->name, "rank",
			 (json_int_t)start->rank, "options", config_offer(cfg), "identity",
			 host_identity(), "network", host_network(), "cores", placement_cores());
}

/* The watch thread would not see sockets that are opened after its start. */
static int keep_vigil(void *context)
{
	struct roll *roll = context;
	struct team *team = roll->team;

	if (now_ns() < roll->next_tick_ns)
		return 0;
	roll->next_tick_ns = now_ns() + TICK_MS * NS_PER_MS;
	if (!team->channel_count)
		return 0;
	channel_note_progress(team->channels);
	vigil_keep_all(roll->vigils, team->channels, team->channel_count);
	return team->channels->stopped
		       ? channel_verdict(team->channels, "the other ranks", team->err)
		       : 0;
}

static bool has_come(const struct roll *roll, unsigned rank)
{
	for (size_t i = 0; i < roll->team->channel_count; i++)
		if (roll->members[i].rank == rank)
			return true;
	return false;
}

static int admit(struct roll *roll, int fd)
{
	struct team *team = roll->team;
	size_t arrival = team->channel_count++;
	struct channel *ch = &team->channels[arrival];
	struct member *member = &roll->members[arrival];
	struct address address = address_of_peer(fd);
	const char *program, *name = roll->cfg->program->name;
	json_t *options;
	json_int_t rank;

	*member = (struct member){ .arrival = arrival, .address = address_text(&address) };
	channel_open(ch, fd, "", roll->cfg->timeout_ns, team->err);
	snprintf(ch->peer, sizeof(ch->peer), "the process at %.46s", member->address.text);
	ch->idle = keep_vigil;
	ch->idle_context = roll;
	TRY(channel_receive(ch, "hello", &member->hello));
	if (json_unpack(member->hello, "{s:s}", "program", &program))
		return channel_malformed(ch, "hello");
	if (strcmp(program, name) != 0)
		return fail(team->err, STATUS_FAILED,
			    "the peers disagree: rank 0 runs %s and %s %.60s", name, ch->peer,
			    program);
	if (json_unpack(member->hello, "{s:I,s:o}", "rank", &rank, "options", &options) ||
	    (roll->start->is_numbered &&
	     (rank < 1 || rank >= team->size || has_come(roll, (unsigned)rank))))
		return channel_malformed(ch, "hello");
	if (roll->start->is_numbered) {
		member->rank = (unsigned)rank;
		snprintf(ch->peer, sizeof(ch->peer), "rank %u", member->rank);
	}
	return config_accept_between(roll->cfg, options,
				     (const char *[]){ "an earlier rank", ch->peer }, 0, team->err);
}

static int name_the_missing(const struct roll *roll)
{
	const struct team *team = roll->team;
	char missing[32] = "";

	for (unsigned rank = team->size - 1; roll->start->is_numbered && rank; rank--)
		if (!has_come(roll, rank))
			snprintf(missing, sizeof(missing), "; rank %u is missing", rank);
	return fail(team->err, STATUS_TIMEOUT,
		    "only %zu of %u ranks came to %s port %u, and no other for %g s%s",
		    team->channel_count + 1, team->size,
		    address_text(&roll->start->call.to.items[0]).text, roll->start->call.port,
		    seconds_of(roll->cfg->timeout_ns), missing);
}

static int admit_all(struct roll *roll)
{
	struct team *team = roll->team;

	for (uint64_t last = now_ns(); team->channel_count + 1 < team->size;) {
		int fd;

		TRY(keep_vigil(roll));
		TRY(listener_accept_until(&roll->start->listener, roll->next_tick_ns, &fd,
					  team->err));
		if (fd >= 0) {
			TRY(admit(roll, fd));
			last = now_ns();
		} else if (now_ns() - last > roll->cfg->timeout_ns) {
			return name_the_missing(roll);
		}
	}
	return 0;
}

/* By address where nothing else says, so that a host has the same rank in every run. */
static int by_rank(const void *a, const void *b)
{
	const struct member *one = a, *other = b;
	int order = (int)one->rank - (int)other->rank;

	order = order ? order : strverscmp(one->address.text, other->address.text);
	return order ? order : (int)one->arrival - (int)other->arrival;
}

static void number(struct roll *roll)
{
	struct team *team = roll->team;
	struct channel *sorted = must(calloc(team->size, sizeof(*sorted)));

	qsort(roll->members, team->channel_count, sizeof(*roll->members), by_rank);
	for (size_t i = 0; i < team->channel_count; i++) {
		sorted[i] = team->channels[roll->members[i].arrival];
		snprintf(sorted[i].peer, sizeof(sorted[i].peer), "rank %zu", i + 1);
	}
	free(team->channels);
	team->channels = sorted;
}

/* The first rank that showed this, which may be `rank` itself. Gives up `key`. */
static unsigned first_with(json_t *seen, json_t *key, unsigned rank)
{
	const char *text = json_string_value(key);

	if (text && !json_object_get(seen, text))
		json_object_set_new(seen, text, json_integer(rank));
	rank = text ? (unsigned)json_integer_value(json_object_get(seen, text)) : rank;
	json_decref(key);
	return rank;
}

static struct seat *seats_for(json_t *hellos, unsigned size)
{
	struct seat *seats = must(calloc(size, sizeof(*seats)));
	cpu_set_t *cores = must(calloc(size, sizeof(*cores))), own;
	json_t *seen = json_object();

	for (unsigned rank = 0; rank < size; rank++) {
		json_t *hello = json_array_get(hellos, rank),
		       *identity = json_object_get(hello, "identity");
		unsigned host = first_with(seen, json_incref(identity), rank);
		json_t *network = json_sprintf(
			"%u %lld", host, json_integer_value(json_object_get(hello, "network")));

		seats[rank].host = host;
		seats[rank].index = seats[host].neighbours++;
		seats[rank].is_scout = first_with(seen, network, rank) == rank || rank == 1;
		placement_read_cores(json_object_get(hello, "cores"), &own);
		CPU_OR(&cores[host], &cores[host], &own);
	}
	for (struct seat *seat = seats; seat < seats + size; seat++) {
		seat->neighbours = seats[seat->host].neighbours;
		seat->is_crowded = seat->neighbours > (unsigned)CPU_COUNT(&cores[seat->host]);
	}
	json_decref(seen);
	free(cores);
	return seats;
}

static int welcome(struct roll *roll, struct muster *muster)
{
	struct team *team = roll->team;
	json_t *hellos = json_pack("[o]", hello_of(roll->start, roll->cfg));

	for (size_t i = 0; i < team->channel_count; i++)
		json_array_append(hellos, roll->members[i].hello);
	muster->seats = seats_for(hellos, team->size);
	for (unsigned rank = 1; rank < team->size; rank++) {
		struct seat seat = muster->seats[rank];

		channel_send(&team->channels[rank - 1], "hello",
			     json_pack("{s:i,s:o,s:[i,i,i,b,b]}", "rank", rank, "options",
				       config_offer(roll->cfg), "seat", seat.host, seat.index,
				       seat.neighbours, seat.is_crowded, seat.is_scout));
	}
	muster->own = muster->seats[0];
	json_decref(hellos);
	return team->err->status;
}

static int lead(struct muster *muster, struct team *team, struct start *start, struct config *cfg)
{
	struct roll roll = { team, start, cfg, must(calloc(team->size, sizeof(*roll.members))),
			     must(calloc(team->size, sizeof(*roll.vigils))) };
	int status = admit_all(&roll);

	listener_close(&start->listener);
	team_idle(team, NULL, NULL, false);
	if (!status) {
		number(&roll);
		status = watch_start_all(&team->watch, team->channels, team->channel_count);
	}
	if (!status)
		status = welcome(&roll, muster);
	for (size_t i = 0; i < team->channel_count; i++)
		json_decref(roll.members[i].hello);
	free(roll.members);
	free(roll.vigils);
	return status;
}

static int take_seat(struct seat *seat, struct team *team, struct config *cfg, json_t *message)
{
	int rank, host, index, neighbours, is_crowded, is_scout;
	json_t *options;

	if (json_unpack(message, "{s:i,s:o,s:[i,i,i,b,b]}", "rank", &rank, "options", &options,
			"seat", &host, &index, &neighbours, &is_crowded, &is_scout) ||
	    rank < 1 || rank >= (int)team->size || index < 0 || index >= neighbours)
		return channel_malformed(team->channels, "hello");
	team->rank = (unsigned)rank;
	*seat = (struct seat){ (unsigned)host, (unsigned)index, (unsigned)neighbours, is_crowded,
			       is_scout };
	return config_accept_between(cfg, options, (const char *[]){ "rank 0", "this rank" }, 1,
				     team->err);
}

static int follow(struct muster *muster, struct team *team, struct start *start, struct config *cfg)
{
	struct channel *ch = team->channels;
	json_t *message;
	int fd;

	TRY(call_server(&start->call, &fd, team->err));
	channel_open(ch, fd, "", cfg->timeout_ns, team->err);
	snprintf(ch->peer, sizeof(ch->peer), "rank 0");
	team->channel_count = 1;
	/* Only rank 0 sees whether anything moves anywhere. */
	channel_allow_for(ch, UINT64_MAX);
	TRY(watch_start(&team->watch, ch));
	TRY(channel_exchange(ch, "hello", hello_of(start, cfg), &message));

	int status = take_seat(&muster->own, team, cfg, message);

	json_decref(message);
	return status;
}

int muster_team(struct muster *muster, struct team *team, struct start *start, struct config *cfg)
{
	team->rank = start->rank;
	team->size = start->size;
	team->channels = must(calloc(team_leads(team) ? team->size : 1, sizeof(*team->channels)));
	return (team_leads(team) ? lead : follow)(muster, team, start, cfg);
}
