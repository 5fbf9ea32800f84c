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
	u64 packets;
	/* adapter_create() calls network_join(). */
	bool joins_all;
};

extern struct network network;

/* Defines a test for each carrier. Its adapters are forced onto the wire in the second. */
#define TEST_ON_CARRIERS(id)								\
	static void on_carrier_##id(void);						\
	TEST_VARIANTS(id, TEST_DEFAULT_SECONDS, { "", false }, { "_on_the_wire", true })	\
	{										\
		network.joins_all = test_variant();					\
		on_carrier_##id();							\
		ASSERT_EQ(network.packets > 0, on_wire());				\
	}										\
	static void on_carrier_##id(void)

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
