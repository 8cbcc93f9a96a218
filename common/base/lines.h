/* Small text files as people save them: any line ending, a byte order mark, blank lines, comments.
 */
#pragma once

#include "base/error.h"

struct lines {
	const char *name; /* for messages */
	char *text, *rest;
	unsigned number; /* of the line last returned */
	bool is_regular; /* a pipe gives its text only once */
};

/* `option` is the one that named the file. At most 1 MiB. */
int lines_open(struct lines *lines, const char *option, const char *path, struct error *err);
void lines_of_text(struct lines *lines, const char *name, const char *text);
void lines_close(struct lines *lines);

/* The next line that is neither blank nor a comment, trimmed; NULL at the end. */
char *lines_next(struct lines *lines);

/* Fails with this problem, after the file's name and the line's number. */
int lines_fail(const struct lines *lines, const char *problem, struct error *err);

/* Cuts off a # that follows white space, and all after it. */
char *line_without_comment(char *line);
