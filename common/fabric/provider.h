/* Choosing a provider, and reading what it allows. */
#pragma once

#include "fabric/hints.h"

/* How the sender learns that its transfers have landed. Writes take the first that works. */
enum proof {
	PROOF_ORDER,      /* the reply to a send that may not overtake writes */
	PROOF_SHM_QUEUE,  /* the same on shm, whose single queue orders them unasked */
	PROOF_FENCE,      /* the reply to a send flagged FI_FENCE */
	PROOF_DELIVERY,   /* every write is flagged FI_DELIVERY_COMPLETE */
	PROOF_CQ_DATA,    /* the target counts one entry per write, and replies */
	PROOF_PATTERN,    /* the target polls every byte of every write, and replies */
	PROOF_RECEIPT,    /* the receiver counts messages, and replies */
	PROOF_COMPLETION, /* reads and fetches complete only once the data is back */
	PROOF_LAST_BYTE,  /* ping-pong: the target polls the last byte, and writes back */
};

const char *proof_name(enum proof proof);

/* Where providers with IP addresses should put the endpoint. */
struct home {
	struct address address;
	bool required; /* else only preferred */
	bool is_named; /* by an option, so there is nothing to choose */
};

/* The provider's best match, wherever it is. The caller frees `*info`. */
int provider_match(struct needs *needs, struct fi_info **info, struct error *err);

/* Replaces it by the match at `home`, and completes `needs` with what was taken. */
int provider_bind(struct needs *needs, const struct home *home, struct fi_info **info,
		  struct error *err);

/* Takes the match of `more` for `*info` and `*needs`, if there is one from the same provider. */
bool provider_upgrade(struct needs *needs, const struct needs *more, struct fi_info **info);

/*
 * The cheapest proof for writes, which unless `are_plain` are atomics or test registrations; with
 * `keep_completion`, among those that leave their local completion as it is. May replace `*info` to
 * turn the feature on.
 */
enum proof provider_prove_writes(const struct needs *needs, bool keep_completion, bool are_plain,
				 struct fi_info **info);

/* The flag that --sync-comp asks for, or 0. */
uint64_t signal_level(const struct config *cfg);

bool provider_uses_ip(const struct fi_info *info);
bool provider_is_shm(const struct fi_info *info);

/* The most that an endpoint of shm takes of /dev/shm, with the default queues. */
#define SHM_REGION_BYTES (UINT64_C(16) << 20)

bool provider_demands(const struct fi_info *info, uint64_t mode);

/* The bytes before each message payload; `direction` is FI_SEND or FI_RECV. */
size_t provider_prefix(const struct fi_info *info, uint64_t direction);
