#include "conform/verdict.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "base/text.h"

void slate_remove_files(const struct slate *slate)
{
	for (size_t i = 0; i < slate->file_count && i < FILES_MAX; i++)
		shm_unlink(slate->files[i]);
}

const char *outcome_name(enum outcome outcome)
{
	static const char *const names[] = {
		"stopped", "pass", "skip", "timeout", "fail", "crash"
	};

	return names[outcome];
}

json_t *verdict_json(const struct verdict *verdict)
{
	return json_pack("{s:i,s:i,s:o,s:o,s:o,s:i,s:b}", "outcome", verdict->outcome, "status",
			 verdict->why.status, "reason", text_json(verdict->why.text), "step",
			 text_json(verdict->step), "provider", text_json(verdict->provider),
			 "version", (int)verdict->version, "goes_on", verdict->goes_on);
}

static void copy_defused(char *to, size_t size, const char *from)
{
	snprintf(to, size, "%s", from);
	text_defuse(to);
}

bool verdict_read(struct verdict *verdict, json_t *json)
{
	const char *reason, *step, *provider;
	int outcome, status, version, goes_on = false;

	if (json_unpack(json, "{s:i,s:i,s:s,s:s,s:s,s:i,s?b}", "outcome", &outcome, "status",
			&status, "reason", &reason, "step", &step, "provider", &provider, "version",
			&version, "goes_on", &goes_on) ||
	    outcome < 0 || outcome >= OUTCOME_COUNT || status < 0 || status > 125 ||
	    (outcome >= OUTCOME_SKIP) != (status != 0) ||
	    (goes_on && outcome != OUTCOME_PASS && outcome != OUTCOME_SKIP))
		return false;
	*verdict = (struct verdict){
		(enum outcome)outcome, { status }, .version = (uint32_t)version, .goes_on = goes_on
	};
	copy_defused(verdict->why.text, sizeof(verdict->why.text), reason);
	copy_defused(verdict->step, sizeof(verdict->step), step);
	copy_defused(verdict->provider, sizeof(verdict->provider), provider);
	return true;
}

/* Either side may be the one that holds the other up, so a timeout names the steps of both. */
static const char *account_of(const struct verdict *side, enum outcome outcome)
{
	if (outcome == OUTCOME_TIMEOUT)
		return side->step;
	return side->outcome == outcome ? side->why.text : NULL;
}

struct verdict verdict_of_pair(const struct verdict *server, const struct verdict *client)
{
	struct verdict pair = server->outcome > client->outcome ? *server : *client;
	const char *servers = account_of(server, pair.outcome);
	const char *clients = account_of(client, pair.outcome);
	char *text = pair.why.text;
	size_t size = sizeof(pair.why.text);

	pair.goes_on = server->goes_on && client->goes_on;
	if (!pair.provider[0])
		memcpy(pair.provider, server->provider[0] ? server->provider : client->provider,
		       sizeof(pair.provider));
	if (pair.outcome <= OUTCOME_SKIP)
		return pair;
	if (pair.outcome != OUTCOME_TIMEOUT)
		text[0] = '\0';
	if (servers) {
		text_join(text, size, "; ", "on the server: ");
		text_join(text, size, "", servers);
	}
	if (clients) {
		text_join(text, size, "; ", "on the client: ");
		text_join(text, size, "", clients);
	}
	return pair;
}
