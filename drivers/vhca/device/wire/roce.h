/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The format of a RoCEv2 packet:
 *
 *	IP | UDP | base transport header | extended headers | payload | pad | ICRC
 */

#ifndef _VDEV_WIRE_ROCE_H
#define _VDEV_WIRE_ROCE_H

#include "device/burst.h"

/* One packet: a burst of one, and the header fields that only the wire needs. */
struct vdev_packet {
	struct vdev_burst burst;
	enum vhca_qp_type type;	/* never VHCA_QP_GSI */
	u32 qpn;
	bool wants_ack;
	u32 msn;
	u32 qkey;		/* of a datagram */
	u32 source_qpn;		/* of a datagram */
};

struct vdev_roce_layout {
	u8 opcode;
	u32 ip_size;
	u32 payload_offset;
	u32 size;
};

struct vdev_roce_layout vdev_roce_layout(const struct vdev_packet *packet, u32 ip_size);
/* Writes all but the payload, which must be in place already. */
void vdev_roce_write(u8 *bytes, const struct vdev_packet *packet,
		     const struct vdev_roce_layout *layout, const struct vdev_path *path,
		     u16 source_port);

/*
 * Fills in a zeroed @packet, but for burst.mtu and burst.datagram. Its payload stays in @bytes.
 * Returns VHCA_COUNT_PACKETS_RECEIVED, or the counter for why the packet is to be dropped.
 */
enum vhca_counter vdev_roce_read(struct vdev_packet *packet, const u8 *bytes, u32 size,
				 u32 ip_size);

#endif
