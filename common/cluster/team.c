#include "cluster/team.h"

#include <errno.h>
#include <stdlib.h>

#include "base/arith.h"

/* How many times a failed rank waits a moment for rank 0's word on it. */
#define VERDICT_MOMENTS 10

static int send_value(struct team *team, const char *type, json_t *value)
{
	return channels_send(team->channels, team->channel_count, type,
			     json_pack("{s:o}", "value", value));
}

static int receive_value(struct channel *ch, const char *type, json_t **value)
{
	json_t *body;

	TRY(channel_receive(ch, type, &body));
	*value = json_incref(json_object_get(body, "value"));
	json_decref(body);
	return *value ? 0 : channel_malformed(ch, type);
}

int team_gather(struct team *team, const char *type, json_t *ours, json_t **all)
{
	*all = NULL;
	if (!team_leads(team))
		return send_value(team, type, ours);

	json_t *list = json_pack("[o]", ours), *value;

	for (size_t i = 0; i < team->channel_count; i++) {
		if (receive_value(&team->channels[i], type, &value)) {
			json_decref(list);
			return error_status(team->err);
		}
		json_array_append_new(list, value);
	}
	*all = list;
	return 0;
}

int team_broadcast(struct team *team, const char *type, json_t **value)
{
	if (!team_leads(team))
		return receive_value(team->channels, type, value);
	return send_value(team, type, json_incref(*value));
}

/* As many items from `first` on as fit one message. */
static json_t *piece_of(json_t *list, size_t first)
{
	json_t *piece = json_array();

	for (size_t bytes = 0; first < json_array_size(list) && bytes < MESSAGE_MAX / 2; first++) {
		json_t *item = json_array_get(list, first);

		bytes += json_dumpb(item, NULL, 0, JSON_COMPACT | JSON_ENCODE_ANY) + 1;
		json_array_append(piece, item);
	}
	return piece;
}

static int share_piece(struct team *team, const char *type, json_t *gathered, json_t *all)
{
	json_t *piece = gathered ? piece_of(gathered, json_array_size(all)) : NULL;
	int status = team_broadcast(team, type, &piece);

	if (!status && (!json_array_size(piece) || json_array_extend(all, piece)))
		status = channel_malformed(team->channels, type);
	json_decref(piece);
	TRY(status);
	/* A channel holds few unread messages. */
	return json_array_size(all) < team->size ? team_barrier(team, type) : 0;
}

int team_share(struct team *team, const char *type, json_t *ours, json_t **all)
{
	json_t *gathered;
	int status = team_gather(team, type, ours, &gathered);

	*all = json_array();
	while (!status && json_array_size(*all) < team->size)
		status = share_piece(team, type, gathered, *all);
	json_decref(gathered);
	return status;
}

static json_t *ranges_of(json_t *all, size_t count)
{
	json_t *ranges = json_array(), *numbers;
	size_t rank;

	for (size_t i = 0; i < count; i++) {
		struct range range = { INT64_MAX, 0 };

		json_array_foreach (all, rank, numbers) {
			uint64_t number = (uint64_t)json_integer_value(json_array_get(numbers, i));

			range = (struct range){ min_u64(range.least, number),
						max_u64(range.most, number) };
		}
		json_array_append_new(ranges, json_pack("[I,I]", (json_int_t)range.least,
							(json_int_t)range.most));
	}
	return ranges;
}

int team_ranges(struct team *team, const char *type, const uint64_t *ours, struct range *ranges,
		size_t count)
{
	json_t *list = json_array(), *all;

	for (size_t i = 0; i < count; i++)
		json_array_append_new(list, json_integer((json_int_t)min_u64(ours[i], INT64_MAX)));
	TRY(team_gather(team, type, list, &all));
	list = all ? ranges_of(all, count) : NULL;
	json_decref(all);

	int status = team_broadcast(team, type, &list);

	for (size_t i = 0; i < count; i++) {
		json_int_t least = 0, most = 0;

		if (!status && json_unpack(json_array_get(list, i), "[I,I]", &least, &most))
			status = channel_malformed(team->channels, type);
		ranges[i] = (struct range){ (uint64_t)least, (uint64_t)most };
	}
	json_decref(list);
	return status;
}

int team_barrier(struct team *team, const char *type)
{
	return team_ranges(team, type, NULL, NULL, 0);
}

void team_idle(struct team *team, int (*idle)(void *context), void *context, bool sleeps)
{
	for (struct channel *ch = team->channels; ch < team->channels + team->channel_count; ch++) {
		ch->idle = idle;
		ch->idle_context = context;
		ch->spin_ns = sleeps ? 0 : ch->spin_ns;
	}
}

void team_allow_for(struct team *team, uint64_t bytes)
{
	if (team_leads(team))
		channel_allow_for(team->channels, bytes);
}

/* Whatever went wrong here may be only the echo of a rank's death. */
static void give_verdict(struct team *team)
{
	for (size_t i = 0; i < team->channel_count; i++)
		channel_has_mail(&team->channels[i]);

	const struct channel *first = channels_stop_together(team->channels, team->channel_count);

	if (first && !first->verdict_is_whole && first->verdict.status == ECONNRESET)
		*team->err = first->verdict;
	for (size_t i = 0; i < team->channel_count; i++)
		channel_abort(&team->channels[i], team->err);
}

static void take_verdict(struct team *team)
{
	struct channel *ch = team->channels;

	if (!ch->stopped)
		channel_abort(ch, team->err);
	for (int moment = 0; moment < VERDICT_MOMENTS && !channel_stops_soon(ch); moment++)
		continue;
	if (ch->stopped && ch->verdict_is_whole)
		*team->err = ch->verdict;
}

void team_part(struct team *team)
{
	if (team->err->status && team->channel_count)
		(team_leads(team) ? give_verdict : take_verdict)(team);
	for (size_t i = 0; i < team->channel_count; i++)
		channel_hang_up(&team->channels[i]);
}

void team_close(struct team *team)
{
	watch_end(&team->watch);
	for (size_t i = 0; i < team->channel_count; i++)
		channel_close(&team->channels[i]);
	free(team->channels);
}
