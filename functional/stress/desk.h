/*
 * One thread's endpoint, and its buffers. Unlike the harness's blocks and operations these are
 * freed, so that a server that grows has only the provider to blame.
 */
#pragma once

#include "conform/test.h"
#include "script.h"

#define ATTACHMENT_MAX 1024

/* What a client sends. Its attachment is its name in a hello, or else a raw key. */
struct request {
	uint64_t check; /* of all that follows */
	uint64_t size, address, key, raw_base;
	uint32_t guest;  /* GUEST() */
	uint32_t number; /* counts each guest's requests */
	uint16_t service, attached;
	uint8_t is_doomed; /* the guest will leave with transfers under way */
	uint8_t is_held;   /* until the server is told to go on */
	uint8_t attachment[ATTACHMENT_MAX + 2];
};

#define REQUEST_HEAD offsetof(struct request, attachment)

/* Names one endpoint of one client. */
#define GUEST(round, index) ((uint32_t)(round) << 8 | (index))
#define GUEST_ROUND(guest) ((guest) >> 8)

uint64_t request_check(const struct request *request);

/* The tag of its payload or receipt, which also seeds their patterns. */
static inline uint64_t request_tag(const struct request *request)
{
	return (uint64_t)request->guest << 24 | (request->number & 0xffffff);
}

/* The message that tells a client that the server has done its part. */
#define RECEIPT_SIZE 8

/* A registered buffer between guards, and the context of the one operation that uses it. */
struct parcel {
	struct fi_context2 context;
	bool is_posted, is_done;
	struct fi_cq_err_entry entry;

	char *data;
	size_t size, send_prefix, recv_prefix; /* SEND_ARGS and RECV_ARGS take a parcel too */
	void *desc;
	struct region region;
	struct parcel *next;
};

struct desk {
	struct trial *trial;
	struct port *port;
	struct registrar registrar;
	struct parcel *parcels;
};

void desk_open(struct desk *desk, struct trial *t);

/* Closes the endpoint and the regions, whatever is under way. The buffers stay as they are. */
void desk_close(struct desk *desk);

/* Reads the queue, and marks the parcels that are done. It naps now and then if none is. */
void desk_poll(struct desk *desk);

/* `access` is what the peer may do, if anything. */
struct parcel *parcel_new(struct desk *desk, size_t size, size_t offset, uint64_t access);
void parcel_free(struct desk *desk, struct parcel *parcel);
void parcel_fill(struct parcel *parcel, const struct request *request);

/* The offset of the first byte that is not as parcel_fill makes it, or the size. */
size_t parcel_first_wrong(const struct parcel *parcel, const struct request *request);

/* Checks payload and guards. The second also checks the entry of the receive. */
void parcel_expect(struct desk *desk, const struct parcel *parcel, const struct request *request);
void parcel_expect_message(struct desk *desk, const struct parcel *parcel,
			   const struct request *request, bool is_tagged);
