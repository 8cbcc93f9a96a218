#include "axes.h"

#include <stdio.h>
#include <string.h>

#include "base/arith.h"
#include "base/text.h"
#include "fabric/api.h"

#define WORD(constant, name)                                                                       \
	{                                                                                          \
#constant, name, constant                                                          \
	}
#define OF(...) (const struct word[]){ __VA_ARGS__ }, LENGTH(((const struct word[]){ __VA_ARGS__ }))
#define FUNCTION(word, name, action, shape)                                                        \
	{                                                                                          \
		"FT_FUNC_" #word, name, ACTION_##action << 8 | SHAPE_##shape                       \
	}

/* Later headers deprecate it, and files still name it. */
#define MUTEX_COND 4

/* clang-format off */
#define WAITS(none) OF(WORD(FI_WAIT_NONE, none), WORD(FI_WAIT_UNSPEC, "unspec"), \
		       WORD(FI_WAIT_FD, "fd"), WORD(FI_WAIT_YIELD, "yield"), \
		       { "FI_WAIT_MUTEX_COND", "mutex", MUTEX_COND })

const struct axis_row axis_rows[AXIS_COUNT] = {
	[AXIS_ENDPOINT] = { "ep_type", "",
		OF(WORD(FI_EP_RDM, "rdm"), WORD(FI_EP_MSG, "msg"), WORD(FI_EP_DGRAM, "dgram")) },
	[AXIS_CLASS] = { "test_class", "",
		OF({ "FT_CAP_MSG", "", FI_MSG }, { "FT_CAP_TAGGED", "", FI_TAGGED },
		   { "FT_CAP_RMA", "", FI_RMA }, { "FT_CAP_ATOMIC", "", FI_ATOMIC }) },
	[AXIS_COMPLETION] = { "comp_type", "",
		OF({ "FT_COMP_QUEUE", "queue" }, { "FT_COMP_CNTR", "counter" },
		   { "FT_COMP_ALL", "both" }) },
	[AXIS_TX_BIND] = { "tx_cq_bind_flags", "tx-",
		OF(WORD(FI_SELECTIVE_COMPLETION, "selective")), true },
	[AXIS_RX_BIND] = { "rx_cq_bind_flags", "rx-",
		OF(WORD(FI_SELECTIVE_COMPLETION, "selective")), true },
	[AXIS_TX_OP] = { "tx_op_flags", "tx-", OF(WORD(FI_COMPLETION, "completion")), true },
	[AXIS_RX_OP] = { "rx_op_flags", "rx-", OF(WORD(FI_COMPLETION, "completion")), true },
	[AXIS_CQ_WAIT] = { "cq_wait_obj", "cq-", WAITS("") },
	[AXIS_COUNTER_WAIT] = { "cntr_wait_obj", "cntr-", WAITS("") },
	[AXIS_EQ_WAIT] = { "eq_wait_obj", "eq-", WAITS("none"), .fallback = WAITS_UNSPEC },
	[AXIS_CQ_FORMAT] = { "cq_format", "format-",
		OF(WORD(FI_CQ_FORMAT_UNSPEC, ""), WORD(FI_CQ_FORMAT_CONTEXT, "context"),
		   WORD(FI_CQ_FORMAT_MSG, "msg"), WORD(FI_CQ_FORMAT_DATA, "data"),
		   WORD(FI_CQ_FORMAT_TAGGED, "tagged")) },
	[AXIS_MR_MODE] = { "mr_mode", "mr-",
		OF({ NULL, "all", UINT64_MAX }, { NULL, "desc" }, WORD(FI_MR_LOCAL, "local"),
		   WORD(FI_MR_VIRT_ADDR, "virt"), WORD(FI_MR_ALLOCATED, "allocated"),
		   WORD(FI_MR_PROV_KEY, "key"), WORD(FI_MR_RAW, "raw"),
		   WORD(FI_MR_ENDPOINT, "endpoint"), WORD(FI_MR_RMA_EVENT, "event"),
		   WORD(FI_MR_HMEM, "hmem")), true, MODES_ALL },
	[AXIS_MODE] = { "mode", "mode-",
		OF({ "FT_MODE_ALL", "all", UINT64_MAX }, { "FT_MODE_NONE", "nothing" },
		   WORD(FI_CONTEXT, "context"), WORD(FI_CONTEXT2, "context2"),
		   WORD(FI_RX_CQ_DATA, "data"), WORD(FI_MSG_PREFIX, "prefix")), true, MODES_ALL },
	[AXIS_CAPS] = { "constant_caps", "caps-",
		OF(WORD(FI_MSG, "msg"), WORD(FI_TAGGED, "tagged"), WORD(FI_RMA, "rma"),
		   WORD(FI_ATOMIC, "atomic"), WORD(FI_SEND, "send"), WORD(FI_RECV, "recv"),
		   WORD(FI_READ, "read"), WORD(FI_WRITE, "write"), WORD(FI_REMOTE_READ, "rread"),
		   WORD(FI_REMOTE_WRITE, "rwrite"), WORD(FI_DIRECTED_RECV, "directed")), true },
	[AXIS_AV] = { "av_type", "av-",
		OF(WORD(FI_AV_UNSPEC, ""), WORD(FI_AV_MAP, "map"), WORD(FI_AV_TABLE, "table")) },
	[AXIS_PROGRESS] = { "progress", "progress-",
		OF(WORD(FI_PROGRESS_UNSPEC, ""), WORD(FI_PROGRESS_MANUAL, "manual"),
		   WORD(FI_PROGRESS_AUTO, "auto")) },
	[AXIS_THREADING] = { "threading", "thread-",
		OF(WORD(FI_THREAD_UNSPEC, ""), WORD(FI_THREAD_SAFE, "safe"),
		   WORD(FI_THREAD_DOMAIN, "domain"), WORD(FI_THREAD_COMPLETION, "completion")) },

	[AXIS_CALL] = { "class_function", "",
		OF(FUNCTION(SEND, "send", SEND, PLAIN), FUNCTION(SENDV, "sendv", SEND, VECTOR),
		   FUNCTION(SENDMSG, "sendmsg", SEND, MSG), FUNCTION(INJECT, "inject", SEND, INJECT),
		   FUNCTION(SENDDATA, "senddata", SEND, DATA),
		   FUNCTION(INJECTDATA, "injectdata", SEND, INJECT_DATA),
		   FUNCTION(WRITE, "write", WRITE, PLAIN), FUNCTION(WRITEV, "writev", WRITE, VECTOR),
		   FUNCTION(WRITEMSG, "writemsg", WRITE, MSG),
		   FUNCTION(INJECT_WRITE, "inject_write", WRITE, INJECT),
		   FUNCTION(WRITEDATA, "writedata", WRITE, DATA),
		   FUNCTION(INJECT_WRITEDATA, "inject_writedata", WRITE, INJECT_DATA),
		   FUNCTION(READ, "read", READ, PLAIN), FUNCTION(READV, "readv", READ, VECTOR),
		   FUNCTION(READMSG, "readmsg", READ, MSG),
		   FUNCTION(ATOMIC, "atomic", ATOMIC, PLAIN),
		   FUNCTION(ATOMICV, "atomicv", ATOMIC, VECTOR),
		   FUNCTION(ATOMICMSG, "atomicmsg", ATOMIC, MSG),
		   FUNCTION(INJECT_ATOMIC, "inject_atomic", ATOMIC, INJECT),
		   FUNCTION(FETCH_ATOMIC, "fetch_atomic", FETCH, PLAIN),
		   FUNCTION(FETCH_ATOMICV, "fetch_atomicv", FETCH, VECTOR),
		   FUNCTION(FETCH_ATOMICMSG, "fetch_atomicmsg", FETCH, MSG),
		   FUNCTION(COMPARE_ATOMIC, "compare_atomic", COMPARE, PLAIN),
		   FUNCTION(COMPARE_ATOMICV, "compare_atomicv", COMPARE, VECTOR),
		   FUNCTION(COMPARE_ATOMICMSG, "compare_atomicmsg", COMPARE, MSG)) },
	/* The first word of these two stands for all that the provider supports. */
	[AXIS_OP] = { "op", "",
		OF({ NULL, "" }, WORD(FI_MIN, "min"), WORD(FI_MAX, "max"), WORD(FI_SUM, "sum"),
		   WORD(FI_PROD, "prod"), WORD(FI_LOR, "lor"), WORD(FI_LAND, "land"),
		   WORD(FI_BOR, "bor"), WORD(FI_BAND, "band"), WORD(FI_LXOR, "lxor"),
		   WORD(FI_BXOR, "bxor"), WORD(FI_ATOMIC_READ, "read"),
		   WORD(FI_ATOMIC_WRITE, "write"), WORD(FI_CSWAP, "cswap"),
		   WORD(FI_CSWAP_NE, "cswap_ne"), WORD(FI_CSWAP_LE, "cswap_le"),
		   WORD(FI_CSWAP_LT, "cswap_lt"), WORD(FI_CSWAP_GE, "cswap_ge"),
		   WORD(FI_CSWAP_GT, "cswap_gt"), WORD(FI_MSWAP, "mswap")) },
	[AXIS_DATATYPE] = { "datatype", "",
		OF({ NULL, "" }, WORD(FI_INT8, "int8"), WORD(FI_UINT8, "uint8"),
		   WORD(FI_INT16, "int16"), WORD(FI_UINT16, "uint16"), WORD(FI_INT32, "int32"),
		   WORD(FI_UINT32, "uint32"), WORD(FI_INT64, "int64"), WORD(FI_UINT64, "uint64"),
		   WORD(FI_FLOAT, "float"), WORD(FI_DOUBLE, "double"),
		   WORD(FI_FLOAT_COMPLEX, "float_complex"), WORD(FI_DOUBLE_COMPLEX, "double_complex"),
		   WORD(FI_LONG_DOUBLE, "long_double"),
		   WORD(FI_LONG_DOUBLE_COMPLEX, "long_double_complex"), WORD(FI_INT128, "int128"),
		   WORD(FI_UINT128, "uint128")) },
	[AXIS_MSG_FLAGS] = { "msg_flags", "flag-",
		OF(WORD(FI_REMOTE_CQ_DATA, "data"), WORD(FI_COMPLETION, "completion")), true },
	[AXIS_STYLE] = { "test_type", "",
		OF({ "FT_TEST_UNIT", "" }, { "FT_TEST_LATENCY", "latency" },
		   { "FT_TEST_BANDWIDTH", "bandwidth" }) },
	[AXIS_SIZES] = { "test_flags", "",
		OF({ NULL, "full" }, { "FT_FLAG_QUICKTEST", "quick" }, { NULL, "given" },
		   { NULL, "small" }, { NULL, "inject-limit" }, { NULL, "medium" }, { NULL, "large" },
		   { NULL, "size-limit" }) },
	[AXIS_SKEW] = { NULL, "", OF({ NULL, "" }, { NULL, "unaligned" }) },
};
/* clang-format on */

