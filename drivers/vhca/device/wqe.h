/* SPDX-License-Identifier: GPL-2.0 */
/* Private, validated copies of work queue entries. */

#ifndef _VDEV_WQE_H
#define _VDEV_WQE_H

#include "packet.h"
#include "ring.h"

/* What an opcode means. */
struct vdev_operation {
	u8 packet;		/* enum vdev_packet_kind */
	u8 completion;		/* enum vhca_cqe_opcode */
	bool immediate;
	bool has_response;	/* a read or an atomic: its buffer is written */
};

struct vdev_send_wqe {
	struct vhca_wqe_control control;
	const struct vdev_operation *operation;
	u32 length;
	bool is_inline;
	union {
		struct vhca_sge sge[VHCA_MAX_SGE];
		u8 bytes[VHCA_MAX_INLINE];
	};
};

struct vdev_recv_wqe {
	u64 wr_id;
	u64 length;
	struct vhca_sge sge[VHCA_MAX_SGE];
};

/* Whatever these return, the wr_id is there, and a send WQE has an operation. */
enum vhca_cqe_status vdev_send_wqe_fetch(struct vdev_send_wqe *wqe, const struct vdev_ring *ring,
					 u32 index);
enum vhca_cqe_status vdev_recv_wqe_fetch(struct vdev_recv_wqe *wqe, const struct vdev_ring *ring,
					 u32 index);

static inline bool vdev_is_atomic(enum vdev_packet_kind kind)
{
	return kind == VDEV_COMPARE_SWAP || kind == VDEV_FETCH_ADD;
}

#endif
