/*
 * One transfer: where its buffers lie, and what they hold before and after. Both sides make the
 * same transfers towards each other, so each has every buffer, in the same place.
 */
#pragma once

#include "rig.h"

#define PIECES_MAX 8

/* Bytes after a sink that a receive may offer too, and that must not change. */
#define SPARE_ROOM 8

/* A buffer in pieces, which lie in reverse order with guard bytes around each. */
struct span {
	size_t count, offsets[PIECES_MAX], lengths[PIECES_MAX];
};

struct parcel {
	struct rig *rig;
	const struct combination *c;
	size_t size, unit; /* a whole number of units, which are elements or bytes */
	enum fi_op op;
	enum fi_datatype type;
	uint64_t serial;

	/* Other than in atomics, the operand is the source and the target is the sink. */
	struct span spans[ROLE_COUNT];
	struct op *sent, *received;

	/* The provider may read these until the operation completes. */
	struct vectors {
		struct iovec iov[PIECES_MAX];
		struct fi_ioc ioc[PIECES_MAX];
		struct fi_rma_iov remote_iov[PIECES_MAX];
		struct fi_rma_ioc remote_ioc[PIECES_MAX];
		void *descs[PIECES_MAX];
	} vectors[ROLE_COUNT];
};

/* Gives it a place from `at` on, and returns where the next may start. */
size_t parcel_lay_out(struct parcel *p, size_t at);

/* Where its operand lies. */
struct block *parcel_source(const struct parcel *p);

/* Fills its sources, and puts what must change in its sinks. */
void parcel_prepare(struct parcel *p);

/* Overwrites the operand's ends, once the provider has no more right to it. */
void parcel_spoil(struct parcel *p);

/* Checks a sink and its guards. With `waits`, the data may still be on its way. */
void parcel_check(struct parcel *p, enum role role, bool waits);

/* "fi_tsendv of 17 bytes" */
struct words parcel_title(const struct parcel *p);

/* These differ from one transfer to the next, and between the two directions. */
uint64_t parcel_tag(const struct parcel *p, bool inbound);
uint64_t parcel_cq_data(const struct parcel *p, bool inbound);
