/* Calls and checks. Each ends the case, with what was expected and found, unless it holds. */
#pragma once

#include <string.h>

#include "conform/queue.h"

/* Of a call, messages show only the function. */
static inline int call_name_length(const char *call)
{
	return (int)strcspn(call, "(");
}

/* The result of a call that is made once. */
#define RESULT(t, call) (trial_step(t, "%.*s", call_name_length(#call), #call), (ssize_t)(call))

/* The result of a post, which is made again for as long as it gives -FI_EAGAIN. */
#define ATTEMPT(t, call)                                                                           \
	({                                                                                         \
		ssize_t code_;                                                                     \
		trial_step(t, "%.*s", call_name_length(#call), #call);                             \
		while ((code_ = (call)) == -FI_EAGAIN)                                             \
			trial_poll(t);                                                             \
		code_;                                                                             \
	})

/* These must succeed. CALL gives the result, which may be a count. */
#define CALL(t, call) expect_success(t, #call, RESULT(t, call))
#define POST(t, call) expect_code(t, #call, 0, ATTEMPT(t, call))

/* A call that opens `object`, which is then closed at the end. */
#define OPEN(t, object, call) (CALL(t, call), trial_own(t, &(object)->fid))

/* A call that must give this result, such as -FI_EAGAIN or a count. */
#define RETURNS(t, expected, call) expect_code(t, #call, expected, RESULT(t, call))

/* For a feature that has no capability bit or attribute: -FI_ENOSYS and its like are a skip. */
#define OPTIONAL(t, feature, call) expect_optional(t, feature, #call, RESULT(t, call))

ssize_t expect_success(struct trial *t, const char *call, ssize_t code);
void expect_code(struct trial *t, const char *call, ssize_t expected, ssize_t found);
void expect_optional(struct trial *t, const char *feature, const char *call, ssize_t code);

void expect_number(struct trial *t, const char *what, uint64_t expected, uint64_t found);
void expect_at_least(struct trial *t, const char *what, uint64_t least, uint64_t found);
void expect_hex(struct trial *t, const char *what, uint64_t expected, uint64_t found);
void expect_pointer(struct trial *t, const char *what, const void *expected, const void *found);
void expect_bytes(struct trial *t, const char *what, const void *expected, const void *found,
		  size_t size);

/* Of an entry. `absent` are the flags that it must not have; any other may be there. */
void expect_flags(const struct completion *c, uint64_t present, uint64_t absent);
void expect_length(const struct completion *c, size_t length);
void expect_tag(const struct completion *c, uint64_t tag);
/* FI_REMOTE_CQ_DATA, and as much of `data` as cq_data_size holds. */
void expect_cq_data(const struct completion *c, uint64_t data);

/* Waits until the counter has reached `value`, which it must not pass, with no error counted. */
void await_count(struct trial *t, struct fid_cntr *counter, const char *what, uint64_t value);

struct words {
	char text[256];
};

/* "-FI_EAGAIN (Resource temporarily unavailable)", or the number if it is no error. */
struct words code_text(ssize_t code);

/* As fi_tostr, for a 64-bit set of flags; "none" if it is empty. */
struct words flags_text(uint64_t flags, enum fi_type type);
