/* SPDX-License-Identifier: GPL-2.0 */
/* Work queues: a QP's two, and an SRQ. */

#ifndef _VHCA_HCA_WQ_H
#define _VHCA_HCA_WQ_H

#include "ring.h"

struct vhca_wq {
	struct vhca_ring ring;
	spinlock_t lock;	/* for a kernel consumer's posts, and the doorbell */
	u32 flushed;		/* salvage.c's */
};

int vhca_wq_create(struct vhca_dev *dev, struct vhca_wq *wq, u32 depth, u32 header, u32 sges,
		   u32 bytes, struct ib_udata *udata);
/* Takes the lock. */
void vhca_wq_clear(struct vhca_wq *wq);
/* For kernel consumers, under the lock. */
int vhca_wq_post_receives(struct vhca_wq *wq, const struct ib_recv_wr *wr,
			  const struct ib_recv_wr **bad_wr);

#endif
