// SPDX-License-Identifier: GPL-2.0
/* How full a CQ is, and may become. */

#include "findings.h"
#include "lookout.h"

struct vdev_lookout *vdev_lookout_create(struct vdev_cq *cq)
{
	struct vdev_lookout *lookout = kzalloc(sizeof(*lookout), GFP_KERNEL);

	if (lookout) {
		lookout->cq = cq;
		lookout->leaving_qpn = VHCA_MULTICAST_QPN;
		lookout->rounds.seed = cq->vdev->seed;
		vdev_timer_init(&lookout->timer, vdev_lookout_tick);
	}
	return lookout;
}

void vdev_lookout_attach(struct vdev_cq *cq, struct vdev_lookout *lookout)
{
	unsigned long flags;

	if (cq->lookout) {
		kfree(lookout);
		return;
	}
	spin_lock_irqsave(&cq->lock, flags);
	cq->lookout = lookout;
	spin_unlock_irqrestore(&cq->lock, flags);
}

void vdev_check_detach_cq(struct vdev_cq *cq)
{
	struct vdev_lookout *lookout = cq->lookout;
	unsigned long flags;

	if (!lookout)
		return;

	spin_lock_irqsave(&cq->lock, flags);
	vdev_lookout_last_look(cq);
	cq->lookout = NULL;
	vdev_cq_publish(cq);
	if (lookout->defers)
		vdev_cq_release_event(cq);
	spin_unlock_irqrestore(&cq->lock, flags);
	vdev_timer_stop_sync(&lookout->timer);
	kfree(lookout);
}

u32 vdev_lookout_consumer(struct vdev_cq *cq)
{
	u32 consumed = cq->consumed;

	/* An impossible index is for the next CQE to find. */
	vdev_ring_follow(&cq->ring, &consumed, READ_ONCE(cq->ring.header->consumer), cq->produced);
	return consumed;
}

/* For certain. The stock provider moves its index only at the end of a batch of polls. */
static u32 vdev_lookout_unpolled(struct vdev_cq *cq)
{
	return cq->is_stock ? 0 : cq->produced - vdev_lookout_consumer(cq);
}

void vdev_lookout_check_room(struct vdev_cq *cq, struct vdev_qp *qp, u64 wr_id, u32 more)
{
	u32 outstanding = vdev_lookout_unpolled(cq) + cq->lookout->owed + more;
	struct vhca_finding finding;

	if (outstanding <= cq->ring.depth || cq->dead)
		return;
	finding = vdev_finding_on(qp, VHCA_FOUND_OVERCOMMITTED, wr_id);
	finding.cqn = cq->object.name;
	finding.queue.depth = cq->ring.depth;
	finding.queue.outstanding = outstanding;
	vdev_report(cq->vdev, &finding);
	/* Or holding the sends back would give the program time to poll its receives. */
	if (cq->lookout->rounds.latest && vdev_host_now() < cq->lookout->rounds.ends)
		vdev_lookout_conceal(cq);
}

static void add_feeder(struct vhca_finding *finding, const struct vdev_qp *qp,
		       enum vhca_feeder_kind kind, const struct vdev_ring *ring)
{
	u32 number = finding->overrun.queues++, depth = READ_ONCE(ring->depth);

	finding->overrun.capacity += depth;
	if (number < VHCA_MAX_FEEDERS)
		finding->overrun.feeders[number] =
			(struct vhca_feeder) { qp->object.name, kind, depth };
}

/* Once for a CQ, since it is dead now. */
static void report_overrun(struct vdev_cq *cq, struct vdev_qp *culprit, u64 wr_id)
{
	struct vhca_finding finding = vdev_finding_on(culprit, VHCA_FOUND_OVERRUN, wr_id);
	unsigned long number;
	struct vdev_qp *qp;

	finding.cqn = cq->object.name;
	finding.overrun.depth = READ_ONCE(cq->ring.depth);
	rcu_read_lock();
	xa_for_each(&cq->vdev->qps.objects, number, qp) {
		if (qp->sq.cq == cq)
			add_feeder(&finding, qp, VHCA_FEEDER_SEND, &qp->sq.ring);
		if (qp->rq.cq == cq && qp->rq.srq)
			add_feeder(&finding, qp, VHCA_FEEDER_SRQ, &qp->rq.srq->ring);
		else if (qp->rq.cq == cq)
			add_feeder(&finding, qp, VHCA_FEEDER_RECV, &qp->rq.ring);
	}
	rcu_read_unlock();
	vdev_report(cq->vdev, &finding);
}

bool vdev_lookout_write(struct vdev_cq *cq, struct vdev_qp *qp, const struct vhca_cqe *cqe,
			bool solicited)
{
	bool written, overran;
	unsigned long flags;

	spin_lock_irqsave(&cq->lock, flags);
	overran = !cq->dead;
	written = vdev_cq_write_locked(cq, cqe, solicited);
	overran &= cq->overrunning;
	spin_unlock_irqrestore(&cq->lock, flags);
	if (overran)
		report_overrun(cq, qp, cqe->wr_id);
	return written;
}

void vdev_lookout_hold(struct vdev_cq *cq, struct vdev_qp *qp, u64 wr_id)
{
	unsigned long flags;
	bool overran;

	spin_lock_irqsave(&cq->lock, flags);
	cq->lookout->held++;
	overran = vdev_lookout_unpolled(cq) + cq->lookout->held > cq->ring.depth && !cq->dead;
	if (overran)
		vdev_cq_overrun(cq);
	spin_unlock_irqrestore(&cq->lock, flags);
	if (overran)
		report_overrun(cq, qp, wr_id);
}
