/* Facts about data calls that hold whatever the settings are. */
#include "strict.h"

#define CALL_ROW(id, name, action, traits) { name, DO_##action, traits },
const struct call_kind call_kinds[CALL_COUNT] = { CALLS(CALL_ROW) };

/* 0 for a type that is not supported. */
size_t datatype_size(enum fi_datatype datatype)
{
	static const size_t sizes[] = {
		[FI_INT8] = 1,
		[FI_UINT8] = 1,
		[FI_INT16] = 2,
		[FI_UINT16] = 2,
		[FI_INT32] = 4,
		[FI_UINT32] = 4,
		[FI_INT64] = 8,
		[FI_UINT64] = 8,
		[FI_FLOAT] = sizeof(float),
		[FI_DOUBLE] = sizeof(double),
		[FI_FLOAT_COMPLEX] = 2 * sizeof(float),
		[FI_DOUBLE_COMPLEX] = 2 * sizeof(double),
		[FI_LONG_DOUBLE] = sizeof(long double),
		[FI_LONG_DOUBLE_COMPLEX] = 2 * sizeof(long double),
		[FI_INT128] = 16,
		[FI_UINT128] = 16,
	};

	return (size_t)datatype < sizeof(sizes) / sizeof(*sizes) ? sizes[datatype] : 0;
}

uint64_t completion_flags(const struct request *request)
{
	static const uint64_t flags[] = {
		[DO_SEND] = FI_SEND,
		[DO_RECV] = FI_RECV,
		[DO_WRITE] = FI_RMA | FI_WRITE,
		[DO_READ] = FI_RMA | FI_READ,
		[DO_ATOMIC] = FI_ATOMIC | FI_WRITE,
		[DO_FETCH] = FI_ATOMIC | FI_READ,
		[DO_COMPARE] = FI_ATOMIC | FI_READ,
	};

	if (!is_message(request))
		return flags[action_of(request)];
	return flags[action_of(request)] | (has_trait(request, TAGGED) ? FI_TAGGED : FI_MSG);
}
