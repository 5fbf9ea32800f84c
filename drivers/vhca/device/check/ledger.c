// SPDX-License-Identifier: GPL-2.0
/* The life of a ledger. */

#include "findings.h"
#include "ledger.h"
#include "lookout.h"

static void timer_expired(struct vdev_timer *timer)
{
	vdev_qp_schedule(container_of(timer, struct vdev_ledger, timer)->qp);
}

static void ledger_free(struct vdev_ledger *ledger)
{
	kfree(ledger->wqe.tail.bytes);
	kvfree(ledger);
}

static struct vdev_ledger *ledger_create(struct vdev_qp *qp)
{
	const gfp_t how = GFP_KERNEL | __GFP_NOWARN;
	struct vdev_ledger *ledger;

	ledger = kvzalloc(struct_size(ledger, records, qp->sq.ring.mask + 1ULL), how);
	if (!ledger)
		return NULL;

	ledger->qp = qp;
	vdev_timer_init(&ledger->timer, timer_expired);
	if (vdev_wqe_tail_alloc(&ledger->wqe.tail, &qp->sq.ring, sizeof(struct vhca_send_wqe)))
		return ledger;
	ledger_free(ledger);
	return NULL;
}

void vdev_check_restart(struct vdev_qp *qp)
{
	struct vdev_ledger *ledger = qp->ledger;
	const struct vdev_sq_progress *at = &qp->sq.at;
	struct vdev_cq *cq = qp->sq.cq;
	unsigned long flags;

	spin_lock_irqsave(&cq->lock, flags);
	cq->lookout->owed -= ledger->owed;
	cq->lookout->held -= ledger->held;
	/* The owner purges the CQ after a reset, and must find all of the QP's CQEs. */
	vdev_check_lift_curtain(cq);
	spin_unlock_irqrestore(&cq->lock, flags);

	ledger->owed = 0;
	ledger->held = 0;
	ledger->rechecked = at->released;
	ledger->unsignaled_from = at->released;
	ledger->shown = at->reported;
	ledger->admitted = at->reported;
	ledger->hurried = at->started;
	ledger->starts = 0;
	ledger->keeps_ack = false;
}

void vdev_check_restart_receives(struct vdev_qp *qp)
{
	/* The owner is about to purge the CQ, and must find all of the QP's CQEs. */
	vdev_lookout_reveal(qp->rq.cq);
}

/* Under both of the QP's locks. Tells its owner whether to ring for a refused post. */
static void vdev_ledger_install(struct vdev_qp *qp, struct vdev_ledger *ledger)
{
	unsigned long flags;

	spin_lock_irqsave(&qp->sq.cq->lock, flags);
	WRITE_ONCE(qp->ledger, ledger);
	spin_unlock_irqrestore(&qp->sq.cq->lock, flags);
	WRITE_ONCE(qp->sq.ring.header->checked, !!ledger);
	if (!qp->rq.srq)
		WRITE_ONCE(qp->rq.ring.header->checked, !!ledger);
}

bool vdev_ledger_attach(struct vdev_qp *qp)
{
	struct vdev_lookout *for_sends = vdev_lookout_create(qp->sq.cq);
	struct vdev_lookout *for_receives = vdev_lookout_create(qp->rq.cq);
	struct vdev_ledger *ledger = for_sends && for_receives ? ledger_create(qp) : NULL;

	if (!ledger) {
		kfree(for_sends);
		kfree(for_receives);
		return false;
	}
	vdev_lookout_attach(qp->sq.cq, for_sends);
	vdev_lookout_attach(qp->rq.cq, for_receives);
	ledger->send_refusals = READ_ONCE(qp->sq.ring.header->refusals);
	if (!qp->rq.srq)
		ledger->receive_refusals = READ_ONCE(qp->rq.ring.header->refusals);

	spin_lock_bh(&qp->sq.lock);
	spin_lock(&qp->rq.lock);
	vdev_ledger_install(qp, ledger);
	vdev_check_restart(qp);
	spin_unlock(&qp->rq.lock);
	spin_unlock_bh(&qp->sq.lock);
	if (qp->is_stock)
		vdev_report(qp->vdev, &(struct vhca_finding) {
			.owner = qp->owner,
			.kind = VHCA_FOUND_STOCK,
			.qpn = qp->object.name,
		});
	return true;
}

static bool run_slice_from(struct vdev_qp *qp, s64 *budget)
{
	u64 spent;
	bool more;

	spin_lock_bh(&qp->sq.lock);
	spent = qp->ledger->spent;
	more = vdev_qp_run_slice(qp);
	*budget -= qp->ledger->spent - spent + (more ? VDEV_MAX_RUN : 0);
	spin_unlock_bh(&qp->sq.lock);
	cond_resched();
	return more;
}

void vdev_ledger_finish(struct vdev_qp *qp, s64 *budget)
{
	struct vdev_ledger *ledger = qp->ledger;
	bool more = true;

	if (!ledger)
		return;

	spin_lock_bh(&qp->sq.lock);
	vdev_sq_follow_doorbell(qp);
	ledger->hurried = qp->sq.at.posted;
	ledger->starts = 0;
	/* Only where retries are endless do we make up RNR NAKs, and is another try free. */
	if (ledger->keeps_ack ||
	    (qp->sq.at.rnr_waiting && qp->attr.rnr_retry == VDEV_RNR_RETRY_FOREVER))
		vdev_requester_repeat(qp);
	spin_unlock_bh(&qp->sq.lock);

	while (more && *budget > 0)
		more = run_slice_from(qp, budget);
	if (more)
		vdev_qp_schedule(qp);
	/* The doorbell for a refusal may still be on its way. */
	spin_lock_bh(&qp->sq.lock);
	vdev_ledger_report_refusals(qp);
	spin_unlock_bh(&qp->sq.lock);
	vdev_lookout_reveal(qp->sq.cq);
	vdev_lookout_reveal(qp->rq.cq);
}

void vdev_check_finish(struct vdev_qp *qp)
{
	s64 budget = VDEV_FINISHING_BUDGET;

	vdev_ledger_finish(qp, &budget);
}

void vdev_check_detach_qp(struct vdev_qp *qp)
{
	struct vdev_ledger *ledger = qp->ledger;

	if (!ledger)
		return;

	/* A QP that is being destroyed can still get CQEs, and its owner's purge must find them. */
	WRITE_ONCE(qp->sq.cq->lookout->leaving_qpn, qp->object.name);
	WRITE_ONCE(qp->rq.cq->lookout->leaving_qpn, qp->object.name);
	spin_lock_bh(&qp->sq.lock);
	vdev_ledger_release_all(qp);
	vdev_check_restart(qp);
	if (qp->sq.at.done != qp->sq.at.posted)
		vdev_qp_schedule(qp);
	spin_lock(&qp->rq.lock);
	vdev_check_restart_receives(qp);
	vdev_ledger_install(qp, NULL);
	spin_unlock(&qp->rq.lock);
	spin_unlock_bh(&qp->sq.lock);

	vdev_timer_stop_sync(&ledger->timer);
	ledger_free(ledger);
}

struct vdev_record *vdev_ledger_add(struct vdev_qp *qp)
{
	struct vdev_record *record = vdev_record(qp, qp->ledger->admitted++);

	memset(record, 0, sizeof(*record));
	return record;
}

u32 vdev_ledger_retrieved(const struct vdev_qp *qp, const struct vdev_ring *ring, u32 completed)
{
	u32 claimed = READ_ONCE(ring->header->retrieved);

	/* A count that cannot be true is no ground for a finding. */
	return qp->is_stock || completed - claimed > ring->depth ? completed : claimed;
}
