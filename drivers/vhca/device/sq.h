/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The send queue: which WQEs are under way, and completing them.
 *
 * Its indices, in order:
 *
 *	released <= done <= started <= posted
 *
 * Slots below @released are free again, and those up to @done wait for a CQE to
 * free them. Each WQE from @done to @started has a struct vdev_request.
 */

#ifndef _VDEV_SQ_H
#define _VDEV_SQ_H

#include "wqe.h"

#define VDEV_SQ_WINDOW 32

struct vdev_qp;

/* What is remembered of a WQE from its start to its completion. */
struct vdev_request {
	u64 wr_id;
	const struct vdev_operation *operation;
	u32 length;
	u32 first_psn;
	u8 status;	/* once it is not success, the request only awaits its turn to fail */
	bool signaled;
};

/* Everything that a reset clears. */
struct vdev_sq_progress {
	u32 released;
	u32 done;
	u32 started;
	u32 posted;
	u32 responses_due;	/* requests under way that have a response */
	u32 next_psn;		/* for the next WQE to start */

	/* The requester's: see requester.c. */
	u32 cursor;
	u32 cursor_psn;
	u32 unacked_psn;
	u32 unsent_psn;
	u8 retries;
	u8 rnr_retries;
	bool rnr_waiting;
	u64 deadline;

	bool wqe_valid;
	u32 wqe_index;
};

struct vdev_sq {
	u32 doorbell;		/* the latest index rung; written without the lock */

	spinlock_t lock;	/* for the rest */
	struct vdev_ring ring;
	struct vdev_cq *cq;
	bool signal_all;
	struct vdev_route route;
	struct vdev_timer timer;
	struct vdev_sq_progress at;
	struct vdev_send_wqe wqe;
	struct vdev_request requests[VDEV_SQ_WINDOW];
};

static inline struct vdev_request *vdev_sq_request(struct vdev_sq *sq, u32 index)
{
	return &sq->requests[index % VDEV_SQ_WINDOW];
}

void vdev_sq_reset(struct vdev_sq *sq);
void vdev_sq_follow_doorbell(struct vdev_qp *qp);

bool vdev_sq_start(struct vdev_qp *qp);
bool vdev_sq_load(struct vdev_qp *qp, u32 index);
struct vdev_buffer vdev_sq_buffer(struct vdev_qp *qp, u32 offset);

bool vdev_sq_complete(struct vdev_qp *qp);
void vdev_sq_fail(struct vdev_qp *qp, enum vhca_cqe_status status);
bool vdev_sq_flush(struct vdev_qp *qp);

#endif
