/* What one endpoint of a client does, and the reader of fabtests' JSON form of that. */
#pragma once

#include <stddef.h>

#include "base/arith.h"
#include "base/error.h"

#define SCRIPT_ENTRIES_MAX 10000
#define SCRIPT_COUNT_MAX 1000000
#define SCRIPT_SLEEP_MAX_MS 60000
/* Of the requests whose responses have not been awaited. */
#define SCRIPT_PENDING_MAX 64
#define SCRIPT_BYTES_MAX (256 * MIB)

/* What a client asks the server to do. */
enum service {
	SERVICE_MSG,    /* send it a message */
	SERVICE_INJECT, /* the same, with request and message injected where they fit */
	SERVICE_TAG,    /* send it a tagged message */
	SERVICE_SEND,   /* receive its tagged message */
	SERVICE_READ,   /* read its memory */
	SERVICE_WRITE,  /* write its memory */
	SERVICE_HELLO,
	SERVICE_GOODBYE,
	SERVICE_COUNT
};

enum action {
	ACTION_NOOP,
	ACTION_HELLO,
	ACTION_GOODBYE,
	ACTION_REQUEST,
	ACTION_RESPONSE, /* awaits the oldest request of that service */
	ACTION_SLEEP,
	ACTION_HOLD,  /* a request that the server holds back until it is told */
	ACTION_CLOSE, /* closes the endpoint, whatever is under way */
	ACTION_EXIT,
	ACTION_PARK, /* waits to be killed */
};

struct entry {
	enum action action;
	enum service service;
	uint64_t size, offset, ms, count;
};

struct script {
	struct entry *entries;
	size_t count;
	uint64_t peak_bytes; /* of its waiting requests, if it was read */
};

/* A failure names the entry and key at fault. Free the script either way. */
int script_read(struct script *script, const char *text, struct error *err);
void script_add(struct script *script, struct entry entry);
void script_free(struct script *script);

/* As in a file: "msg_req". */
const char *entry_name(const struct entry *entry);

/* The service whose response answers this one. */
static inline enum service service_family(enum service service)
{
	return service == SERVICE_INJECT ? SERVICE_MSG : service;
}

static inline bool service_is_rma(enum service service)
{
	return service == SERVICE_READ || service == SERVICE_WRITE;
}

/* Whether nothing after it is played. */
static inline bool entry_is_last(const struct entry *entry)
{
	return entry->action >= ACTION_CLOSE;
}
