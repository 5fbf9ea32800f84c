/* SPDX-License-Identifier: GPL-2.0 */
/* The network between adapters that use the wire. settle() carries its packets. */

#ifndef VHCA_TESTS_NETWORK_H
#define VHCA_TESTS_NETWORK_H

#include "rig.h"

struct network {
	/* If set, this gets each packet in place of network_deliver(), and may keep it. */
	void (*carry)(struct host_packet *packet);
	/* Chances in percent, if @carry is not set. A packet held back follows the next. */
	u32 loses, repeats, holds_back;
	u64 faults;
	u64 packets;
	/* adapter_create() calls network_join(). */
	bool joins_all;
};

extern struct network network;

/* Defines two tests: one with local delivery, and one with its adapters forced onto the wire. */
#define TEST_LOCAL_AND_WIRE(id)								\
	static void both_ways_##id(void);						\
	TEST_VARIANTS(id, TEST_DEFAULT_SECONDS, { "", false }, { "_on_the_wire", true }) \
	{										\
		network.joins_all = test_variant();					\
		both_ways_##id();							\
		ASSERT_EQ(network.packets > 0, on_wire());				\
	}										\
	static void both_ways_##id(void)

static inline bool on_wire(void)
{
	return network.joins_all;
}

/* Gives the adapter an IPv4 or IPv6 address as its GID 0, and forces it onto the wire. */
void network_join(struct adapter *adapter, bool ipv4);
/* Does not free the packet. */
void network_deliver(const struct host_packet *packet);
/* Carries a burst of packets. Returns false if there was none. */
bool network_run(void);

#endif
