// SPDX-License-Identifier: GPL-2.0

#include "carrier.h"
#include "inspect.h"
#include "qp.h"

/* Under sq.lock. */
static enum vhca_wait send_wait(struct vdev_qp *qp)
{
	const struct vdev_sq_progress *at = &qp->sq.at;
	enum vhca_qp_state state = vdev_qp_state(qp);
	u32 unused;

	if (state == VHCA_QPS_ERR)
		return VHCA_WAIT_RESET;
	if (state == VHCA_QPS_RTS || state == VHCA_QPS_SQD) {
		if (at->rnr_waiting)
			return VHCA_WAIT_RECEIVE;
		if (at->unacked_psn != at->cursor_psn)
			return vdev_carrier_diagnose(qp, &unused);
		if (qp->sq.awaits_cq_room)
			return VHCA_WAIT_CQ_ROOM;
		if (qp->ledger && vdev_check_is_holding(qp))
			return VHCA_WAIT_CHECK;
	}
	/* A QP that only receives need go no further than RTR. */
	if (state != VHCA_QPS_RTS && state != VHCA_QPS_RTR)
		return VHCA_WAIT_RTS;
	return qp->sq.ring.depth && at->done - at->released == qp->sq.ring.depth ?
	       VHCA_WAIT_SIGNALED : VHCA_WAIT_NOTHING;
}

enum vhca_status vdev_inspect_qp(struct vdev *vdev, struct vhca_command *cmd)
{
	struct vdev_qp *qp = vdev_table_find(&vdev->qps, cmd->object);
	struct vhca_qp_view *view = &cmd->qp_view;

	if (!qp)
		return VHCA_BAD_OBJECT;

	spin_lock_bh(&qp->sq.lock);
	*view = (struct vhca_qp_view) {
		.state = vdev_qp_state(qp),
		.dest_qpn = qp->attr.dest_qpn,
		.send_cqn = qp->sq.cq->object.name,
		.recv_cqn = qp->rq.cq->object.name,
		.sends = qp->sq.at.posted - qp->sq.at.released,
		.send_psn = qp->sq.at.unacked_psn & VDEV_PSN_MASK,
		.retries = qp->sq.at.retries + qp->sq.at.rnr_retries,
	};
	view->wait = send_wait(qp);
	spin_unlock_bh(&qp->sq.lock);

	spin_lock_bh(&qp->rq.lock);
	view->receives = vdev_rq_posted(&qp->rq);
	view->recv_psn = qp->rq.at.expected_psn;
	spin_unlock_bh(&qp->rq.lock);
	return VHCA_OK;
}

enum vhca_status vdev_inspect_cq(struct vdev *vdev, struct vhca_command *cmd)
{
	static const enum vhca_cq_state states[] = {
		[VDEV_UNARMED] = VHCA_CQ_UNARMED,
		[VDEV_ARMED_SOLICITED] = VHCA_CQ_ARMED_SOLICITED,
		[VDEV_ARMED_NEXT] = VHCA_CQ_ARMED,
		[VDEV_EVENT_HELD] = VHCA_CQ_MODERATING,
	};
	struct vdev_cq *cq = vdev_table_find(&vdev->cqs, cmd->object);
	unsigned long flags;

	if (!cq)
		return VHCA_BAD_OBJECT;

	spin_lock_irqsave(&cq->lock, flags);
	cmd->cq_view = (struct vhca_cq_view) {
		.state = cq->dead ? VHCA_CQ_DEAD : states[cq->arm],
		.depth = cq->ring.depth,
		.unpolled = (cq->produced - READ_ONCE(cq->ring.header->consumer)) & cq->ring.mask,
	};
	spin_unlock_irqrestore(&cq->lock, flags);
	return VHCA_OK;
}

enum vhca_status vdev_inspect_eq(struct vdev *vdev, struct vhca_command *cmd)
{
	struct vdev_eq *eq = vdev_table_find(&vdev->eqs, cmd->object);
	unsigned long flags;

	if (!eq)
		return VHCA_BAD_OBJECT;

	spin_lock_irqsave(&eq->lock, flags);
	cmd->eq_view = (struct vhca_eq_view) { eq->armed, eq->produced - eq->consumed };
	spin_unlock_irqrestore(&eq->lock, flags);
	return VHCA_OK;
}
