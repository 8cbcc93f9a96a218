/* The value of every option. options.c has the table that fills this in. */
#pragma once

#include <sched.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>

#include "base/error.h"
#include "base/layout.h"

/* A number or a word that has no default and was not given. */
#define UNSET UINT64_MAX

#define SIZES_MAX 4096
#define INDEXES_MAX 16
#define CQ_BATCH_MAX 256
#define WINDOW_MAX (1 << 20)
#define TEXT_MAX 256
#define PATH_TEXT_MAX 4096
#define OPTIONS_MAX 128
#define OWN_OPTIONS_MAX 12

/* Each enum lists an option's words in the order of its row. */
enum op_word {
	OP_WRITE,
	OP_WRITEDATA,
	OP_READ,
	OP_MSG,
	OP_TAGGED,
	OP_BASE,
	OP_FETCH,
	OP_COMPARE, /* atomics */
	OP_FRESH,
	OP_CACHED, /* registration */
	OP_COUNT
};
enum datatype {
	DATATYPE_INT32,
	DATATYPE_UINT32,
	DATATYPE_FLOAT,
	DATATYPE_INT64,
	DATATYPE_UINT64,
	DATATYPE_DOUBLE
};
enum device_kind {
	DEVICE_CUDA,
	DEVICE_ROCR,
	DEVICE_ZE,
	DEVICE_NEURON,
	DEVICE_SYNAPSEAI,
	DEVICE_KIND_COUNT
};
enum endpoint_type {
	ENDPOINT_RDM,
	ENDPOINT_MSG,
	ENDPOINT_DGRAM
};
enum direction {
	DIRECTION_UNI,
	DIRECTION_BI
};
enum completion_type {
	COMPLETION_QUEUE,
	COMPLETION_COUNTER
};
enum wait_method {
	WAIT_SPIN,
	WAIT_SREAD,
	WAIT_FD,
	WAIT_YIELD
};
enum format {
	FORMAT_TABLE,
	FORMAT_YAML,
	FORMAT_CSV,
	FORMAT_JSON
};
enum switch_word {
	SWITCH_OFF,
	SWITCH_ON
};
enum progress_model {
	PROGRESS_MANUAL,
	PROGRESS_AUTO,
	PROGRESS_UNIFIED
};
enum threading {
	THREADING_SAFE,
	THREADING_COMPLETION,
	THREADING_DOMAIN
};
enum sync_level {
	SYNC_TRANSMIT,
	SYNC_DELIVERY,
	SYNC_COMMIT
};
enum address_format {
	ADDRESS_STR,
	ADDRESS_SOCKADDR,
	ADDRESS_IN,
	ADDRESS_IN6,
	ADDRESS_IB
};

/* Groups of options that only some programs take. */
enum option_group {
	OPTS_SWEEP = 1 << 0,
	OPTS_WINDOW = 1 << 1,
	OPTS_SLOTS = 1 << 2,
	OPTS_PREPOST = 1 << 3,
	OPTS_THREADS = 1 << 4,
	OPTS_DATAGRAM = 1 << 5,
	OPTS_ATOMIC = 1 << 6,
	OPTS_SCATTER = 1 << 7,
	OPTS_BENCH = 1 << 8,
	OPTS_CASES = 1 << 9, /* conformance programs */
	OPTS_PAIR = 1 << 10, /* it has a peer */
	OPTS_DATA = 1 << 11, /* it moves data */
	OPTS_NO_PROGRAM = 1 << 30,
};

struct size_list {
	uint64_t count;
	bool is_preset; /* not named one by one, so sizes past the provider's limit may go */
	uint64_t bytes[SIZES_MAX];
};

static inline uint64_t sizes_largest(const struct size_list *sizes)
{
	uint64_t largest = 0;

	for (uint64_t i = 0; i < sizes->count; i++)
		largest = sizes->bytes[i] > largest ? sizes->bytes[i] : largest;
	return largest;
}

struct index_list {
	uint64_t count, items[INDEXES_MAX];
};

struct core_list {
	bool is_auto;
	cpu_set_t cores;
};

/*
 * Makes a program take an option, whatever its group. A value is its own default; "a|b" also
 * limits the words to those, a first. Value and help may be NULL.
 */
struct setting {
	const char *option, *value, *help;
};

