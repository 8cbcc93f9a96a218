/* What the two sides tell each other about themselves, for the records. */
#pragma once

#include "session/session.h"

/* This side's entry in `hosts`. */
json_t *describe_side(const struct session *s, uint64_t huge);

/* Fills in `memory`. Registration can change the method, so this is done before and after it. */
int trade_memory_kinds(struct session *s);

/* Fills in `hosts`. As neither side gets here before its links work, it is also a barrier. */
int trade_descriptions(struct session *s, uint64_t huge_bytes);
