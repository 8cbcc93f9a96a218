/* An enabled endpoint with its queues, joined to the one that the peer opens at the same time. */
#pragma once

#include "conform/queue.h"

struct port {
	struct trial *trial;
	struct fi_info *info;
	struct fid_domain *domain;
	struct fid_ep *ep;
	struct fid_ep *receiver; /* post receives here: the endpoint, or its shared context */
	struct fid_stx *stx;
	struct fid_av *av;
	struct queue *tx, *rx;
	fi_addr_t peer;

	/* For -t counter: each must keep up with the entries that await_done has seen. */
	struct fid_cntr *tx_count, *rx_count;
	uint64_t tx_due, rx_due;
};

/* What is left out is opened for this port alone, in the trial's domain. */
struct port_plan {
	struct fi_info *info;
	struct fid_domain *domain;
	struct fid_av *av;
	struct queue *tx, *rx;
	struct fid_stx *stx; /* only where the info asks for FI_SHARED_CONTEXT */
	struct fid_ep *srx;
	uint64_t tx_flags, rx_flags; /* FI_SELECTIVE_COMPLETION */
	/* For further bindings and options; it is given `context`. */
	void (*before_enable)(struct port *port, void *context);
	void *context;
};

/* The plan may be NULL. Without a peer, the port is joined to itself. */
struct port *port_open(struct trial *t, const struct port_plan *plan);

/* Closes the endpoint alone. With FI_MR_ENDPOINT, its blocks go first. */
void port_close(struct port *port);

/* The parts of port_open, for cases about them. This one leaves the port enabled but not joined. */
struct port *port_create(struct trial *t, const struct port_plan *plan);
struct fid_av *av_open(struct trial *t, struct fid_domain *domain);
fi_addr_t av_insert(struct trial *t, struct fid_av *av, const struct name *name);

/* The server's passive endpoint, which listens and reports to trial_eq. */
struct fid_pep *trial_listener(struct trial *t);

/* A copy of the trial's info with this destination, to create the port that connects to it. */
struct fi_info *info_toward(struct trial *t, const struct name *listener);

#define EVENT_DATA_MAX 1024

/* From a connection's event queue. */
struct event {
	uint32_t type;
	int err; /* of an error entry, as reported */
	struct fid *object;
	struct fi_info *info;
	size_t data_size;
	uint8_t data[EVENT_DATA_MAX];
};

/* The next event or error. FI_SHUTDOWN is passed over unless it is what `type` expects. */
struct event event_next(struct trial *t, struct fid_eq *eq, uint32_t type);

/* The same, which must be of that type. */
struct event await_event(struct trial *t, struct fid_eq *eq, uint32_t type);

/* A counter of completions that nothing sleeps on. Skips the case if there are none. */
struct fid_cntr *counter_open(struct trial *t, struct fid_domain *domain);