void product_add(struct product *product, enum axis axis, unsigned value)
{
	uint16_t *count = &product->axes[axis].count, *values = product->axes[axis].values;

	for (size_t i = 0; i < *count; i++)
		if (values[i] == value)
			return;
	values[(*count)++] = (uint16_t)value;
}

uint64_t product_size(const struct product *product)
{
	uint64_t size = 1;

	for (enum axis axis = 0; axis < AXIS_COUNT; axis++)
		size = mul_u64(size, max_u64(product->axes[axis].count, 1));
	return size;
}

struct combination product_item(const struct product *product, uint64_t index)
{
	struct combination c = { product->provider };

	for (int axis = AXIS_COUNT - 1; axis >= 0; axis--) {
		size_t count = product->axes[axis].count;

		c.at[axis] = count ? product->axes[axis].values[0] : axis_rows[axis].fallback;
		if (count > 1) {
			c.at[axis] = product->axes[axis].values[index % count];
			index /= count;
		}
	}
	return c;
}

uint64_t combination_meaning(const struct combination *c, enum axis axis)
{
	const struct axis_row *row = &axis_rows[axis];
	uint64_t flags = 0;

	if (!row->is_flags)
		return row->words[c->at[axis]].meaning;
	for (size_t i = 0; i < row->count; i++)
		if (c->at[axis] >> i & 1)
			flags |= row->words[i].meaning;
	return flags;
}

