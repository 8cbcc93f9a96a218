/* Choosing a bug, and noting which ones a run reaches. */
#include <errno.h>
#include <stdio.h>

#include "strict.h"

static const char *const names[BUG_COUNT] = {
	"none",
#define BUG(name) #name,
#include "bugs.def"
#undef BUG
};

enum bug bug_find(const char *name)
{
	if (!name)
		return BUG_none;
	for (enum bug bug = 0; bug < BUG_COUNT; bug++)
		if (strcmp(name, names[bug]) == 0)
			return bug;
	fatal("STRICT_BUG: unknown word '%s'", name);
}

static void note_reached(enum bug bug)
{
	FILE *file = fopen(settings.reach, "ae");

	if (!file || fprintf(file, "%s\n", names[bug]) < 0 || fclose(file))
		fatal("STRICT_REACH: %s: %s", settings.reach, strerror(errno));
}

bool bug_acts(enum bug bug)
{
	static atomic_bool reached[BUG_COUNT];

	if (settings.reach && !atomic_exchange(&reached[bug], true))
		note_reached(bug);
	return bug == settings.bug;
}
