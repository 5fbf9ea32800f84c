/* SPDX-License-Identifier: GPL-2.0 */
/* Work queues: a QP's two, and an SRQ. */

#ifndef _VHCA_HCA_WQ_H
#define _VHCA_HCA_WQ_H

#include "ring.h"

/* A process fills its own rings, so all but @ring and @max_sge are for the kernel's. */
struct vhca_wq {
	struct vhca_ring ring;
	u32 max_sge;
	spinlock_t lock;	/* for @posted, and the doorbell */
	u32 posted;
	atomic_t retrieved;	/* written by poll */
	u32 flushed;		/* salvage.c's, also for a process */
};

int vhca_wq_create(struct vhca_dev *dev, struct vhca_wq *wq, u32 depth, u32 header, u32 sges,
		   u32 bytes, struct ib_udata *udata);
void vhca_wq_reset(struct vhca_wq *wq);

/* The rest is for kernel consumers, under the lock. */
u32 vhca_wq_outstanding(const struct vhca_wq *wq);
int vhca_wq_write_sges(const struct vhca_wq *wq, struct vhca_wqe_data *data,
		       const struct ib_sge *sg_list, int num_sge);
u32 vhca_wq_publish(struct vhca_wq *wq);
int vhca_wq_write_receives(struct vhca_wq *wq, const struct ib_recv_wr *wr,
			   const struct ib_recv_wr **bad_wr);

/* These two order the device's use of the slots, seen through its CQE, before a new post. */

static inline void vhca_wq_retire(struct vhca_wq *wq, u32 wqes_done)
{
	atomic_set_release(&wq->retrieved, wqes_done);
}

static inline void vhca_wq_retire_one(struct vhca_wq *wq)
{
	atomic_inc_return_release(&wq->retrieved);
}

#endif
