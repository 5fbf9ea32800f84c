// SPDX-License-Identifier: GPL-2.0
/* Receives have no doorbell, so they are checked as they complete. */

#include "explain.h"
#include "findings.h"
#include "lookout.h"

static void explain_receive(struct vdev_qp *qp)
{
	struct vdev_rq *rq = &qp->rq;
	struct vhca_finding finding = vdev_finding_on(qp, VHCA_FOUND_BAD_KEY, rq->wqe.wr_id);
	struct vdev_buffer buffer = vdev_buffer_of(&rq->rights, rq->wqe.tail.sge,
						   VHCA_ACCESS_LOCAL_WRITE, 0);

	finding.opcode = VHCA_FINDING_RECV;
	if (vdev_explain_buffer(qp->vdev, &buffer, rq->wqe.length, &finding))
		vdev_report(qp->vdev, &finding);
}

void vdev_check_request_length(struct vdev_qp *qp, const struct vdev_packet *request)
{
	struct vhca_finding finding = vdev_finding_on(qp, VHCA_FOUND_BAD_MTU, 0);

	finding.reason = VHCA_REASON_PACKET_LENGTH;
	finding.opcode = VHCA_FINDING_RECV;
	finding.peer = (typeof(finding.peer)) { qp->attr.dest_qpn, qp->attr.mtu, request->length };
	vdev_report(qp->vdev, &finding);
}

void vdev_check_receive(struct vdev_qp *qp, enum vhca_cqe_status status)
{
	struct vdev_cq *send_cq = qp->sq.cq;
	struct vdev_rq *rq = &qp->rq;
	unsigned long flags;

	if (status == VHCA_CQE_LOC_PROT_ERR)
		explain_receive(qp);
	if (status)
		return;
	if (!rq->srq) {
		spin_lock_irqsave(&rq->cq->lock, flags);
		vdev_lookout_check_room(rq->cq, qp, rq->wqe.wr_id, vdev_rq_posted(rq));
		spin_unlock_irqrestore(&rq->cq->lock, flags);
	}

	spin_lock_irqsave(&send_cq->lock, flags);
	vdev_rounds_reply(&send_cq->lookout->rounds);
	spin_unlock_irqrestore(&send_cq->lock, flags);
}

bool vdev_check_write_receive(struct vdev_qp *qp, const struct vhca_cqe *cqe, bool solicited)
{
	return vdev_lookout_write(qp->rq.cq, qp, cqe, solicited);
}
