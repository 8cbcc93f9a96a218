/*
 * bare_loop: the least that a program can do around libfabric and still give a true figure.
 * It shares nothing with the suite, so that a slow harness cannot hide by slowing both.
 */
#ifndef BARE_H
#define BARE_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include <rdma/fabric.h>

#define MAX_SIZES 64

enum op {
	OP_WRITE,
	OP_WRITEDATA,
	OP_READ,
	OP_SEND,
	OP_TAGGED
};

enum mode {
	MODE_STREAM,
	MODE_PINGPONG,
	MODE_COUNTERS,
	MODE_COMPLETION,
	MODE_DISTANCE
};

struct job {
	const char *provider;
	enum fi_ep_type ep_type;
	enum mode mode;
	enum op op;
	bool two_way;
	size_t window;
	size_t slots;
	size_t sizes[MAX_SIZES];
	size_t size_count;
	size_t largest;
	size_t cpus[2]; /* server, client */
	double seconds;
};

/* The choices of a stream whose best value depends on the size and the cores. */
struct shape {
	unsigned rest_ns; /* after a poll that found nothing */
	unsigned acks_per_window;
};

/* What the two processes share, for use between passes only. */
struct board {
	_Alignas(128) atomic_ulong arrivals;
	_Alignas(128) uint64_t count;
	struct shape shape;
	_Alignas(128) atomic_ulong ball;
};

/* Events since the start of the pass. */
struct tally {
	uint64_t completed; /* local completions, injects included */
	uint64_t arrived;   /* messages and remote CQ data from the peer */
	uint64_t acks;
};

struct peer {
	const struct job *job;
	bool is_client;
	int socket;
	struct board *board;
	unsigned long barriers;

	struct fi_info *info;
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct fid_eq *eq;
	struct fid_pep *listener;
	struct fid_av *av;
	struct fid_cq *cq;
	struct fid_cntr *tx_counter, *rx_counter;
	struct fid_ep *ep;
	struct fid_mr *mr;
	fi_addr_t address;
	uint64_t remote_source, remote_target, key;

	char *source, *target;
	size_t size, stride, span;
	bool inject;
	struct shape shape;
	size_t receive_offset;
	size_t receives_owed;
	struct tally tally;
	uint64_t counted; /* round trips so far, as counters never restart */
	char notice[8];   /* receives the messages that accompany RMA */
};

/* bare_main.c */
_Noreturn void die(const char *what, long error);
double now(void);

static inline long check(long result, const char *what)
{
	if (result < 0)
		die(what, result);
	return result;
}

static inline bool is_rma(enum op op)
{
	return op != OP_SEND && op != OP_TAGGED;
}

static inline bool is_shm(const struct job *job)
{
	return strcmp(job->provider, "shm") == 0;
}

static inline size_t round_up(size_t value, size_t unit)
{
	return (value + unit - 1) / unit * unit;
}

/* bare_options.c */
void parse_job(struct job *job, int argc, char **argv);

/* bare_fabric.c */
void open_fabric(struct peer *p);
void close_fabric(struct peer *p);

/* bare_loops.c */
void set_size(struct peer *p, size_t size);
void barrier(struct peer *p);
double run_pass(struct peer *p, uint64_t count);

#endif
