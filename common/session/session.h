/* Two peers that have agreed on a run and are ready to start it. */
#pragma once

#include "control/watch.h"
#include "session/hello.h"
#include "session/link.h"
#include "session/neighbour.h"

enum side {
	SIDE_CLIENT,
	SIDE_SERVER,
	SIDE_COUNT
};

/* How a run uses its links. */
enum style {
	STYLE_STREAM,       /* many transfers at once */
	STYLE_SINGLE,       /* the client's, one at a time, each timed to its completion */
	STYLE_BATCH,        /* a stream of blocks, timed batch by batch */
	STYLE_PINGPONG,     /* each is answered by the next */
	STYLE_REGISTRATION, /* the server writes, only to check what the client registered */
};

/* How a side's data reaches the provider. */
enum method {
	METHOD_HOST,
	METHOD_DIRECT,
	METHOD_DMABUF,
	METHOD_STAGED,
	METHOD_COUNT
};

struct side_memory {
	uint64_t method, device_kind;
};

/* What a connection is opened for, beyond the variables in force at the start. */
struct scope {
	bool is_varied;
	unsigned ops, optional_ops; /* a bit for each */
	uint64_t widest;            /* window */
};

/* What the buffers were laid out for. */
struct shape {
	uint64_t op, size, slots;
};

struct session {
	struct channel channel;
	struct watch watch; /* its callbacks are the caller's to set */
	bool is_connected, is_client;
	bool is_quiet; /* the server of --local */
	struct config *cfg;
	struct error *err;

	json_t *hosts[SIDE_COUNT];
	struct device_set devices;
	struct side_memory memory[SIDE_COUNT];
	struct neighbour neighbour;
	struct peer peer;
	struct fi_info *info;
	struct scope scope;
	enum style base_style; /* the program's; the variables can make it another */
	enum style style;
	enum proof proof, write_proof;
	uint64_t size_limits[OP_COUNT], inject_limit; /* that both sides have */

	struct shape shape;
	uint64_t memory_limit;  /* of this process, or UNSET */
	uint64_t bytes_held;    /* by the buffers on this host */
	uint64_t first_largest; /* one above the largest size that the first buffers took */

	struct link *links;
	_Atomic unsigned link_count;
	struct size_list sizes; /* those of the options that the provider can carry */
};

/* Takes over the control socket, and makes `cfg` the options of both sides. */
int session_agree(struct session *s, const struct rendezvous *r, int fd, struct config *cfg,
		  struct error *err);

/* Opens the fabric with these capabilities, and sets up the links for `scope`. */
int session_equip(struct session *s, uint64_t caps, enum style style);

/* Makes the links fit the variables now in force, for one size. Both sides call it. */
int session_retune(struct session *s, uint64_t size);

/* Whether the peers were on one core. If so, one of them moves, as far as its pinning lets it. */
bool session_part_cores(struct session *s, uint64_t one_core, uint64_t other_core);

/* Refuses to pass the memory limit with `more` bytes. May be called from the watch thread. */
int session_check_limit(const struct session *s, uint64_t more, struct error *err);

/* Removes what would outlive the process. May be called from the watch thread. */
void session_unlink(struct session *s);

/* Tells the peer of any failure. Safe at any stage, on a session that started out zeroed. */
void session_close(struct session *s);

static inline enum side session_side(const struct session *s)
{
	return s->is_client ? SIDE_CLIENT : SIDE_SERVER;
}

/* Names the peer's side. */
static inline enum side session_other_side(const struct session *s)
{
	return s->is_client ? SIDE_SERVER : SIDE_CLIENT;
}
