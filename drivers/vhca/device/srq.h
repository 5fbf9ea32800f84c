/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Shared receive queues.
 *
 * QPs take receives in order and complete them in any. A receive that is taken
 * has been copied, so whichever completes frees the oldest slot:
 *
 *	released <= taken <= posted
 */

#ifndef _VDEV_SRQ_H
#define _VDEV_SRQ_H

#include "eq.h"
#include "wqe.h"

struct vdev_srq {
	struct vdev_object object;
	u32 pdn;
	u32 users;
	struct vdev_source events;

	spinlock_t lock;	/* for the rest */
	struct vdev_ring ring;
	u32 released;
	u32 taken;
	u32 abandoned;
	u32 limit;
	bool dead;
};

enum vdev_take_result {
	VDEV_TAKEN,
	VDEV_QUEUE_EMPTY,
	VDEV_QUEUE_CORRUPT,
};

enum vhca_status vdev_srq_create(struct vdev *vdev, struct vhca_command *cmd);
enum vhca_status vdev_srq_resize(struct vdev *vdev, struct vhca_command *cmd);
enum vhca_status vdev_srq_arm(struct vdev *vdev, struct vhca_command *cmd);
enum vhca_status vdev_srq_query(struct vdev *vdev, struct vhca_command *cmd);
enum vhca_status vdev_srq_destroy(struct vdev *vdev, struct vhca_command *cmd);

enum vdev_take_result vdev_srq_take(struct vdev_srq *srq, struct vdev_recv_wqe *wqe);
/* Frees a slot, for a receive that was taken. */
void vdev_srq_release(struct vdev_srq *srq);
/* Tells the driver of a released receive that it will never poll. */
void vdev_srq_abandon(struct vdev_srq *srq);

#endif
