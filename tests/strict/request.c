/* Facts about data calls that hold whatever the settings are. */
#include "strict.h"

#define CALL_ROW(id, name, action, traits) { name, DO_##action, traits },
const struct call_kind call_kinds[CALL_COUNT] = { CALLS(CALL_ROW) };

void require_one_segment(enum call call, size_t count)
{
	if (count != 1)
		violation("%s: %zu segments are not covered, the limit is 1", call_kinds[call].name,
			  count);
}

void require_same_length(enum call call, size_t local, size_t remote)
{
	if (local != remote)
		violation("%s: %zu local bytes but %zu remote ones", call_kinds[call].name, local,
			  remote);
}

struct buffer buffer_from_iov(enum call call, const struct iovec *iov, void **desc, size_t count)
{
	if (!count)
		return buffer_at(NULL, 0, NULL);
	require_one_segment(call, count);
	return buffer_at(iov->iov_base, iov->iov_len, desc ? *desc : NULL);
}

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

	if ((size_t)datatype >= sizeof(sizes) / sizeof(*sizes))
		violation("atomic datatype %d is not covered", datatype);
	return sizes[datatype];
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
