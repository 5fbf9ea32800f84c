/* SPDX-License-Identifier: GPL-2.0 */
/* Shared receive queues. */

#ifndef _VHCA_HCA_SRQ_H
#define _VHCA_HCA_SRQ_H

#include "wq.h"

struct vhca_srq {
	struct ib_srq ibsrq;
	u32 srqn;
	struct mutex mutex;	/* for replacing the ring, which also takes wq.lock */
	struct vhca_wq wq;
	struct vhca_ring *successor;	/* while a kernel SRQ is being resized; under wq.lock */
};

static inline struct vhca_srq *to_vhca_srq(struct ib_srq *ibsrq)
{
	return container_of(ibsrq, struct vhca_srq, ibsrq);
}

/* From a kernel consumer's poll, with interrupts off. */
static inline void vhca_srq_free_slots(struct vhca_srq *srq, u32 count)
{
	spin_lock(&srq->wq.lock);
	vhca_srq_retire(&srq->wq.ring, count);
	spin_unlock(&srq->wq.lock);
}

extern const struct ib_device_ops vhca_srq_ops;

#endif
