/* Why the provider and the interface were chosen. The accounts may be the peer's words. */
#include <stdio.h>

#include "base/text.h"
#include "session/choice.h"

static const char *text_at(json_t *record, const char *key)
{
	const char *text = json_string_value(json_object_get(record, key));

	return text ? text : "-";
}

static const char *fate_of(json_t *candidate, const struct config *cfg)
{
	if (json_is_true(json_object_get(candidate, "unreachable")))
		return "failed";
	if (!cfg->explain)
		return NULL;
	return json_is_true(json_object_get(candidate, "chosen")) ? "won" : "lost";
}

void explain_providers(const struct peer *peer, const struct config *cfg)
{
	json_t *candidate;
	size_t i;

	json_array_foreach (peer->providers, i, candidate) {
		json_t *rank = json_object_get(candidate, "rank");
		const char *fate = fate_of(candidate, cfg);
		char note[32] = "";

		if (json_is_integer(rank))
			snprintf(note, sizeof(note), " (rank %lld)", json_integer_value(rank));
		if (fate)
			say("provider %s%s %s: %s", text_at(candidate, "name"), note, fate,
			    text_at(candidate, "why"));
	}
}

void explain_paths(const struct peer *peer, const struct config *cfg)
{
	bool any_chosen = false;
	json_t *candidate;
	size_t i;

	json_array_foreach (peer->paths, i, candidate) {
		json_t *client = json_object_get(candidate, "client");
		json_t *server = json_object_get(candidate, "server");
		json_t *speed = json_object_get(candidate, "mbit_per_s");
		const char *fate = fate_of(candidate, cfg);
		char note[32] = "";

		any_chosen |= json_is_true(json_object_get(candidate, "chosen"));
		if (json_is_integer(speed))
			snprintf(note, sizeof(note), ", %g Gb/s", json_number_value(speed) / 1000);
		if (fate)
			say("path from %s to the server's %s at %s (rank %zu: %s%s) %s: %s",
			    text_at(client, "interface"), text_at(server, "interface"),
			    text_at(server, "address"), json_array_size(peer->paths) - i,
			    text_at(candidate, "medium"), note, fate, text_at(candidate, "why"));
	}
	if (peer->paths && !any_chosen)
		say("no path was chosen; the provider takes the control connection's address if it "
		    "can");
}
