#include "harness/operands.h"

#include <string.h>

#include "base/arith.h"
#include "base/pattern.h"

#define PIECE_BYTES 512

/* Whole numbers this small add exactly, even as floats. */
#define FLOAT_MASK 0xfffff

static uint64_t value_of(const struct operands *o, enum operand which, uint64_t element)
{
	uint64_t type = o->cfg->datatype;
	/* The top bits stay clear, so that signed sums do not overflow. */
	uint64_t mask = type == DATATYPE_FLOAT || type == DATATYPE_DOUBLE ? FLOAT_MASK
			: datatype_size(type) == 4                        ? UINT32_MAX >> 2
									  : UINT64_MAX >> 2;
	uint64_t draw = pattern_key(o->key, 2 * element);
	/* One is even and one odd, so a sum or a swap always changes the target. */
	uint64_t before = draw & mask & ~UINT64_C(1);
	uint64_t given = (pattern_key(o->key, 2 * element + 1) & mask) | 1;
	bool swaps = !element || draw >> 63;

	switch (which) {
	case OPERAND_BEFORE:
		return before;
	case OPERAND_GIVEN:
		return given;
	case OPERAND_COMPARED:
		return swaps ? before : before + 1;
	case OPERAND_AFTER:
		return o->cfg->op != OP_COMPARE ? before + given : swaps ? given : before;
	default:
		return before + 1;
	}
}

static void encode(uint64_t type, uint64_t value, uint8_t *bytes)
{
	if (type == DATATYPE_FLOAT)
		memcpy(bytes, &(float){ (float)value }, 4);
	else if (type == DATATYPE_DOUBLE)
		memcpy(bytes, &(double){ (double)value }, 8);
	else if (datatype_size(type) == 4)
		memcpy(bytes, &(uint32_t){ (uint32_t)value }, 4);
	else
		memcpy(bytes, &value, 8);
}

/* Returns how many bytes the piece at `offset` has. */
static size_t make_piece(const struct operands *o, enum operand which, size_t offset,
			 uint8_t *piece)
{
	size_t element = datatype_size(o->cfg->datatype),
	       size = min_u64(o->size - offset, PIECE_BYTES);

	for (size_t at = 0; at < size; at += element)
		encode(o->cfg->datatype, value_of(o, which, (offset + at) / element), piece + at);
	return size;
}

void operands_write(const struct operands *o, enum operand which, const struct buffer *buffer,
		    size_t at)
{
	uint8_t piece[PIECE_BYTES];

	for (size_t offset = 0; offset < o->size; offset += PIECE_BYTES)
		buffer_prefill(buffer, at + offset, piece, make_piece(o, which, offset, piece));
}

bool operands_held(const struct operands *o, enum operand which, const struct buffer *buffer,
		   size_t at, struct mismatch *mismatch)
{
	uint8_t piece[PIECE_BYTES];

	for (size_t offset = 0; offset < o->size; offset += PIECE_BYTES) {
		if (!buffer_equals(buffer, at + offset, piece, make_piece(o, which, offset, piece),
				   mismatch)) {
			mismatch->offset += offset;
			return false;
		}
	}
	return true;
}
