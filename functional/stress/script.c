#include "script.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "base/units.h"

#define SPACE " \t\r\n"

static const struct word {
	const char *name;
	enum action action;
	enum service service;
} words[] = {
	{ "noop", ACTION_NOOP },
	{ "hello", ACTION_HELLO },
	{ "goodbye", ACTION_GOODBYE },
	{ "msg_req", ACTION_REQUEST, SERVICE_MSG },
	{ "msg_inject_req", ACTION_REQUEST, SERVICE_INJECT },
	{ "msg_resp", ACTION_RESPONSE, SERVICE_MSG },
	{ "tag_req", ACTION_REQUEST, SERVICE_TAG },
	{ "tag_resp", ACTION_RESPONSE, SERVICE_TAG },
	{ "send_req", ACTION_REQUEST, SERVICE_SEND },
	{ "send_resp", ACTION_RESPONSE, SERVICE_SEND },
	{ "read_req", ACTION_REQUEST, SERVICE_READ },
	{ "read_resp", ACTION_RESPONSE, SERVICE_READ },
	{ "write_req", ACTION_REQUEST, SERVICE_WRITE },
	{ "write_resp", ACTION_RESPONSE, SERVICE_WRITE },
	{ "sleep", ACTION_SLEEP },
	{ "close", ACTION_CLOSE },
	{ "exit", ACTION_EXIT },
};

const char *entry_name(const struct entry *entry)
{
	enum action action = entry->action == ACTION_HOLD ? ACTION_REQUEST : entry->action;

	for (const struct word *word = words; word < words + LENGTH(words); word++)
		if (word->action == action && word->service == entry->service)
			return word->name;
	return "the end";
}

void script_add(struct script *script, struct entry entry)
{
	entry.count = max_u64(entry.count, 1);
	script->entries = must(reallocarray(script->entries, script->count + 1, sizeof(entry)));
	script->entries[script->count++] = entry;
}

void script_free(struct script *script)
{
	free(script->entries);
	*script = (struct script){ 0 };
}

/* A key or a word, without its capitals and spaces. */
struct folded {
	char text[40];
};

static struct folded folded(const char *text)
{
	struct folded copy;

	snprintf(copy.text, sizeof(copy.text), "%s", text + strspn(text, SPACE));
	text_defuse(text_fold(copy.text));
	return copy;
}

static int read_op(json_t *value, struct entry *entry, struct error *err)
{
	char names[256] = "";

	if (!json_is_string(value))
		return fail(err, STATUS_FAILED, "key 'op': %s",
			    value ? "expected a word in quotes" : "it is missing");

	struct folded name = folded(json_string_value(value));

	for (const struct word *word = words; word < words + LENGTH(words); word++) {
		if (!strcmp(word->name, name.text)) {
			*entry = (struct entry){ word->action, word->service, .count = 1 };
			return 0;
		}
		text_join(names, sizeof(names), ", ", word->name);
	}
	return fail(err, STATUS_FAILED, "key 'op': no such operation as '%s'; there are %s",
		    name.text, names);
}

static int read_number(const char *key, json_t *value, struct entry *entry, struct error *err)
{
	bool is_request = entry->action == ACTION_REQUEST;
	const struct {
		const char *key;
		uint64_t *field, min, max;
		bool applies;
		const char *(*parse)(const char *text, uint64_t *number);
	} rows[] = {
		{ "size", &entry->size, 0, SCRIPT_BYTES_MAX, is_request, parse_size },
		{ "offset", &entry->offset, 0, SCRIPT_BYTES_MAX, is_request, parse_size },
		{ "ms", &entry->ms, 0, SCRIPT_SLEEP_MAX_MS, entry->action == ACTION_SLEEP,
		  parse_count },
		{ "count", &entry->count, 1, SCRIPT_COUNT_MAX, true, parse_count },
	}, *row = rows;
	uint64_t number = UINT64_MAX;

	while (strcmp(row->key, key) != 0)
		if (++row == rows + LENGTH(rows))
			return fail(err, STATUS_FAILED,
				    "key '%s': no such key; there are op, size, offset, ms, count",
				    key);
	if (!row->applies)
		return fail(err, STATUS_FAILED, "key '%s': %s does not take it", key,
			    entry_name(entry));
	if (json_is_integer(value))
		number = (uint64_t)json_integer_value(value);
	else if (json_string_length(value) >= sizeof(struct folded) ||
		 (json_is_string(value) &&
		  row->parse(folded(json_string_value(value)).text, &number)))
		number = UINT64_MAX;
	if (number < row->min || number > row->max)
		return fail(err, STATUS_FAILED,
			    "key '%s': expected a whole number from %" PRIu64 " to %" PRIu64, key,
			    row->min, row->max);
	*row->field = number;
	return 0;
}

