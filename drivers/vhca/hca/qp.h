/* SPDX-License-Identifier: GPL-2.0 */
/* Queue pairs. */

#ifndef _VHCA_HCA_QP_H
#define _VHCA_HCA_QP_H

#include "owner.h"
#include "wq.h"

struct vhca_qp {
	struct ib_qp ibqp;
	struct vhca_wq sq;
	struct vhca_wq rq;	/* has no ring if the QP has an SRQ */
	u32 max_inline;
	bool is_user;
	bool is_stock;		/* its process lacks libvhca */
	bool signal_all;
	struct vhca_owner owner;

	struct mutex mutex;	/* for the rest */
	/* As last set. If the device has since moved to the error state, the SQ says so. */
	enum ib_qp_state state;
	struct rdma_ah_attr path;
	u32 rung;		/* the producer index of a process's last doorbell */
	/* "rdma resource" can still find a QP just after it has been destroyed. */
	bool destroyed;
	bool is_salvaged;
};

static inline struct vhca_qp *to_vhca_qp(struct ib_qp *ibqp)
{
	return container_of(ibqp, struct vhca_qp, ibqp);
}

static inline struct ib_qp_cap vhca_qp_cap(const struct vhca_qp *qp)
{
	return (struct ib_qp_cap) {
		.max_send_wr = qp->sq.ring.depth,
		.max_recv_wr = qp->rq.ring.depth,
		.max_send_sge = qp->sq.ring.max_sge,
		.max_recv_sge = qp->rq.ring.max_sge,
		.max_inline_data = qp->max_inline,
	};
}

extern const struct ib_device_ops vhca_qp_ops;
extern const struct ib_device_ops vhca_qp_attr_ops;
extern const struct ib_device_ops vhca_post_ops;

int vhca_post_for_process(struct vhca_qp *qp);
void vhca_qp_purge(struct vhca_qp *qp);
void vhca_qp_fail_processes(struct vhca_dev *dev);

#endif
