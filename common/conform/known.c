#include "conform/known.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/lines.h"
#include "base/text.h"
#include "fabric/api.h"

/* Built in, so that a program copied to another host gives the same verdicts. */
__asm__(".pushsection .rodata\n"
	"built_in_failures:\n"
	".incbin \"functional/known-failures.jsonl\"\n"
	".byte 0\n"
	".popsection");
extern const char built_in_failures[] __attribute__((visibility("hidden")));

static const char *read_version(const char *text, uint32_t *version)
{
	char *end;
	unsigned long major = strtoul(text, &end, 10);

	if (end == text || *end != '.')
		return NULL;
	text = end + 1;
	*version = FI_VERSION(major, strtoul(text, &end, 10));
	return end == text ? NULL : end + strspn(end, " ");
}

static bool read_versions(const char *text, struct known_failure *item)
{
	text = read_version(text, &item->first_version);
	item->last_version = item->first_version;
	if (text && *text == '-')
		text = read_version(text + 1, &item->last_version);
	return text && !*text && item->first_version <= item->last_version;
}

static bool names_failures(const char *results)
{
	char copy[64], *rest = copy;

	snprintf(copy, sizeof(copy), "%s", results);
	while (rest)
		if (!text_among(strsep(&rest, "|"), "fail|timeout|crash"))
			return false;
	return true;
}

/* Returns what is wrong with the line, or NULL. */
static const char *read_line(struct known_list *list, const char *line, json_error_t *problem)
{
	json_t *json = json_loads(line, JSON_REJECT_DUPLICATES, problem);
	struct known_failure item = { .endpoint = "rdm|msg|dgram" };
	const char *versions;

	if (!json)
		return problem->text;
	json_array_append_new(list->lines, json);
	if (json_unpack_ex(json, problem, JSON_STRICT, "{s:s,s:s,s:s,s:s,s?s,s:s,s:s,s?b,s:s}",
			   "provider", &item.provider, "libfabric", &versions, "program",
			   &item.program, "case", &item.test_case, "endpoint", &item.endpoint,
			   "result", &item.result, "shows", &item.shows, "intermittent",
			   &item.is_intermittent, "reason", &item.reason))
		return problem->text;
	if (!read_versions(versions, &item))
		return "libfabric is a version such as 2.6, or a range such as 1.17-2.6";
	if (!names_failures(item.result))
		return "result is fail, timeout or crash";
	list->items = must(reallocarray(list->items, list->count + 1, sizeof(item)));
	list->items[list->count++] = item;
	return NULL;
}

int known_load(struct known_list *list, const struct config *cfg, struct error *err)
{
	struct lines lines;
	json_error_t problem;
	const char *line, *wrong;

	list->lines = json_array();
	if (cfg->known_failures[0])
		lines_open(&lines, "--known-failures", cfg->known_failures, err);
	else
		lines_of_text(&lines, "the known failures", built_in_failures);
	while (!err->status && (line = lines_next(&lines)))
		if ((wrong = read_line(list, line, &problem)))
			lines_fail(&lines, wrong, err);
	lines_close(&lines);
	return err->status;
}

void known_free(struct known_list *list)
{
	json_decref(list->lines);
	free(list->items);
}

static bool covers(const struct known_failure *item, const struct config *cfg,
		   const char *test_case, const struct verdict *verdict)
{
	return text_matches(cfg->program->name, item->program, '|') &&
	       text_matches(test_case, item->test_case, '|') &&
	       text_matches(verdict->provider, item->provider, '|') &&
	       text_matches(config_word(cfg, &cfg->endpoint), item->endpoint, '|') &&
	       verdict->version >= item->first_version && verdict->version <= item->last_version;
}

const struct known_failure *known_find(const struct known_list *list, const struct config *cfg,
				       const char *test_case, const struct verdict *verdict)
{
	for (size_t i = 0; i < list->count; i++) {
		const struct known_failure *item = &list->items[i];

		if (!covers(item, cfg, test_case, verdict))
			continue;
		/* Another failure of the same case is not this bug. */
		if (verdict->outcome == OUTCOME_PASS
			    ? !item->is_intermittent
			    : text_among(outcome_name(verdict->outcome), item->result) &&
				      strstr(verdict->why.text, item->shows))
			return item;
	}
	return NULL;
}
