/* The steps of making a connection, for cases about them. */
#pragma once

#include "conform/test.h"

/* Both sides call it. The server starts to listen, and each gets the address of its listener. */
struct name dial_listener_name(struct trial *t);

/* The client's port, ready for fi_connect. */
struct port *dial_caller(struct trial *t, const struct name *listener);

/* The server's port for this FI_CONNREQ, ready for fi_accept. */
struct port *dial_answerer(struct trial *t, const struct event *request);

/* FI_CONNECTED, which must be for this port. */
struct event dial_connected(struct port *port);

/* The error event of a connection that was not made, which must be for this port. */
struct event dial_refused(struct port *port);
