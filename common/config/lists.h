/* Parsers for options that take a list. They cut up `text`, and return NULL or what is wrong. */
#pragma once

#include "config/config.h"

const char *parse_size_list(char *text, struct size_list *list);
const char *parse_index_list(char *text, struct index_list *list);
const char *parse_core_list(char *text, struct core_list *list);
