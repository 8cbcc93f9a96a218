#include "base/sysfile.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

bool sysfile_text(const char *path, const char *prefix, char *value, size_t size)
{
	FILE *file = fopen(path, "re");
	char line[1024];
	bool found = false;

	if (!file)
		return false;
	while (!found && fgets(line, sizeof(line), file))
		found = !strncmp(line, prefix, strlen(prefix));
	fclose(file);
	if (found) {
		char *rest = line + strlen(prefix);

		snprintf(value, size, "%s", text_trim(rest + strspn(rest, " \t:")));
	}
	return found;
}

uint64_t sysfile_number(const char *path, const char *prefix, uint64_t otherwise)
{
	char text[64], *end;

	if (!sysfile_text(path, prefix, text, sizeof(text)))
		return otherwise;

	uint64_t value = strtoull(text, &end, 10);

	return end == text ? otherwise : value;
}
