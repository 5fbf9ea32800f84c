// SPDX-License-Identifier: GPL-2.0
/* Receives have no doorbell, so they are checked as they complete. */

#include "explain.h"
#include "findings.h"
#include "ledger.h"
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

/* Under the CQ's lock. @posted includes the receive that is completing. */
static void check_depth(struct vdev_qp *qp, u32 posted)
{
	struct vdev_ledger *ledger = qp->ledger;
	struct vdev_rq *rq = &qp->rq;
	u32 end = rq->at.done + posted, one_too_old = end - rq->ring.depth - 1;
	struct vhca_finding finding;

	if (posted > rq->ring.depth || end - ledger->receives_retrieved <= rq->ring.depth ||
	    !vdev_lookout_is_unretrieved(rq->cq, ledger->receive_cqes[one_too_old & rq->ring.mask]))
		return;

	finding = vdev_finding_on(qp, VHCA_FOUND_OVERPOSTED, 0);
	vdev_ring_read(&rq->ring, end - 1, 0, &finding.wr_id, sizeof(finding.wr_id));
	finding.reason = VHCA_REASON_RECEIVE;
	finding.queue.depth = rq->ring.depth;
	finding.queue.outstanding = end - ledger->receives_retrieved;
	vdev_report(qp->vdev, &finding);
}

static void check_queue(struct vdev_qp *qp)
{
	struct vdev_rq *rq = &qp->rq;
	u32 posted = vdev_rq_posted(rq);
	unsigned long flags;

	spin_lock_irqsave(&rq->cq->lock, flags);
	vdev_ledger_follow_receives(qp, vdev_lookout_consumer(rq->cq));
	check_depth(qp, posted);
	vdev_lookout_check_room(rq->cq, qp, rq->wqe.wr_id, posted);
	spin_unlock_irqrestore(&rq->cq->lock, flags);
}

void vdev_check_receive(struct vdev_qp *qp, enum vhca_cqe_status status)
{
	struct vdev_cq *send_cq = qp->sq.cq;
	unsigned long flags;

	if (status == VHCA_CQE_LOC_PROT_ERR)
		explain_receive(qp);
	if (status)
		return;
	if (!qp->rq.srq)
		check_queue(qp);

	spin_lock_irqsave(&send_cq->lock, flags);
	vdev_rounds_reply(&send_cq->lookout->rounds);
	spin_unlock_irqrestore(&send_cq->lock, flags);
}

bool vdev_check_write_receive(struct vdev_qp *qp, const struct vhca_cqe *cqe, bool solicited)
{
	struct vdev_ledger *ledger = qp->ledger;
	struct vdev_rq *rq = &qp->rq;
	bool written;
	u32 index;

	written = vdev_lookout_write(rq->cq, qp, cqe, solicited, &index);
	if (rq->srq)
		return written;

	ledger->receive_cqes[(rq->at.done - 1) & rq->ring.mask] = index;
	if (rq->at.done - ledger->receives_retrieved > rq->ring.mask + 1)
		ledger->receives_retrieved++;
	return written;
}
