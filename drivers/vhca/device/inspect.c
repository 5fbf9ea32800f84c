// SPDX-License-Identifier: GPL-2.0
/* The commands that tell what an object is doing, or waiting for. */

#include "commands.h"

static enum vhca_wait vdev_inspect_wait(struct vdev_qp *qp)
{
	enum vhca_qp_state state = vdev_qp_state(qp);
	const struct vdev_sq *sq = &qp->sq;
	u32 unused;

	if (state == VHCA_QPS_ERR)
		return VHCA_WAIT_RESET;
	if (state == VHCA_QPS_RTS || state == VHCA_QPS_SQD) {
		if (sq->rnr_waiting)
			return VHCA_WAIT_RECEIVE;
		if (sq->unacked_psn != sq->cursor_psn)
			return vdev_xmit_diagnose(qp, &unused);
		if (sq->awaits_cq_room)
			return VHCA_WAIT_CQ_ROOM;
		if (qp->monitor && (sq->completed != sq->done || !qp->monitor->may_start(qp)))
			return VHCA_WAIT_CHECK;
	}
	/* A QP that only receives need go no further than RTR. */
	if (state != VHCA_QPS_RTS && state != VHCA_QPS_RTR)
		return VHCA_WAIT_RTS;
	if (sq->ring.depth && sq->done - sq->released == sq->ring.depth)
		return VHCA_WAIT_SIGNALED;
	return VHCA_WAIT_NOTHING;
}

enum vhca_status vdev_inspect_qp(struct vdev_qp *qp, struct vhca_command *cmd)
{
	spin_lock_bh(&qp->sq.lock);
	cmd->qp_view = (struct vhca_qp_view) {
		.state = vdev_qp_state(qp),
		.wait = vdev_inspect_wait(qp),
		.dest_qpn = qp->attr.dest_qpn,
		.send_cqn = qp->sq.cq->object.number,
		.recv_cqn = qp->rq.cq->object.number,
		.sends = qp->sq.posted - qp->sq.released,
		.send_psn = qp->sq.unacked_psn & VDEV_PSN_MASK,
		.retries = qp->sq.retries + qp->sq.rnr_retries,
	};
	spin_unlock_bh(&qp->sq.lock);

	spin_lock_bh(&qp->rq.lock);
	cmd->qp_view.receives = vdev_rq_posted(&qp->rq);
	cmd->qp_view.recv_psn = qp->rq.expected_psn;
	spin_unlock_bh(&qp->rq.lock);
	return VHCA_OK;
}

enum vhca_status vdev_inspect_cq(struct vdev_cq *cq, struct vhca_command *cmd)
{
	unsigned long flags;

	spin_lock_irqsave(&cq->lock, flags);
	cmd->cq_view = (struct vhca_cq_view) {
		.state = cq->dead ? VHCA_CQ_DEAD : cq->arm,
		.depth = cq->ring.depth,
		.unpolled = (cq->produced - READ_ONCE(cq->ring.header->consumer)) & cq->ring.mask,
	};
	spin_unlock_irqrestore(&cq->lock, flags);
	return VHCA_OK;
}

enum vhca_status vdev_inspect_eq(struct vdev_eq *eq, struct vhca_command *cmd)
{
	unsigned long flags;

	spin_lock_irqsave(&eq->lock, flags);
	cmd->eq_view = (struct vhca_eq_view) { eq->armed, eq->produced - eq->consumed };
	spin_unlock_irqrestore(&eq->lock, flags);
	return VHCA_OK;
}