/* `keys` is left with the object's members under their folded keys. */
static int read_entry(json_t *object, json_t *keys, struct entry *entry, struct error *err)
{
	const char *key;
	json_t *value;

	if (!json_is_object(object))
		return fail(err, STATUS_FAILED, "key 'op': expected it in an object, within { }");
	json_object_clear(keys);
	json_object_foreach (object, key, value) {
		struct folded name = folded(key);

		if (json_object_get(keys, name.text))
			return fail(err, STATUS_FAILED, "key '%s': it is there twice", name.text);
		json_object_set_nocheck(keys, name.text, value);
	}
	TRY(read_op(json_object_get(keys, "op"), entry, err));
	json_object_foreach (keys, key, value)
		if (strcmp(key, "op") != 0)
			TRY(read_number(key, value, entry, err));
	return 0;
}

/* Where a client stands after the entries so far. */
struct course {
	struct entry pending[SCRIPT_PENDING_MAX];
	size_t count;
	uint64_t bytes;
	bool has_left, is_over;
};

static int follow_request(struct course *course, const struct entry *entry, struct error *err)
{
	if (course->has_left)
		return fail(err, STATUS_FAILED, "key 'op': %s after goodbye needs a hello first",
			    entry_name(entry));
	if (course->count == SCRIPT_PENDING_MAX)
		return fail(err, STATUS_FAILED,
			    "key '%s': over %d requests would be waiting for their responses",
			    entry->count > 1 ? "count" : "op", SCRIPT_PENDING_MAX);
	course->pending[course->count++] = *entry;
	course->bytes += entry->size + entry->offset;
	if (course->bytes > SCRIPT_BYTES_MAX)
		return fail(err, STATUS_FAILED,
			    "key 'size': the waiting requests, with their offsets, would hold over "
			    "%" PRIu64 " MiB",
			    SCRIPT_BYTES_MAX / MIB);
	return 0;
}

static int follow_response(struct course *course, const struct entry *entry, struct error *err)
{
	for (struct entry *at = course->pending, *end = at + course->count; at < end; at++) {
		if (service_family(at->service) == entry->service) {
			course->bytes -= at->size + at->offset;
			course->count--;
			memmove(at, at + 1, (size_t)(end - at - 1) * sizeof(*at));
			return 0;
		}
	}
	return fail(err, STATUS_FAILED, "key '%s': no request is waiting for this %s",
		    entry->count > 1 ? "count" : "op", entry_name(entry));
}

static int follow(struct course *course, const struct entry *entry, struct error *err)
{
	if (course->is_over)
		return 0;
	for (uint64_t i = 0; i < entry->count && entry->action == ACTION_REQUEST; i++)
		TRY(follow_request(course, entry, err));
	for (uint64_t i = 0; i < entry->count && entry->action == ACTION_RESPONSE; i++)
		TRY(follow_response(course, entry, err));
	if (entry->action == ACTION_GOODBYE)
		*course = (struct course){ .has_left = true };
	course->has_left &= entry->action != ACTION_HELLO;
	course->is_over = entry_is_last(entry);
	return 0;
}

static int read_entries(struct script *script, json_t *list, struct error *err)
{
	struct course course = { 0 };
	struct error why = { 0 };
	size_t count = json_array_size(list), i = 0;

	if (!count || count > SCRIPT_ENTRIES_MAX)
		return fail(err, STATUS_FAILED, "expected a list of 1 to %d entries, within [ ]",
			    SCRIPT_ENTRIES_MAX);

	json_t *keys = json_object();

	for (struct entry entry; i < count; i++) {
		if (read_entry(json_array_get(list, i), keys, &entry, &why) ||
		    follow(&course, &entry, &why))
			break;
		script_add(script, entry);
		script->peak_bytes = max_u64(script->peak_bytes, course.bytes);
	}
	json_decref(keys);
	return why.status ? fail(err, why.status, "entry %zu, %s", i + 1, why.text) : 0;
}

/* fabtests' files start with a comment in quotes, over many lines, which is not JSON. */
static const char *after_comment(const char *text)
{
	const char *at = text + strspn(text, SPACE);

	if (*at != '"')
		return text;
	for (at++; *at && *at != '"'; at++)
		at += at[0] == '\\' && at[1];
	return *at ? at + 1 : NULL;
}

int script_read(struct script *script, const char *text, struct error *err)
{
	const char *body = after_comment(text);
	json_error_t problem;
	int lines = 0;

	*script = (struct script){ 0 };
	if (!body)
		return fail(err, STATUS_FAILED, "the comment at the top has no closing quote");

	json_t *list = json_loads(body, JSON_REJECT_DUPLICATES, &problem);

	if (!list) {
		for (const char *at = text; at < body; at++)
			lines += *at == '\n';
		text_defuse(problem.text);
		return fail(err, STATUS_FAILED, "line %d: %s", lines + problem.line, problem.text);
	}

	int status = read_entries(script, list, err);

	json_decref(list);
	return status;
}
