/* SPDX-License-Identifier: GPL-2.0 */
/* Packet sequence numbers: 24 bits, of which half lie ahead and half behind. */

#ifndef _VDEV_PSN_H
#define _VDEV_PSN_H

#include "host.h"

#define VDEV_PSN_MASK 0xffffffU
#define VDEV_PSN_WINDOW 0x800000U

static inline u32 vdev_psn_add(u32 psn, u32 packets)
{
	return (psn + packets) & VDEV_PSN_MASK;
}

/* Packets from @from forward to @to. */
static inline u32 vdev_psn_distance(u32 from, u32 to)
{
	return (to - from) & VDEV_PSN_MASK;
}

/* True for the VDEV_PSN_WINDOW numbers that precede @reference. */
static inline bool vdev_psn_before(u32 psn, u32 reference)
{
	return vdev_psn_distance(reference, psn) >= VDEV_PSN_WINDOW;
}

/* Packets, and so PSNs, that @length bytes take. An empty message takes one. */
static inline u32 vdev_packets(u32 length, u32 mtu)
{
	return length <= mtu ? 1 : (length - 1) / mtu + 1;
}

#endif
