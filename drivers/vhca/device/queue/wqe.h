/* SPDX-License-Identifier: GPL-2.0 */
/* The opcodes, and the device's private, validated copies of WQEs. */

#ifndef _VDEV_QUEUE_WQE_H
#define _VDEV_QUEUE_WQE_H

#include "device/burst.h"
#include "ring.h"

/* What a send opcode does. */
struct vdev_operation {
	u8 qp_types;		/* a bit for each enum vhca_qp_type that has it */
	u8 cqe_opcode;
	u8 kind;		/* enum vdev_packet_kind */
	u8 last_flags;		/* enum vdev_burst_flags, for the end of the message */
	u16 remote_access;	/* that its rkey must permit; 0 if it has no rkey */
	bool has_response;	/* which is written to its SGEs, if it has any */
	bool is_local;		/* it changes a key, and sends nothing */
};

extern const struct vdev_operation vdev_operations[VHCA_WQE_OPCODES];

/* A copy of what follows a WQE's header: SGEs or inline data. */
struct vdev_wqe_tail {
	union {
		struct vhca_sge *sge;
		u8 *bytes;
	};
	u32 size;	/* as in the ring's entries */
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
	u32 stack;
	enum vhca_cqe_status status;	/* unless it is success, the rest is not valid */
	u64 length;
	struct vdev_wqe_tail tail;
};

enum {
	VDEV_FAULT_NONE,
	VDEV_FAULT_PENDING,
	VDEV_FAULT_FAILED,		/* the request is to fail when it is repeated */
	VDEV_FAULT_FAILED_REQUEST,	/* and has */
};

/* See transport/paging.c. The bit fields keep a QP within 2 KiB. */
struct vdev_page_fault {
	struct vdev_miss miss;
	u32 state : 2;
	u32 rnr_timer : 5;	/* for the next NAK on the wire */
	u32 psn : 24;		/* of the packet that has met it, at an RC responder */
	u32 receive_end;	/* of a fault in a receive: the offset up to which it is needed */
};

/* For the WQEs of @ring, each of which starts with @header bytes. */
bool vdev_wqe_alloc_tail(struct vdev_wqe_tail *tail, const struct vdev_ring *ring, u32 header);

/* Even if this fails, @wqe has its wr_id and an operation. */
enum vhca_cqe_status vdev_wqe_fetch_send(struct vdev_send_wqe *wqe, const struct vdev_ring *ring,
					 u32 index, enum vhca_qp_type type);
void vdev_wqe_fetch_recv(struct vdev_recv_wqe *wqe, const struct vdev_ring *ring, u32 index);

/* The SGEs of a well-formed @wqe, up to the last that has a length. */
static inline u32 vdev_wqe_sges(const struct vdev_send_wqe *wqe)
{
	u32 count = 0;

	for (u32 left = wqe->is_inline ? 0 : wqe->length; left; count++)
		left -= wqe->tail.sge[count].length;
	return count;
}

/* The rights that a flush needs, or 0 if @placement is invalid. */
static inline u32 vdev_flush_access(u8 placement)
{
	if (placement & ~(VHCA_FLUSH_TO_GLOBAL | VHCA_FLUSH_TO_PERSISTENT))
		return 0;
	return (placement & VHCA_FLUSH_TO_GLOBAL ? VHCA_ACCESS_FLUSH : 0) |
	       (placement & VHCA_FLUSH_TO_PERSISTENT ? VHCA_ACCESS_PERSIST : 0);
}

/* The rights that the rkey of @operation must have. @placement counts only for a flush. */
static inline u32 vdev_remote_access(const struct vdev_operation *operation, u8 placement)
{
	return operation->kind == VDEV_FLUSH ? vdev_flush_access(placement) :
					       operation->remote_access;
}

/* The range of the peer's memory that @wqe names, if its operation has remote_access. */
static __always_inline struct vhca_sge vdev_wqe_remote(const struct vdev_send_wqe *wqe)
{
	const struct vhca_wqe_control *control = &wqe->control;
	enum vdev_packet_kind kind = wqe->operation->kind;
	u64 addr = control->remote_addr;

	if (likely(kind <= VDEV_READ))
		return (struct vhca_sge) { addr, wqe->length, control->rdma.rkey };
	if (kind == VDEV_FLUSH)
		return (struct vhca_sge) { addr, wqe->flush_length, control->flush.rkey };
	if (kind == VDEV_ATOMIC_WRITE)
		return (struct vhca_sge) { addr, sizeof(u64), control->rdma.rkey };
	return (struct vhca_sge) { addr, sizeof(u64), control->atomic.rkey };
}

#endif
