#pragma once

#include "harness/bench.h"
#include "report/report.h"

/* Warms up, measures, checks and reports each size in turn. The client sets the pace. */
int sweep(const struct bench *bench, struct session *s, struct report *report);
