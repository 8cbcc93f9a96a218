#include "base/lines.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/arith.h"
#include "base/text.h"

#define FILE_MAX MIB
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

int lines_open(struct lines *lines, const char *option, const char *path, struct error *err)
{
	char *text = must(malloc(FILE_MAX + 2));
	FILE *file = fopen(path, "re");
	size_t size = file ? fread(text, 1, FILE_MAX + 1, file) : 0;
	struct stat about;
	int status = 0;

	text[size] = '\0';
	*lines = (struct lines){ path, text, text };
	if (!file || ferror(file) || fstat(fileno(file), &about))
		status = fail_errno(err, errno, "%s '%s'", option, path);
	else if (size > FILE_MAX)
		status = fail(err, STATUS_FAILED, "%s '%s': the file is over 1 MiB", option, path);
	else if (strlen(text) != size)
		status = fail(err, STATUS_FAILED, "%s '%s': not text; save it as UTF-8", option,
			      path);
	else
		lines->is_regular = S_ISREG(about.st_mode);
	if (file)
		fclose(file);
	if (status)
		lines->rest = NULL;
	else if (!strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)))
		lines->rest += strlen(BYTE_ORDER_MARK);
	return status;
}

void lines_of_text(struct lines *lines, const char *name, const char *text)
{
	char *copy = must(strdup(text));

	*lines = (struct lines){ name, copy, copy };
}

void lines_close(struct lines *lines)
{
	free(lines->text);
	lines->text = lines->rest = NULL;
}

char *lines_next(struct lines *lines)
{
	while (lines->rest) {
		char *line = lines->rest, *end = line + strcspn(line, "\r\n");

		lines->rest = !*end ? NULL : end + 1 + (end[0] == '\r' && end[1] == '\n');
		*end = '\0';
		lines->number++;
		line = text_trim(line);
		if (*line && *line != '#')
			return line;
	}
	return NULL;
}

int lines_fail(const struct lines *lines, const char *problem, struct error *err)
{
	return fail(err, STATUS_FAILED, "%s, line %u: %s", lines->name, lines->number, problem);
}

char *line_without_comment(char *line)
{
	for (char *at = line; *at; at++) {
		if (isspace((unsigned char)at[0]) && at[1] == '#') {
			*at = '\0';
			break;
		}
	}
	return text_trim(line);
}