#define SETTINGS(...)                                                                              \
	.settings = (const struct setting[])                                                       \
	{                                                                                          \
		__VA_ARGS__,                                                                       \
		{                                                                                  \
			NULL                                                                       \
		}                                                                                  \
	}

struct option_row;

struct program {
	const char *name, *summary, *description;
	unsigned options;
	const struct setting *settings; /* ends with an empty one */
	const struct option_row *own;   /* the same; options that no other program has */
	const char *operand;            /* of a program without a peer, if it takes one */
};

union own_value {
	uint64_t number;
	bool flag;
	char text[TEXT_MAX];
};

struct config {
	const struct program *program;
	/* This program's table: the options that it takes, then those that it refuses. */
	struct option_row *rows, *refused, *rows_end;
	char host[TEXT_MAX];

	char source[TEXT_MAX], oob_address[TEXT_MAX];
	uint64_t port, peer_port, oob_port, address_format, connections, timeout_ns;
	bool local, persistent;

	char provider[TEXT_MAX], fabric[TEXT_MAX], domain[TEXT_MAX], av_name[TEXT_MAX];
	char ranks[TEXT_MAX], interfaces[TEXT_MAX], excluded_interfaces[TEXT_MAX];
	bool explain, verify, alternate, merge, show_layout;
	uint64_t endpoint, op, direction, datatype, threads, loss_timeout_ns;
	uint64_t blocks, src_regions, dst_regions, src_layout, dst_layout;

	struct size_list sizes;
	uint64_t iterations, warmup, samples, duration_ns, window, slots;

	uint64_t completion, wait, inject, sync_level, data_progress, control_progress, threading;
	uint64_t max_msg_size, withheld_mr_mode, cq_batch, poll_rest_ns;
	bool delivery_complete, use_more, no_prepost, prefix, no_rx_cq_data, domain_eq, fork_child;

	bool page_aligned, hmem, dmabuf, stage;
	uint64_t huge_pages, memory_limit, device;
	struct index_list device_indexes;
	struct core_list pin;

	uint64_t format, expected_error;
	bool machine_readable, debug_assert, help, version;
	char output[PATH_TEXT_MAX];

	char config_file[PATH_TEXT_MAX], rules[PATH_TEXT_MAX], sweep[PATH_TEXT_MAX];
	bool show_config, interactive;
	uint64_t use_rules;

	bool list, strict, verbose;
	char cases[TEXT_MAX], known_failures[PATH_TEXT_MAX];
	union own_value own[OWN_OPTIONS_MAX];
};

/* Gives every variable its default. */
void config_init(struct config *cfg, const struct program *program);

/* Reads all sources, and the whole command line even past a mistake, so that --format holds. */
int config_parse(struct config *cfg, const struct program *program, int argc, char **argv,
		 struct error *err);

/* Refuses options that contradict each other. Until `complete`, a peer may still add some. */
int config_check(const struct config *cfg, bool complete, struct error *err);

/* With the peer's options in: checks again, then fills in the defaults that follow others. */
int config_complete(struct config *cfg, struct error *err);

void config_free(struct config *cfg);

/* These take the address of one of the fields above. */
bool config_given(const struct config *cfg, const void *field);
const char *const *config_words(const struct config *cfg, const uint64_t *field);
const char *config_word(const struct config *cfg, const uint64_t *field);

void config_print_help(const struct config *cfg);
void config_show(const struct config *cfg);

static inline bool op_is_message(uint64_t op)
{
	return op == OP_MSG || op == OP_TAGGED;
}

static inline bool op_is_atomic(uint64_t op)
{
	return op == OP_BASE || op == OP_FETCH || op == OP_COMPARE;
}

static inline uint64_t datatype_size(uint64_t datatype)
{
	return datatype <= DATATYPE_FLOAT ? 4 : 8;
}

static inline struct layout config_layout(const struct config *cfg, bool of_source)
{
	return (struct layout){ (enum layout_kind)(of_source ? cfg->src_layout : cfg->dst_layout),
				cfg->blocks, of_source ? cfg->src_regions : cfg->dst_regions };
}

/* The address family that -F asks for. */
static inline int config_family(const struct config *cfg)
{
	if (cfg->address_format == ADDRESS_IN)
		return AF_INET;
	return cfg->address_format == ADDRESS_IN6 ? AF_INET6 : AF_UNSPEC;
}

static inline bool config_is_client(const struct config *cfg)
{
	return cfg->host[0] || cfg->local;
}
