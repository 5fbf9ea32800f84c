// SPDX-License-Identifier: GPL-2.0
/* Who still uses an MR or an address handle that is being destroyed. */

#include "device/mr.h"
#include "device/writes.h"
#include "findings.h"
#include "ledger.h"

static void report_user(struct vdev_qp *qp, const struct vdev_mr *mr, enum vhca_reason reason,
			u64 wr_id)
{
	struct vhca_finding finding = vdev_finding_on(qp, VHCA_FOUND_IN_USE, wr_id);

	finding.reason = reason;
	finding.key.key = mr->key;
	vdev_report(qp->vdev, &finding);
}

static bool uses_key(const struct vdev_send_wqe *wqe, u32 key)
{
	const struct vhca_sge *sge = wqe->tail.sge;

	for (u32 left = wqe->length; left && !wqe->is_inline; left -= sge++->length)
		if (sge->length && vdev_key_index(sge->key) == vdev_key_index(key))
			return true;
	return false;
}

static bool uses_ah(const struct vdev_send_wqe *wqe, u32 number)
{
	return wqe->control.datagram.ah_number == number;
}

/* A WQE stays in the ring until it is retrieved. The lock is let go, since a queue can be long. */
static bool find_send(struct vdev_qp *qp, bool (*uses)(const struct vdev_send_wqe *, u32),
		      u32 object, u64 *wr_id)
{
	const struct vdev_send_wqe *wqe = &qp->ledger->wqe;
	bool found = false;
	u32 index, end;

	spin_lock_bh(&qp->sq.lock);
	vdev_sq_follow_doorbell(qp);
	index = vdev_ledger_retrieved_sends(qp);
	end = qp->sq.at.posted;
	spin_unlock_bh(&qp->sq.lock);

	for (; !found && index != end; index++) {
		spin_lock_bh(&qp->sq.lock);
		found = (s32)(index - vdev_ledger_retrieved_sends(qp)) >= 0 &&
			vdev_ledger_fetch(qp, index) && uses(wqe, object);
		*wr_id = wqe->control.wr_id;
		spin_unlock_bh(&qp->sq.lock);
		cond_resched();
	}
	return found;
}

static bool wqe_uses(const struct vdev_ring *ring, u32 index, const struct vdev_mr *mr, u64 *wr_id)
{
	struct vhca_recv_wqe wqe;
	struct vhca_sge sge;
	u32 count;

	vdev_ring_read(ring, index, 0, &wqe, sizeof(wqe));
	*wr_id = wqe.wr_id;
	count = min_t(u32, wqe.data.num_sge, (BIT(ring->entry_shift) - sizeof(wqe)) / sizeof(sge));
	for (u32 i = 0; i < count; i++) {
		vdev_ring_read(ring, index, sizeof(wqe) + i * sizeof(sge), &sge, sizeof(sge));
		if (sge.length && sge.key == mr->key)
			return true;
	}
	return false;
}

/* Only commands replace a ring, and any contents are safe, so the search needs no lock. */
static bool find_receive(struct vdev_qp *qp, const struct vdev_mr *mr, u64 *wr_id)
{
	struct vdev_rq *rq = &qp->rq;
	const struct vdev_ring *ring = rq->srq ? &rq->srq->ring : &rq->ring;
	u32 first, end;

	spin_lock_bh(&rq->lock);
	if (rq->srq) {
		first = READ_ONCE(rq->srq->taken);
		end = first + vdev_rq_posted(rq);
	} else {
		first = vdev_ledger_retrieved(qp, ring, rq->at.done);
		end = rq->at.done + vdev_rq_posted(rq);
	}
	spin_unlock_bh(&rq->lock);

	for (; first != end; first++)
		if (wqe_uses(ring, first, mr, wr_id))
			return true;
	return false;
}

/* A QP in these states touches no memory again. */
static bool is_stopped(const struct vdev_qp *qp)
{
	enum vhca_qp_state state = vdev_qp_state(qp);

	return state == VHCA_QPS_ERR || state == VHCA_QPS_RESET;
}

static void check_qp(struct vdev_qp *qp, const struct vdev_mr *mr, struct vdev_srq **searched,
		     s64 *budget)
{
	u64 wr_id;

	if (is_stopped(qp))
		return;

	if (qp->pdn == mr->pdn && find_send(qp, uses_key, mr->key, &wr_id)) {
		report_user(qp, mr, VHCA_REASON_SEND, wr_id);
		vdev_ledger_finish(qp, budget);
	}
	if (qp->rq.rights.pdn != mr->pdn || (qp->rq.srq && qp->rq.srq == *searched))
		return;
	*searched = qp->rq.srq;
	if (find_receive(qp, mr, &wr_id))
		report_user(qp, mr, VHCA_REASON_RECEIVE, wr_id);
}

/* For the checks of all adapters, since a QP's peer may be on another. */
static void abandon_qps(struct vdev *vdev, u32 pdn)
{
	unsigned long number;
	struct vdev_qp *qp;

	xa_for_each(&vdev->qps.objects, number, qp) {
		if (qp->pdn == pdn || qp->rq.rights.pdn == pdn)
			WRITE_ONCE(qp->is_abandoned, true);
		cond_resched();
	}
}

void vdev_check_region_going(struct vdev *vdev, const struct vdev_mr *mr, bool at_exit)
{
	s64 budget = VDEV_FINISHING_BUDGET;
	struct vdev_srq *searched = NULL;
	unsigned long number;
	struct vdev_qp *qp;

	if (at_exit && vdev_writes_are_logged())
		abandon_qps(vdev, mr->pdn);
	if (!vdev->checking)
		return;

	xa_for_each(&vdev->qps.objects, number, qp) {
		if (qp->ledger && !at_exit && mr->kind != VHCA_MR_DMA)
			check_qp(qp, mr, &searched, &budget);
		else if (qp->pdn == mr->pdn)
			vdev_ledger_finish(qp, &budget);
		cond_resched();
	}
	vdev_bury_key(vdev, mr->key);
}

enum vhca_status vdev_check_ah_going(struct vdev *vdev, struct vhca_command *cmd)
{
	struct vhca_finding finding;
	unsigned long number;
	struct vdev_qp *qp;
	u64 wr_id;

	xa_for_each(&vdev->qps.objects, number, qp) {
		if (qp->ledger && qp->type == VHCA_QP_UD && qp->pdn == cmd->value &&
		    !is_stopped(qp) && find_send(qp, uses_ah, cmd->object, &wr_id)) {
			finding = vdev_finding_on(qp, VHCA_FOUND_AH_IN_USE, wr_id);
			vdev_report(vdev, &finding);
		}
		cond_resched();
	}
	return VHCA_OK;
}
