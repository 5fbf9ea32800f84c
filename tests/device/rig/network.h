/* SPDX-License-Identifier: GPL-2.0 */
/* The network between adapters that use the wire. settle() carries its packets. */

#ifndef VHCA_TESTS_NETWORK_H
#define VHCA_TESTS_NETWORK_H

#include "rig.h"

struct network {
	/* If set, this gets each packet in place of network_deliver(), and may keep it. */
	void (*carry)(struct host_packet *packet);
	/* Out of 100, for the others. A packet that is held back follows the next. */
	u32 loses, repeats, holds_back;
	u64 mishaps;
};

extern struct network network;

/* Gives the adapter an IPv4 or IPv6 address as its GID 0, and forces it onto the wire. */
void network_join(struct adapter *adapter, bool ipv4);
/* Does not free the packet. */
void network_deliver(const struct host_packet *packet);
/* Carries a burst of packets. Returns false if there was none. */
bool network_run(void);

#endif
