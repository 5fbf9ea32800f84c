// SPDX-License-Identifier: GPL-2.0

#include "qp.h"

struct vdev_atomic_result *vdev_rq_replace_results(struct vdev_rq *rq,
						   struct vdev_atomic_result *results, u32 room)
{
	u32 kept = min_t(u64, rq->at.atomics, rq->result_room);

	for (u32 i = 0; i < kept; i++)
		results[i] = *vdev_rq_result(rq, rq->at.atomics - kept + i);
	swap(rq->results, results);
	rq->result_room = room;
	rq->at.atomics = kept;
	return results;
}

void vdev_rq_reset(struct vdev_rq *rq)
{
	if (rq->at.holds_receive && rq->cq->is_stock)
		vdev_cq_unreserve(rq->cq, 1);
	if (!rq->srq) {
		vdev_ring_release(&rq->ring, 0);
	} else if (rq->at.holds_receive) {
		vdev_srq_release(rq->srq);
		vdev_srq_abandon(rq->srq);
	}
	memset(&rq->at, 0, sizeof(rq->at));
}

static u32 entries_from(const struct vdev_ring *ring, u32 first)
{
	return (READ_ONCE(ring->header->producer) - first) & ring->mask;
}

u32 vdev_rq_posted(struct vdev_rq *rq)
{
	u32 count;

	if (!rq->srq)
		return entries_from(&rq->ring, rq->at.done);

	spin_lock(&rq->srq->lock);
	count = entries_from(&rq->srq->ring, rq->srq->taken);
	spin_unlock(&rq->srq->lock);
	return count;
}

static enum vdev_take_result take_own(struct vdev_rq *rq)
{
	/* Pairs with the producer's release, which follows the WQEs. */
	u32 claimed = smp_load_acquire(&rq->ring.header->producer);
	u32 posted = rq->at.done;

	if (!vdev_ring_follow(&rq->ring, &posted, claimed, rq->at.done + rq->ring.depth))
		return VDEV_QUEUE_CORRUPT;
	if (posted == rq->at.done)
		return VDEV_QUEUE_EMPTY;
	vdev_recv_wqe_fetch(&rq->wqe, &rq->ring, rq->at.done);
	return VDEV_TAKEN;
}

/* Has a receive in rq->wqe, if there is one. A message that came to nothing leaves its own. */
bool vdev_rq_take(struct vdev_qp *qp)
{
	struct vdev_rq *rq = &qp->rq;
	enum vdev_take_result result;

	if (rq->at.holds_receive)
		return true;

	if (unlikely(qp->is_stock) && !vdev_qp_reserve_cqe(qp, rq->cq))
		return false;

	result = rq->srq ? vdev_srq_take(rq->srq, &rq->wqe) : take_own(rq);
	if (result == VDEV_QUEUE_CORRUPT)
		vdev_qp_fatal(qp);
	rq->at.holds_receive = result == VDEV_TAKEN;
	if (unlikely(qp->is_stock) && !rq->at.holds_receive)
		vdev_cq_unreserve(rq->cq, 1);
	return rq->at.holds_receive;
}

/* Completes the receive that was taken. */
void vdev_rq_complete(struct vdev_qp *qp, struct vhca_cqe *cqe, bool solicited)
{
	struct vdev_rq *rq = &qp->rq;

	if (unlikely(qp->ledger))
		vdev_check_receive(qp, cqe->status);
	rq->at.holds_receive = false;
	WRITE_ONCE(rq->at.done, rq->at.done + 1);
	if (rq->srq)
		vdev_srq_release(rq->srq);
	else
		vdev_ring_release(&rq->ring, rq->at.done);

	cqe->wr_id = rq->wqe.wr_id;
	cqe->is_receive = true;
	cqe->qpn = qp->object.name;
	cqe->port = VDEV_PORT;
	cqe->wqes_done = rq->at.done;
	if (unlikely(qp->ledger) ? vdev_check_write_receive(qp, cqe, solicited) :
				   vdev_cq_write(rq->cq, cqe, solicited))
		return;

	vdev_qp_fatal(qp);
	if (rq->srq)
		vdev_srq_abandon(rq->srq);
}

static void flush_one(struct vdev_qp *qp)
{
	vdev_rq_complete(qp, &(struct vhca_cqe) { .status = VHCA_CQE_WR_FLUSH_ERR }, false);
}

/* The rest of an SRQ is left to the other QPs. */
static void leave_srq(struct vdev_qp *qp)
{
	struct vdev_rq_progress *at = &qp->rq.at;

	if (at->holds_receive)
		flush_one(qp);
	if (!at->last_wqe_reported)
		vdev_qp_event(qp, VHCA_EQE_LAST_WQE);
	at->last_wqe_reported = true;
}

/* Flushes a slice of the queue. Returns true if there may be more. */
bool vdev_rq_flush(struct vdev_qp *qp)
{
	if (qp->rq.srq) {
		leave_srq(qp);
		return false;
	}

	for (int left = VDEV_SLICE_WQES; left; left--) {
		if (!vdev_rq_take(qp))
			return false;
		flush_one(qp);
	}
	return true;
}
