/* Transfers that are under way together, in both directions. */
#pragma once

#include "parcel.h"

#define VOLLEY_MAX 64

/* Both sides call it, with the same parcels. It makes each transfer and checks all about it. */
void volley_run(struct parcel *parcels, size_t count);
