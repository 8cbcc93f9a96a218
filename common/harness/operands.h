/*
 * The data of a checked atomic. Every element of the target starts at a known value, so both the
 * value that it ends with and the value fetched are known. `key` stands for sender and transfer.
 */
#pragma once

#include "config/config.h"
#include "memory/buffer.h"

enum operand {
	OPERAND_BEFORE, /* the target's, and so the fetched value */
	OPERAND_GIVEN,
	OPERAND_COMPARED, /* equal to the target's in about half of the elements */
	OPERAND_AFTER,
	OPERAND_SPOILED, /* unlike the fetched value */
};

struct operands {
	const struct config *cfg;
	uint64_t key;
	size_t size;
};

void operands_write(const struct operands *o, enum operand which, const struct buffer *buffer,
		    size_t at);
bool operands_held(const struct operands *o, enum operand which, const struct buffer *buffer,
		   size_t at, struct mismatch *mismatch);
