// SPDX-License-Identifier: GPL-2.0

#include "cq.h"
#include "port.h"
#include "qp.h"

#define PERIOD_MS 20

int vhca_salvage_command(struct vhca_command *cmd)
{
	switch (cmd->opcode) {
	case VHCA_CMD_QUERY_HEALTH:
		cmd->value = VHCA_DEVICE_DEAD | VHCA_PORT_CUT;
		return 0;
	case VHCA_CMD_QUERY_QP:
		cmd->qp_attr = (struct vhca_qp_attr) { .state = VHCA_QPS_ERR };
		return 0;
	case VHCA_CMD_MODIFY_QP:
		return cmd->qp_attr.state == VHCA_QPS_ERR ? 0 : -EIO;
	case VHCA_CMD_DEL_GID:
	case VHCA_CMD_DESTROY_CQ:
	case VHCA_CMD_DESTROY_EQ:
	case VHCA_CMD_DESTROY_MR:
	case VHCA_CMD_DESTROY_QP:
	case VHCA_CMD_DESTROY_SRQ:
	case VHCA_CMD_DETACH_MCAST:
	case VHCA_CMD_STOP_CHECK:
		return 0;
	default:
		return -EIO;
	}
}

/* One of a QP's queues, and its CQ, whose mutex keeps the ring in place. */
struct flow {
	struct vhca_qp *qp;
	struct vhca_wq *wq;
	struct vhca_cq *cq;
	bool is_receive;
};

static u32 withheld(const struct vhca_ring *ring)
{
	return ring->mask - ring->depth;
}

static u32 cqes_in(const struct vhca_ring *ring)
{
	return vhca_cq_waiting(ring, READ_ONCE(ring->header->consumer));
}

/*
 * The device may have gone between freeing slots and writing their CQEs. What has been polled
 * and what waits in the CQ tell exactly, but the stock provider keeps no count of its polls.
 */
static u32 count_completed(const struct flow *flow)
{
	const struct vhca_ring *queue = &flow->wq->ring, *cq = &flow->cq->ring;
	u32 released = READ_ONCE(queue->header->consumer) + withheld(queue);
	u32 consumer, done;

	if (flow->qp->is_stock)
		return released;

	/* A poll moves this index, and then gives back the slots of the CQE before it. */
	consumer = smp_load_acquire(&cq->header->consumer);
	done = READ_ONCE(queue->header->retrieved);
	for (u32 i = 0, count = vhca_cq_waiting(cq, consumer); i <= count; i++) {
		const struct vhca_cqe *cqe = vhca_ring_entry(cq, consumer - 1 + i);
		u32 more = READ_ONCE(cqe->wqes_done) - done;

		if (cqe->qpn == flow->qp->ibqp.qp_num && cqe->is_receive == flow->is_receive &&
		    more <= ((released - done) & queue->mask))
			done += more;
	}
	return done;
}

static void flush_one(const struct flow *flow)
{
	struct vhca_ring *queue = &flow->wq->ring, *cq = &flow->cq->ring;
	/* Both kinds of WQE start with it. */
	u64 wr_id = READ_ONCE(*(u64 *)vhca_ring_entry(queue, flow->wq->flushed++));
	u32 producer = vhca_ring_producer(cq);

	*(struct vhca_cqe *)vhca_ring_entry(cq, producer) = (struct vhca_cqe) {
		.wr_id = wr_id,
		.status = VHCA_CQE_WR_FLUSH_ERR,
		.qpn = flow->qp->ibqp.qp_num,
		.wqes_done = flow->wq->flushed,
		.is_receive = flow->is_receive,
	};
	/* As the device does: whoever sees the CQE may count on the slot ... */
	smp_store_release(&queue->header->consumer,
			  (flow->wq->flushed - withheld(queue)) & queue->mask);
	/* ... and on the entry. */
	smp_store_release(&cq->header->producer, (producer + 1) & cq->mask);
}

static void notify(struct vhca_cq *cq)
{
	if (!cqes_in(&cq->ring) || !xchg(&cq->was_armed, 0))
		return;
	spin_lock_irq(&cq->eq->lock);
	vhca_eq_queue_call(cq->eq, &cq->call);
	spin_unlock_irq(&cq->eq->lock);
}

/* What finds no room in the CQ waits for the next round. */
static void flush_queue(struct vhca_qp *qp, struct vhca_wq *wq, struct ib_cq *ibcq)
{
	const struct flow flow = { qp, wq, to_vhca_cq(ibcq), wq == &qp->rq };
	u32 left;

	mutex_lock(&flow.cq->mutex);
	if (wq->ring.header) {
		if (!qp->is_salvaged)
			wq->flushed = count_completed(&flow);
		left = (vhca_ring_producer(&wq->ring) - wq->flushed) & wq->ring.mask;
		for (; left && cqes_in(&flow.cq->ring) < flow.cq->ring.depth; left--)
			flush_one(&flow);
	}
	notify(flow.cq);
	mutex_unlock(&flow.cq->mutex);
}

static void flush_qp(struct vhca_qp *qp)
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
		flush_queue(qp, &qp->sq, ibqp->send_cq);
		flush_queue(qp, &qp->rq, ibqp->recv_cq);
		if (!qp->is_salvaged && ibqp->srq && ibqp->event_handler)
			ibqp->event_handler(&last_wqe, ibqp->qp_context);
		qp->is_salvaged = true;
	}
	mutex_unlock(&qp->mutex);
}

/* Neither a receive nor a poll of a process's has a doorbell, so we keep looking. */
static void salvage(struct work_struct *work)
{
	struct vhca_dev *dev = container_of(work, struct vhca_dev, salvage.work.work);
	struct vhca_qp *qp;
	unsigned long qpn;

	if (!(READ_ONCE(dev->health) & VHCA_DEVICE_DEAD))
		vhca_port_follow_health(dev);

	xa_for_each(&dev->qps, qpn, qp) {
		mutex_lock(&dev->salvage.mutex);
		qp = xa_load(&dev->qps, qpn);
		if (qp)
			flush_qp(qp);
		mutex_unlock(&dev->salvage.mutex);
		cond_resched();
	}
	queue_delayed_work(system_long_wq, &dev->salvage.work, msecs_to_jiffies(PERIOD_MS));
}

void vhca_salvage_init(struct vhca_dev *dev)
{
	mutex_init(&dev->salvage.mutex);
	INIT_DELAYED_WORK(&dev->salvage.work, salvage);
}

void vhca_salvage_start(struct vhca_dev *dev)
{
	queue_delayed_work(system_long_wq, &dev->salvage.work, 0);
}

void vhca_salvage_stop(struct vhca_dev *dev)
{
	cancel_delayed_work_sync(&dev->salvage.work);
}
