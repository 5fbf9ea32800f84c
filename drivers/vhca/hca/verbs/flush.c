// SPDX-License-Identifier: GPL-2.0
/*
 * The software flush. Once the bus has lost a device, consumers must still be able to drain and
 * destroy their QPs. So a work item completes all WQEs with a flush error in the device's place,
 * and keeps doing so for those that are posted later.
 */

#include "verbs.h"

#define PERIOD_MS 20

/* One of a QP's work queues, and its CQ, whose mutex keeps the CQ's ring in place. */
struct vhca_flush_queue {
	struct vhca_qp *qp;
	struct vhca_wq *wq;
	struct vhca_cq *cq;
	bool is_receive;
};

static u32 vhca_flush_cqes_waiting(const struct vhca_ring *ring)
{
	return vhca_cq_waiting(ring, READ_ONCE(ring->header->consumer));
}

/*
 * How many WQEs the device completed before it was lost. It may have stopped between freeing slots
 * and writing their CQEs. The exact number follows from what has been polled and what waits in the
 * CQ. The stock provider keeps no count of its polls, so there the freed slots have to do.
 */
static u32 vhca_flush_count_completed(const struct vhca_flush_queue *queue)
{
	const struct vhca_ring *ring = &queue->wq->ring, *cq = &queue->cq->ring;
	u32 released = READ_ONCE(ring->header->consumer) + ring->mask - ring->depth;
	u32 consumer, done;

	if (queue->qp->is_stock)
		return released;

	/*
	 * A poll moves the consumer index first, and then counts its CQE as retrieved. So the loop
	 * starts one CQE before that index, in case a poll is between the two steps.
	 */
	consumer = smp_load_acquire(&cq->header->consumer);
	done = READ_ONCE(ring->header->retrieved);
	for (u32 i = 0, count = vhca_cq_waiting(cq, consumer); i <= count; i++) {
		const struct vhca_cqe *cqe = vhca_ring_at(cq, consumer - 1 + i);
		u32 more = READ_ONCE(cqe->wqes_done) - done;

		if (cqe->qpn == queue->qp->ibqp.qp_num && cqe->is_receive == queue->is_receive &&
		    more <= ((released - done) & ring->mask))
			done += more;
	}
	return done;
}

static void vhca_flush_wqe(const struct vhca_flush_queue *queue)
{
	struct vhca_ring *ring = &queue->wq->ring, *cq = &queue->cq->ring;
	/* Send and receive WQEs both start with the wr_id. */
	u64 wr_id = READ_ONCE(*(u64 *)vhca_ring_at(ring, queue->wq->flushed++));
	u32 producer = vhca_ring_producer(cq);
	struct vhca_cqe *cqe = vhca_ring_at(cq, producer);

	*cqe = vhca_error_cqe(wr_id, VHCA_CQE_WR_FLUSH_ERR, queue->qp->ibqp.qp_num,
			      queue->wq->flushed, queue->is_receive);
	/* Frees the slot before the CQE shows, as the device does: a poller may post at once. */
	smp_store_release(&ring->header->consumer,
			  vhca_wq_consumer_index(queue->wq->flushed, ring->mask, ring->depth));
	/* Orders the CQE and the free slot before the index that shows the CQE. */
	smp_store_release(&cq->header->producer, (producer + 1) & cq->mask);
}

static void vhca_flush_notify(struct vhca_cq *cq)
{
	if (!vhca_flush_cqes_waiting(&cq->ring) || !xchg(&cq->was_armed, 0))
		return;
	spin_lock_irq(&cq->eq->lock);
	vhca_eq_queue_call(cq->eq, &cq->call);
	spin_unlock_irq(&cq->eq->lock);
}

/* WQEs that find no room in the CQ wait for the next run of the work item. */
static void vhca_flush_wq(struct vhca_qp *qp, struct vhca_wq *wq, struct ib_cq *ibcq)
{
	const struct vhca_flush_queue queue = { qp, wq, vhca_to_cq(ibcq), wq == &qp->rq };
	u32 left;

	mutex_lock(&queue.cq->mutex);
	if (wq->ring.header) {
		if (!qp->flush_started)
			wq->flushed = vhca_flush_count_completed(&queue);
		left = (vhca_ring_producer(&wq->ring) - wq->flushed) & wq->ring.mask;
		while (left-- && vhca_flush_cqes_waiting(&queue.cq->ring) < queue.cq->ring.depth)
			vhca_flush_wqe(&queue);
	}
	vhca_flush_notify(queue.cq);
	mutex_unlock(&queue.cq->mutex);
}

static void vhca_flush_qp(struct vhca_qp *qp)
{
	struct ib_qp *ibqp = &qp->ibqp;
	struct ib_event last_wqe = {
		.device = ibqp->device,
		.element.qp = ibqp,
		.event = IB_EVENT_QP_LAST_WQE_REACHED,
	};

	mutex_lock(&qp->mutex);
	if (!qp->destroyed && qp->state != IB_QPS_RESET) {
		WRITE_ONCE(qp->sq.ring.header->flushing, true);
		vhca_flush_wq(qp, &qp->sq, ibqp->send_cq);
		vhca_flush_wq(qp, &qp->rq, ibqp->recv_cq);
		if (!qp->flush_started && ibqp->srq && ibqp->event_handler)
			ibqp->event_handler(&last_wqe, ibqp->qp_context);
		qp->flush_started = true;
	}
	mutex_unlock(&qp->mutex);
}

/* A process rings no doorbell when it posts a receive or polls, so this runs periodically. */
static void vhca_flush_work(struct work_struct *work)
{
	struct vhca_dev *dev = container_of(work, struct vhca_dev, flush_work.work);
	struct vhca_qp *qp;
	unsigned long qpn;

	if (!(READ_ONCE(dev->health) & VHCA_DEVICE_DEAD))
		vhca_port_follow_health(dev);

	xa_for_each(&dev->qps, qpn, qp) {
		mutex_lock(&dev->flush_mutex);
		qp = xa_load(&dev->qps, qpn);
		if (qp)
			vhca_flush_qp(qp);
		mutex_unlock(&dev->flush_mutex);
		cond_resched();
	}
	queue_delayed_work(system_long_wq, &dev->flush_work, msecs_to_jiffies(PERIOD_MS));
}

void vhca_flush_init(struct vhca_dev *dev)
{
	mutex_init(&dev->flush_mutex);
	INIT_DELAYED_WORK(&dev->flush_work, vhca_flush_work);
}

void vhca_flush_start(struct vhca_dev *dev)
{
	queue_delayed_work(system_long_wq, &dev->flush_work, 0);
}

void vhca_flush_stop(struct vhca_dev *dev)
{
	cancel_delayed_work_sync(&dev->flush_work);
}
