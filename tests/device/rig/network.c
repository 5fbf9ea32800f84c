// SPDX-License-Identifier: GPL-2.0

#include <stdlib.h>

#include "network.h"

#define LONGEST_BURST 16

struct network network;
static struct host_packet *held;

void network_join(struct adapter *adapter, bool ipv4)
{
	static const u8 prefixes[2][16] = {
		{ 0x20, 0x01, 0x0d, 0xb8 },
		{ [10] = 0xff, 0xff, 192, 0, 2 },
	};
	static u8 joined;

	memcpy(adapter->gid.raw, prefixes[ipv4], sizeof(adapter->gid.raw));
	adapter->gid.raw[15] = ++joined;
	MUST(adapter, ADD_GID, 0, .gid = adapter->gid);
	vdev_set_wired(adapter->vdev, true);
	MUST(adapter, SET_SETTING, VHCA_SET_FORCE_WIRE, .value = true);
}

void network_deliver(const struct host_packet *packet)
{
	struct vdev_rx rx = { .network = packet->network };

	rcu_read_lock();
	vdev_receive(&rx, packet->bytes, packet->size);
	rcu_read_unlock();
}

static bool happens(u32 percent)
{
	bool does = percent && random_below(100) < percent;

	network.faults += does;
	return does;
}

static void release_held(void)
{
	if (held)
		network_deliver(held);
	free(held);
	held = NULL;
}

static void carry(struct host_packet *packet)
{
	if (!held && happens(network.holds_back)) {
		held = packet;
		return;
	}
	if (!happens(network.loses))
		network_deliver(packet);
	if (happens(network.repeats))
		network_deliver(packet);
	free(packet);
	release_held();
}

bool network_run(void)
{
	struct host_packet *packet;
	u32 count = 0;

	for (; count < LONGEST_BURST && (packet = host_take_packet()); count++)
		(network.carry ?: carry)(packet);
	network.packets += count;
	if (count || !held)
		return count;
	release_held();
	return true;
}
