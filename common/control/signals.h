/*
 * SIGINT, SIGTERM and SIGHUP stay blocked and pending while the program winds down in order,
 * and then end it in the usual way. No handler runs inside a provider.
 */
#pragma once

#include "base/error.h"

/* Call before any thread starts. Also undoes the handlers that some providers' libraries add. */
void signals_hold(void);

/* Lets a pending signal, or one that comes later, end the process. */
void signals_release(void);

/* A descriptor that is readable while one is pending. */
int signals_open(void);

/* Fails if one is pending. */
int signals_check(struct error *err);
