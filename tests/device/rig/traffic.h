/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A correct program with random RC traffic, of every opcode. A model carries each
 * request out once, in order, as it is posted; the memory of both ends and the
 * completions must come to agree with it.
 */

#ifndef VHCA_TESTS_TRAFFIC_H
#define VHCA_TESTS_TRAFFIC_H

#include "rig.h"

/* On one adapter or on two. Only @a sends. */
struct pair *traffic_start(void);
/* The same over the wire, by IPv4 or IPv6. */
struct pair *traffic_start_on_wire(void);
/* Posts a batch, and checks it once no timer is left. Calls @hook, if any, between steps. */
void traffic_run(void (*hook)(struct pair *pair));
/* Destroys the adapters, which must have had no asynchronous event. */
void traffic_end(void);

#endif
