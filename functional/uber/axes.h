/* The dimensions of the matrix, and the words for their values in files and in names. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum axis {
	/* These shape the endpoint. */
	AXIS_ENDPOINT,
	AXIS_CLASS,
	AXIS_COMPLETION,
	AXIS_TX_BIND,
	AXIS_RX_BIND,
	AXIS_TX_OP,
	AXIS_RX_OP,
	AXIS_CQ_WAIT,
	AXIS_COUNTER_WAIT,
	AXIS_EQ_WAIT,
	AXIS_CQ_FORMAT,
	AXIS_MR_MODE,
	AXIS_MODE,
	AXIS_CAPS,
	AXIS_AV,
	AXIS_PROGRESS,
	AXIS_THREADING,
	/* These shape what is done with it. */
	AXIS_CALL,
	AXIS_OP,
	AXIS_DATATYPE,
	AXIS_MSG_FLAGS,
	AXIS_STYLE,
	AXIS_SIZES,
	AXIS_SKEW,
	AXIS_COUNT
};

#define SETUP_AXES AXIS_CALL
#define AXIS_WORDS_MAX 32
#define PROVIDER_NAME_MAX 64

/* Each enum lists the words of an axis in their order. */
enum transfer_class {
	CLASS_MSG,
	CLASS_TAGGED,
	CLASS_RMA,
	CLASS_ATOMIC,
	CLASS_COUNT
};
enum completion_word {
	BY_QUEUE,
	BY_COUNTER,
	BY_BOTH
};
enum wait_word {
	WAITS_NEVER,
	WAITS_UNSPEC,
	WAITS_FD,
	WAITS_YIELD,
	WAITS_MUTEX,
	WAITS_COUNT
};
enum style {
	STYLE_UNIT,
	STYLE_LATENCY,
	STYLE_BANDWIDTH
};
enum band {
	BAND_FULL,
	BAND_QUICK,
	BAND_GIVEN,
	BAND_SMALL,
	BAND_INJECT,
	BAND_MEDIUM,
	BAND_LARGE,
	BAND_MAX
};

/* The value of an axis of flags has a bit for each word. */
enum {
	MSG_CQ_DATA = 1,
	MSG_COMPLETION = 2
};
enum {
	MODES_ALL = 1,
	MR_DESCRIBED = 2
};

struct word {
	const char *in_file; /* NULL if no file can say it */
	const char *in_name; /* "" if names leave it out */
	uint64_t meaning;    /* libfabric's constant */
};

struct axis_row {
	const char *key;    /* in files, or NULL */
	const char *prefix; /* in names */
	const struct word *words;
	size_t count;
	bool is_flags; /* its words are ORed, and do not multiply */
	uint16_t fallback;
};

extern const struct axis_row axis_rows[AXIS_COUNT];

enum action {
	ACTION_SEND,
	ACTION_WRITE,
	ACTION_READ,
	ACTION_ATOMIC,
	ACTION_FETCH,
	ACTION_COMPARE
};
enum shape {
	SHAPE_PLAIN,
	SHAPE_VECTOR,
	SHAPE_MSG,
	SHAPE_INJECT,
	SHAPE_DATA,
	SHAPE_INJECT_DATA
};

struct combination {
	const char *provider; /* "" for that of the options */
	uint16_t at[AXIS_COUNT];
};

/* Combinations, as the product of a list for each axis. */
struct product {
	char provider[PROVIDER_NAME_MAX];
	unsigned line; /* of its file */
	struct {
		uint16_t count, values[AXIS_WORDS_MAX];
	} axes[AXIS_COUNT];
};

/* Adds a value to the list, unless it is there. An empty list stands for the axis's fallback. */
void product_add(struct product *product, enum axis axis, unsigned value);
uint64_t product_size(const struct product *product);
struct combination product_item(const struct product *product, uint64_t index);

/* The constant of its word, or those of its flags together. */
uint64_t combination_meaning(const struct combination *c, enum axis axis);

enum action combination_action(const struct combination *c);
enum shape combination_shape(const struct combination *c);
bool combination_injects(const struct combination *c);
bool combination_has_cq_data(const struct combination *c);

/* Whether its call is one of its class. */
bool combination_exists(const struct combination *c);

/* Whether a transfer that succeeds makes an entry on the transmit or the receive queue. */
bool combination_reports(const struct combination *c, bool of_receive);

/* The call without its "fi_", such as "tsendv". */
struct call_name {
	char text[32];
};
struct call_name combination_call(const struct combination *c);

/* It follows from the values alone, and no two combinations share one. The caller frees it. */
char *combination_name(const struct combination *c);
