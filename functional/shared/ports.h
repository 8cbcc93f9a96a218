/* Several ports on each side at once. Both sides call each of these, with the same counts. */
#pragma once

#include "conform/transfer.h"

/* A copy of the trial's info that names no IP port, since only one endpoint can have that. */
struct fi_info *info_for_another(struct trial *t);

/* Closes the endpoint with its regions, counters, queues and address vector, which none shares. */
void port_dismantle(struct port *port);

/* Every port sends a message to its peer and gets one, all at once. `round` sets them apart. */
void ports_trade_messages(struct port **ports, size_t count, unsigned round);

/* A block for each port, for the peer to write and read. */
struct block **ports_targets(struct port **ports, size_t count);

/* Every port writes one half of its peer's target and reads the other, all at once. */
void ports_trade_rma(struct block **targets, size_t count, unsigned round);
