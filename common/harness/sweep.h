/* One size, from its warm-up to its result. */
#pragma once

#include "harness/bench.h"
#include "report/report.h"

int sweep_size(const struct bench *bench, struct session *s, struct report *report, uint64_t index);
