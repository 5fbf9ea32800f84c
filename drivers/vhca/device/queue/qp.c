// SPDX-License-Identifier: GPL-2.0
/* These only change the state and post events. The QP's next pass flushes its queues. */

#include "qp.h"

void vdev_qp_set_error(struct vdev_qp *qp)
{
	WRITE_ONCE(qp->attr.state, VHCA_QPS_ERR);
	WRITE_ONCE(qp->sq.ring.header->flushing, true);
}

void vdev_qp_enter_error(struct vdev_qp *qp)
{
	if (vdev_qp_state(qp) != VHCA_QPS_ERR) {
		vdev_qp_set_error(qp);
		vdev_qp_schedule(qp);
	}
}

void vdev_qp_fatal(struct vdev_qp *qp)
{
	vdev_qp_enter_error(qp);
	if (!atomic_xchg(&qp->fatal_reported, 1))
		vdev_qp_event(qp, VHCA_EQE_QP_FATAL);
}

void vdev_qp_cqe_lost(struct vdev_qp *qp, struct vdev_cq *cq, u64 wr_id, u32 stack, int err)
{
	if (err == -ENOSPC && qp->monitor)
		qp->monitor->overrun(qp, cq, wr_id, stack);
	vdev_qp_fatal(qp);
}

void vdev_qp_enter_send_error(struct vdev_qp *qp)
{
	/* The responder may be entering ERR at the same time, and SQE must not replace that. */
	spin_lock(&qp->rq.lock);
	if (vdev_qp_state(qp) != VHCA_QPS_ERR)
		WRITE_ONCE(qp->attr.state, VHCA_QPS_SQE);
	spin_unlock(&qp->rq.lock);
}

void vdev_qp_check_drained(struct vdev_qp *qp)
{
	if (unlikely(qp->attr.draining) && qp->sq.done == qp->sq.started) {
		qp->attr.draining = false;
		/* Like a fence, a drain shows the consumer that no read is outstanding. */
		qp->sq.responses_fenced = qp->sq.responses_asked;
		if (qp->attr.notify_drained)
			vdev_qp_event(qp, VHCA_EQE_SQ_DRAINED);
	}
}