enum action combination_action(const struct combination *c)
{
	return (enum action)(combination_meaning(c, AXIS_CALL) >> 8);
}

enum shape combination_shape(const struct combination *c)
{
	return (enum shape)(combination_meaning(c, AXIS_CALL) & 0xff);
}

bool combination_injects(const struct combination *c)
{
	return combination_shape(c) == SHAPE_INJECT || combination_shape(c) == SHAPE_INJECT_DATA;
}

bool combination_has_cq_data(const struct combination *c)
{
	if (combination_shape(c) == SHAPE_MSG)
		return combination_action(c) <= ACTION_WRITE &&
		       (c->at[AXIS_MSG_FLAGS] & MSG_CQ_DATA);
	return combination_shape(c) >= SHAPE_DATA;
}

bool combination_exists(const struct combination *c)
{
	enum action action = combination_action(c);

	if (action == ACTION_SEND)
		return c->at[AXIS_CLASS] <= CLASS_TAGGED;
	return c->at[AXIS_CLASS] == (action <= ACTION_READ ? CLASS_RMA : CLASS_ATOMIC);
}

bool combination_reports(const struct combination *c, bool of_receive)
{
	if (!of_receive && combination_injects(c))
		return false;
	if (!c->at[of_receive ? AXIS_RX_BIND : AXIS_TX_BIND])
		return true;
	/* The flags of a msg call take the place of the endpoint's. */
	if (combination_shape(c) == SHAPE_MSG)
		return c->at[AXIS_MSG_FLAGS] & MSG_COMPLETION;
	return c->at[of_receive ? AXIS_RX_OP : AXIS_TX_OP];
}

