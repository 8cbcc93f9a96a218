/* What a provider offers for one class of calls on one type of endpoint. */
#pragma once

#include "axes.h"
#include "conform/referee.h"

struct offer {
	uint64_t largest; /* transfer; 0 if it offers nothing */
	uint64_t inject, has_cq_data;
	uint64_t queue_waits, counter_waits, mr_modes; /* a bit for each value of the axis */
};

/* What both sides offer. It asks in a child, as a case. A "no" leaves its reason in `refusal`. */
int survey(struct referee *referee, const struct combination *base, struct offer *offer,
	   struct error *refusal);
