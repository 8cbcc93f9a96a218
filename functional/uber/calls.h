/* The calls under test. Each is made once, and gives libfabric's result. */
#pragma once

#include "parcel.h"

/* Fills in its vectors, once it has its place and the rig has its memory. */
void parcel_aim(struct parcel *p);

ssize_t call_transmit(struct parcel *p);
ssize_t call_receive(struct parcel *p);
