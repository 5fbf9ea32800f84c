// SPDX-License-Identifier: GPL-2.0

#include "qp.h"

void vdev_rq_reset(struct vdev_rq *rq)
{
	memset(&rq->at, 0, sizeof(rq->at));
	vdev_ring_release(&rq->ring, 0);
}

bool vdev_rq_has_receive(struct vdev_qp *qp)
{
	struct vdev_rq *rq = &qp->rq;
	/* Pairs with the producer's release, which follows the WQEs. */
	u32 claimed = smp_load_acquire(&rq->ring.header->producer);
	u32 posted = rq->at.done;

	if (!vdev_ring_follow(&rq->ring, &posted, claimed, rq->at.done + rq->ring.depth))
		vdev_qp_fatal(qp);
	return posted != rq->at.done;
}

/* Completes the oldest receive, which is in rq->wqe. */
void vdev_rq_complete(struct vdev_qp *qp, struct vhca_cqe *cqe, bool solicited)
{
	struct vdev_rq *rq = &qp->rq;

	WRITE_ONCE(rq->at.done, rq->at.done + 1);
	vdev_ring_release(&rq->ring, rq->at.done);
	cqe->wr_id = rq->wqe.wr_id;
	cqe->opcode |= VHCA_CQE_RECV;
	cqe->source_qpn = qp->attr.dest_qpn;
	cqe->wqes_done = rq->at.done;
	vdev_qp_complete(qp, rq->cq, cqe, solicited);
}

/* Flushes a slice of the queue. Returns true if there may be more. */
bool vdev_rq_flush(struct vdev_qp *qp)
{
	struct vdev_rq *rq = &qp->rq;

	for (int left = VDEV_SLICE_WQES; left; left--) {
		if (!vdev_rq_has_receive(qp))
			return false;
		vdev_recv_wqe_fetch(&rq->wqe, &rq->ring, rq->at.done);
		vdev_rq_complete(qp, &(struct vhca_cqe) { .status = VHCA_CQE_WR_FLUSH_ERR }, false);
	}
	return true;
}
