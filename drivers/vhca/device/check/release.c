// SPDX-License-Identifier: GPL-2.0
/* A send request's way out of the ledger: held to its round's end, looked at again, completed. */

#include "explain.h"
#include "findings.h"
#include "ledger.h"
#include "lookout.h"

bool vdev_check_is_holding(struct vdev_qp *qp)
{
	return qp->ledger->starts || qp->ledger->shown != qp->sq.at.reported;
}

void vdev_check_collect(struct vdev_qp *qp)
{
	struct vdev_ledger *ledger = qp->ledger;
	struct vdev_sq *sq = &qp->sq;

	for (; sq->at.reported != sq->at.done; sq->at.reported++) {
		u32 index = sq->at.reported;
		/* What is flushed may never have been admitted. */
		struct vdev_record *record = index == ledger->admitted ? vdev_ledger_add(qp) :
									 vdev_record(qp, index);

		record->request = *vdev_sq_request(sq, index);
		if (record->request.status) {
			vdev_explain_failure(qp, index, record->request.status);
		} else if (record->request.signaled && !vdev_ledger_is_hurried(qp, index)) {
			record->is_held = true;
			ledger->held++;
			vdev_lookout_hold(sq->cq, qp, record->request.wr_id);
		}
	}
}

static void verify(struct vdev_qp *qp, u32 index)
{
	struct vdev_record *record = vdev_record(qp, index);
	const struct vdev_send_wqe *wqe = &qp->ledger->wqe;
	u32 length = record->print.length;
	struct vhca_finding finding;
	struct vdev_buffer buffer;

	/* A QP in error has no more use for its buffers, and its owner may know. */
	if (!length || record->request.status || vdev_qp_state(qp) == VHCA_QPS_ERR ||
	    !vdev_ledger_fetch(qp, index) || wqe->is_inline || wqe->length != length)
		return;

	qp->ledger->spent += vdev_fingerprint_cost(length);
	finding = vdev_finding_on(qp, VHCA_FOUND_CHANGED, record->request.wr_id);
	buffer = vdev_ledger_buffer(qp);
	if (vdev_fingerprint_differs(&record->print, &buffer, &finding.change.offset,
				     &finding.change.span)) {
		finding.reason = record->request.signaled ? VHCA_REASON_SIGNALED :
							    VHCA_REASON_UNSIGNALED;
		finding.opcode = record->request.operation;
		finding.change.address = wqe->tail.sge[0].addr;
		finding.change.length = length;
		vdev_report(qp->vdev, &finding);
		record->print.length = 0;
	}
}

static void write_cqe(struct vdev_qp *qp, const struct vdev_record *record)
{
	struct vdev_ledger *ledger = qp->ledger;
	struct vhca_cqe cqe = vdev_sq_release(qp, &record->request, ledger->shown);

	if (!vdev_lookout_write(qp->sq.cq, qp, &cqe, false))
		vdev_qp_fatal(qp);
	ledger->rechecked = ledger->shown;
	if ((s32)(ledger->shown - ledger->unsignaled_from) > 0)
		ledger->unsignaled_from = ledger->shown;
}

static bool has_cqe(const struct vdev_record *record)
{
	return record->request.signaled || record->request.status;
}

static void show(struct vdev_qp *qp)
{
	struct vdev_ledger *ledger = qp->ledger;
	const struct vdev_record *record = vdev_record(qp, ledger->shown);
	struct vdev_cq *cq = qp->sq.cq;
	unsigned long flags;

	if (ledger->hurried == ledger->shown++)
		ledger->hurried++;
	/* Before the CQE, at the sight of which its owner may post on another QP. */
	if (record->is_owed || record->is_held) {
		spin_lock_irqsave(&cq->lock, flags);
		cq->lookout->owed -= record->is_owed;
		cq->lookout->held -= record->is_held;
		spin_unlock_irqrestore(&cq->lock, flags);
		ledger->owed -= record->is_owed;
		ledger->held -= record->is_held;
	}
	if (has_cqe(record))
		write_cqe(qp, record);
}

/* Takes the next request a step towards its completion. */
static void step(struct vdev_qp *qp)
{
	struct vdev_ledger *ledger = qp->ledger;
	const struct vdev_record *record = vdev_record(qp, ledger->shown);

	ledger->spent += VDEV_RECORD_COST;
	/* Unsignaled requests of earlier rounds own their buffers until this CQE. */
	if (has_cqe(record) && vdev_record(qp, ledger->rechecked)->round != record->round) {
		verify(qp, ledger->rechecked++);
	} else {
		verify(qp, ledger->shown);
		show(qp);
	}
}

/* When @round ends, or 0 if it has. */
static u64 end_of(struct vdev_cq *cq, u32 round)
{
	const struct vdev_lookout *lookout = cq->lookout;
	unsigned long flags;
	u64 ends = 0;

	spin_lock_irqsave(&cq->lock, flags);
	if (round == lookout->rounds.number && vdev_host_now() < lookout->rounds.ends)
		ends = lookout->rounds.ends;
	spin_unlock_irqrestore(&cq->lock, flags);
	return ends;
}

bool vdev_check_release(struct vdev_qp *qp)
{
	struct vdev_ledger *ledger = qp->ledger;
	u64 end = ledger->spent + VDEV_CHECK_SLICE, wake = 0, now;

	/* Here, since this runs in every state, and after the requests before the refused one. */
	if (ledger->admitted == qp->sq.at.posted && atomic_xchg(&ledger->was_rung, 0))
		vdev_ledger_report_refusals(qp);

	rcu_read_lock();
	while (ledger->shown != qp->sq.at.reported && ledger->spent < end) {
		if (!vdev_ledger_is_hurried(qp, ledger->shown))
			wake = end_of(qp->sq.cq, vdev_record(qp, ledger->shown)->round);
		if (wake)
			break;
		step(qp);
	}
	rcu_read_unlock();

	if (vdev_qp_state(qp) != VHCA_QPS_RTS)
		ledger->starts = 0;
	if (ledger->starts && (!wake || ledger->starts < wake))
		wake = ledger->starts;
	now = vdev_host_now();
	if (wake)
		vdev_timer_start(&ledger->timer, wake > now ? wake - now : 0);
	return ledger->spent >= end;
}

void vdev_ledger_release_all(struct vdev_qp *qp)
{
	while (qp->ledger->shown != qp->sq.at.reported)
		show(qp);
}
