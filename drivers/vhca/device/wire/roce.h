/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The format of a RoCEv2 packet:
 *
 *	IP | UDP | base transport header | extended headers | payload | pad | ICRC
 */

#ifndef _VDEV_WIRE_ROCE_H
#define _VDEV_WIRE_ROCE_H

#include "device/packet.h"

#define VDEV_UDP_SIZE 8
#define VDEV_BTH_SIZE 12
#define VDEV_DETH_SIZE 8
#define VDEV_ICRC_SIZE 4

/* One packet, with the fields that a descriptor has no need of. */
struct vdev_frame {
	struct vdev_packet packet;
	enum vhca_qp_type type;	/* never VHCA_QP_GSI */
	u32 qpn;
	bool wants_ack;
	u32 msn;
	u32 qkey;		/* this and the next, of a datagram */
	u32 source_qpn;
};

/* How a frame is to be written. */
struct vdev_layout {
	u8 opcode;
	u32 ip_size;
	u32 payload_at;
	u32 size;
};

struct vdev_layout vdev_frame_layout(const struct vdev_frame *frame, u32 ip_size);
/* Writes all but the payload, which is in place already. */
void vdev_frame_write(u8 *bytes, const struct vdev_frame *frame, const struct vdev_layout *layout,
		      const struct vdev_path *path, u16 source_port);

/*
 * Fills in @frame, which starts out zeroed, but for packet.mtu and .envelope. Its payload
 * stays in @bytes. Returns VHCA_COUNT_PACKETS_RECEIVED, or the counter for why it is dropped.
 */
enum vhca_counter vdev_frame_read(struct vdev_frame *frame, const u8 *bytes, u32 size, u32 ip_size);

/* Writes the ICRC of a packet of @size bytes, its own four included, to @icrc. */
void vdev_icrc(u8 *icrc, const u8 *bytes, u32 size, u32 ip_size);

#endif
