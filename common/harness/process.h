/* How every program starts and ends. */
#pragma once

#include "session/rendezvous.h"

/* Reads the command line. A mistake is left in `err`. */
void process_start(struct config *cfg, const struct program *program, int argc, char **argv,
		   struct error *err);

/* Prints the help, the version or the variables, if one was asked for. */
bool process_print_about(struct config *cfg, struct error *err);

/* The exit status of a program that only printed. */
int process_flush(void);

/* Checks -p in a child: starting libfabric can start CUDA, which then fails in every child. */
int process_check_provider_apart(const struct config *cfg, struct error *err);

/* The exit status, given --expect-error. */
int process_status(const struct config *cfg, const struct rendezvous *r, int status);