struct call_name combination_call(const struct combination *c)
{
	struct call_name name;

	snprintf(name.text, sizeof(name.text), "%s%s", c->at[AXIS_CLASS] == CLASS_TAGGED ? "t" : "",
		 axis_rows[AXIS_CALL].words[c->at[AXIS_CALL]].in_name);
	return name;
}

static void append_axis(char *name, size_t size, const struct combination *c, enum axis axis)
{
	const struct axis_row *row = &axis_rows[axis];
	char words[128] = "";

	if (row->prefix[0] && c->at[axis] == row->fallback)
		return;
	for (size_t i = 0; i < row->count; i++)
		if (row->is_flags ? c->at[axis] >> i & 1 : c->at[axis] == i)
			text_join(words, sizeof(words), "+", row->words[i].in_name);
	if (!words[0] && !row->is_flags)
		return;
	text_join(name, size, ".", row->prefix);
	text_join(name, size, "", words[0] ? words : "none");
}

char *combination_name(const struct combination *c)
{
	char name[640];

	snprintf(name, sizeof(name), "%s", c->provider);
	append_axis(name, sizeof(name), c, AXIS_ENDPOINT);
	text_join(name, sizeof(name), ".", combination_call(c).text);
	for (enum axis axis = AXIS_CALL + 1; axis < AXIS_COUNT; axis++)
		append_axis(name, sizeof(name), c, axis);
	for (enum axis axis = AXIS_COMPLETION; axis < SETUP_AXES; axis++)
		append_axis(name, sizeof(name), c, axis);
	return must(strdup(name));
}
