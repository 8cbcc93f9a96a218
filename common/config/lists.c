#include "config/lists.h"

#include <string.h>

#include "base/arith.h"
#include "base/text.h"
#include "base/units.h"

#define TOO_MANY "more than 4096 sizes"
_Static_assert(SIZES_MAX == 4096, "TOO_MANY names the limit");

/* Powers of two up to 8 MiB and the sizes half-way between them, as in fabtests. */
static void list_all(struct size_list *list)
{
	list->is_preset = true;
	for (uint64_t size = 1; size <= 8 * MIB; size *= 2) {
		list->bytes[list->count++] = size;
		if (size > 1 && size < 8 * MIB)
			list->bytes[list->count++] = size + size / 2;
	}
}

static const char *list_items(char *text, struct size_list *list)
{
	while (text) {
		const char *item = text_trim(strsep(&text, ","));

		if (list->count == SIZES_MAX)
			return TOO_MANY;

		const char *problem = parse_size(item, &list->bytes[list->count++]);

		if (problem)
			return problem;
	}
	return NULL;
}

static const char *list_range(char *text, struct size_list *list)
{
	const char *problem = list_items(text, list);
	uint64_t start = list->bytes[0], step = list->bytes[1], end = list->bytes[2];

	if (problem)
		return problem;
	if (list->count != 3)
		return "a range is r:START,STEP,END";
	if (!step)
		return "the step must be at least 1";
	if (end < start)
		return "the range ends before it starts";
	if ((end - start) / step >= SIZES_MAX)
		return TOO_MANY;
	memset(list, 0, sizeof(*list));
	for (uint64_t size = start; size <= end; size += step)
		list->bytes[list->count++] = size;
	return NULL;
}

const char *parse_size_list(char *text, struct size_list *list)
{
	memset(list, 0, sizeof(*list));
	if (!strcasecmp(text, "all")) {
		list_all(list);
		return NULL;
	}
	if (!strncasecmp(text, "r:", 2))
		return list_range(text + 2, list);
	if (!strncasecmp(text, "l:", 2))
		return list_items(text + 2, list);
	/* "1,024" could be one size or two. */
	if (strchr(text, ','))
		return "write a list as l:A,B,C, and a number without commas";
	return list_items(text, list);
}

const char *parse_index_list(char *text, struct index_list *list)
{
	_Static_assert(INDEXES_MAX == 16, "the message names the limit");

	for (list->count = 0; text; list->count++) {
		if (list->count == INDEXES_MAX)
			return "more than 16 devices";
		if (parse_count(text_trim(strsep(&text, ",")), &list->items[list->count]) ||
		    list->items[list->count] > 1023)
			return "not a device number from 0 to 1023, or a list of them";
	}
	return NULL;
}

const char *parse_core_list(char *text, struct core_list *list)
{
	*list = (struct core_list){ .is_auto = !strcasecmp(text, "auto") };
	while (text && !list->is_auto) {
		char *upper = strsep(&text, ","), *lower = strsep(&upper, "-");
		uint64_t first, last;

		if (parse_count(text_trim(lower), &first) ||
		    parse_count(text_trim(upper ? upper : lower), &last) || last < first)
			return "neither auto nor a list of cores such as 0,2-4";
		if (last >= CPU_SETSIZE)
			return "core numbers end at 1023";
		while (first <= last)
			CPU_SET(first++, &list->cores);
	}
	return NULL;
}
