/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Looks after QPs that no doorbell will wake: those in the error state, whose
 * new receives must be flushed, those that wait for room in their CQ, and those
 * whose CQ or adapter has died. With none of them, it does not run.
 */

#ifndef _VDEV_SWEEP_H
#define _VDEV_SWEEP_H

#include "host.h"

struct vdev_qp;

struct vdev_sweep {
	spinlock_t lock;	/* for the list, and the QPs' links in it */
	struct list_head watched;
	u32 count;
	atomic_t doomed;
	struct vdev_timer timer;
	struct vdev_work work;
};

void vdev_sweep_init(struct vdev_sweep *sweep);
void vdev_sweep_stop(struct vdev_sweep *sweep);

void vdev_sweep_watch(struct vdev_sweep *sweep, struct vdev_qp *qp);
void vdev_sweep_forget(struct vdev_sweep *sweep, struct vdev_qp *qp);
/* Any context. */
void vdev_sweep_for_doomed(struct vdev_sweep *sweep);

#endif
