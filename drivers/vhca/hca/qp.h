/* SPDX-License-Identifier: GPL-2.0 */
/* Queue pairs. */

#ifndef _VHCA_HCA_QP_H
#define _VHCA_HCA_QP_H

#include "ring.h"

/* A process fills its own rings, so all but @ring and @max_sge are for kernel QPs. */
struct vhca_wq {
	struct vhca_ring ring;
	u32 max_sge;
	spinlock_t lock;	/* for @posted, and the doorbell */
	u32 posted;
	u32 retrieved;		/* written by poll, under the CQ's lock */
};

struct vhca_qp {
	struct ib_qp ibqp;
	struct vhca_wq sq;
	struct vhca_wq rq;
	u32 max_inline;
	bool is_user;
	bool signal_all;

	struct mutex mutex;	/* for the rest */
	/* As last set. If the device has since moved to the error state, the SQ says so. */
	enum ib_qp_state state;
	struct rdma_ah_attr path;
};

static inline struct vhca_qp *to_vhca_qp(struct ib_qp *ibqp)
{
	return container_of(ibqp, struct vhca_qp, ibqp);
}

static inline void vhca_wq_retire(struct vhca_wq *wq, u32 wqes_done)
{
	/* Orders the device's use of the slots, seen through its CQE, before a new post. */
	smp_store_release(&wq->retrieved, wqes_done);
}

extern const struct ib_device_ops vhca_qp_ops;
extern const struct ib_device_ops vhca_post_ops;

#endif
