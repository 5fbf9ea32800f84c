/* SPDX-License-Identifier: GPL-2.0 */
/* Private, validated copies of work queue entries. */

#ifndef _VDEV_WQE_H
#define _VDEV_WQE_H

#include "packet.h"
#include "ring.h"

/* What an opcode means. */
struct vdev_operation {
	u8 qp_types;		/* a bit for each enum vhca_qp_type that has it */
	u8 completion;		/* enum vhca_cqe_opcode */
	u8 packet;		/* enum vdev_packet_kind */
	u8 last_flags;		/* enum vdev_packet_flags, for the end of the message */
	bool has_response;	/* which is written to its buffer, if it has one */
	bool is_local;		/* it changes a key, and sends nothing */
};

extern const struct vdev_operation vdev_operations[VHCA_WQE_OPCODES];

/* The copy of what follows a WQE's header. It has the room that the queue's entries have. */
struct vdev_wqe_tail {
	union {
		struct vhca_sge *sge;
		u8 *bytes;
	};
	u32 room;
};

struct vdev_send_wqe {
	struct vhca_wqe_control control;
	const struct vdev_operation *operation;
	u32 length;
	u32 flush_length;
	bool is_inline;
	struct vdev_wqe_tail tail;
};

struct vdev_recv_wqe {
	u64 wr_id;
	enum vhca_cqe_status status;	/* unless success, there is only the wr_id */
	u64 length;
	struct vdev_wqe_tail tail;
};

/* For the WQEs of @ring, each of which starts with @header bytes. */
bool vdev_wqe_tail_alloc(struct vdev_wqe_tail *tail, const struct vdev_ring *ring, u32 header);

/* Whatever this returns, the WQE has its wr_id and an operation. */
enum vhca_cqe_status vdev_send_wqe_fetch(struct vdev_send_wqe *wqe, const struct vdev_ring *ring,
					 u32 index, enum vhca_qp_type type);
void vdev_recv_wqe_fetch(struct vdev_recv_wqe *wqe, const struct vdev_ring *ring, u32 index);

static inline bool vdev_is_atomic(enum vdev_packet_kind kind)
{
	return kind == VDEV_COMPARE_SWAP || kind == VDEV_FETCH_ADD;
}

#endif
