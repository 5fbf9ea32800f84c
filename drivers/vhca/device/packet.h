/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Packet descriptors, which requesters and responders exchange.
 *
 * One descriptor stands for a run of packets of one message, with consecutive
 * PSNs. All but the last packet of the run carry @mtu bytes.
 */

#ifndef _VDEV_PACKET_H
#define _VDEV_PACKET_H

#include "buffer.h"
#include "ip.h"
#include "psn.h"

/* The most that is copied in one go. A multiple of every MTU. */
#define VDEV_MAX_RUN 65536U

enum vdev_packet_kind {
	VDEV_SEND,
	VDEV_WRITE,
	VDEV_READ,
	VDEV_COMPARE_SWAP,
	VDEV_FETCH_ADD,
	VDEV_ATOMIC_WRITE,	/* this and the next are answered as an empty read is */
	VDEV_FLUSH,
	VDEV_RESERVED,		/* an opcode that we do not know */

	VDEV_ACK,		/* of everything up to and with @psn */
	VDEV_READ_RESPONSE,	/* this and the rest acknowledge all before @psn */
	VDEV_ATOMIC_RESPONSE,
	VDEV_NAK_RNR,
	VDEV_NAK_SEQUENCE,	/* from here on in the order of their codes */
	VDEV_NAK_INVALID,
	VDEV_NAK_ACCESS,
	VDEV_NAK_OPERATION,
};

enum vdev_packet_flags {
	VDEV_FIRST = 1 << 0,	/* the run starts its message */
	VDEV_LAST = 1 << 1,	/* the run ends it */
	VDEV_IMMEDIATE = 1 << 2,
	VDEV_SOLICITED = 1 << 3,
	VDEV_INVALIDATE = 1 << 4,
	VDEV_NEXT_RUN = 1 << 5,	/* a local peer asks for more of a long read: nothing was lost */
};

/* Where a datagram goes, and what it says of its origin. */
struct vdev_envelope {
	struct vdev_path path;
	u32 destination_qpn;	/* or VHCA_MULTICAST_QPN */
	u8 header[VHCA_NETWORK_HEADER_SIZE];
	enum vhca_cqe_network network;
	u16 vlan;
	u32 source_qpn;
	u32 qkey;
};

struct vdev_packet {
	enum vdev_packet_kind kind;
	u32 flags;
	u32 psn;
	u32 mtu;
	u32 length;
	u32 under_way;			/* reads and atomics, this one included; or 0 */
	struct vdev_buffer payload;
	struct vhca_sge remote;		/* the responder's memory */
	struct vdev_envelope *envelope;	/* of a datagram */
	union {
		__be32 imm;
		u32 invalidate_key;
		struct {
			u64 compare_add;
			u64 swap;	/* also what an atomic write stores */
		};
		struct {
			u8 placement;
			u8 level;
		} flush;
		u64 original;
		u8 rnr_timer;
	};
};

/* What became of a request. */
enum vdev_outcome {
	VDEV_NO_REPLY,
	VDEV_REPLIED,
	VDEV_MULTICAST,		/* it may have taken a long search, and many copies */
	VDEV_UNREADABLE,	/* its payload is gone, so it was never sent */
	VDEV_BAD_ADDRESS,	/* it names no entry of the address table */
};

/* Soft-RoCE and some adapters round a limit on reads and atomics up to a power of two. */
static inline u32 vdev_rd_atomic_room(u32 limit)
{
	return limit > 1 ? 2U << (31 - __builtin_clz(limit - 1)) : limit;
}

static inline bool vdev_packet_has_response(const struct vdev_packet *request)
{
	return request->kind >= VDEV_READ && request->kind <= VDEV_FLUSH;
}

/* The payload of the run's longest packet. */
static inline u32 vdev_packet_longest(const struct vdev_packet *packet)
{
	return min(packet->length, packet->mtu);
}

/* Would a QP whose path MTU is @mtu accept each packet of the run? */
static inline bool vdev_packet_fits(const struct vdev_packet *packet, u32 mtu)
{
	bool one_last_packet = (packet->flags & VDEV_LAST) && packet->length <= packet->mtu;

	return one_last_packet ? packet->length <= mtu : packet->mtu == mtu;
}

#endif
