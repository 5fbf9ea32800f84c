// SPDX-License-Identifier: GPL-2.0
/*
 * The error poller runs the QPs that no doorbell will: those in the error state, whose new
 * receives must be flushed, those that wait for room in their CQ, and those whose CQ or adapter
 * has died. While there are none, it does not run.
 */

#include "qp.h"

#define PERIOD_NS (10 * NSEC_PER_MSEC)
#define QPS_PER_PERIOD 1024U

static void vdev_poller_raise_fatal_errors(struct vdev *vdev)
{
	struct vdev_object *unreferenced;
	unsigned long qpn;

	xa_for_each(&vdev->qps.objects, qpn, unreferenced) {
		struct vdev_qp *qp = vdev_table_get(&vdev->qps, qpn);

		if (!qp)
			continue;
		if (vdev_qp_fatal_is_pending(qp)) {
			spin_lock_bh(&qp->rq.lock);
			if (vdev_qp_state(qp) != VHCA_QPS_RESET)
				vdev_qp_fatal(qp);
			spin_unlock_bh(&qp->rq.lock);
		}
		vdev_table_put(&qp->object);
		cond_resched();
	}
}

/* Only a hint, since it does not take rq->lock. */
static bool vdev_poller_sees_receives(const struct vdev_rq *rq)
{
	u32 done = READ_ONCE(rq->done), posted = done;

	return vdev_ring_advance(&rq->ring, &posted, READ_ONCE(rq->ring.header->producer),
				 done + rq->ring.depth) && posted != done;
}

static void vdev_poller_run(struct vdev_work *work)
{
	struct vdev *vdev = container_of(work, struct vdev, poller.work);
	struct vdev_poller *poller = &vdev->poller;

	if (atomic_xchg(&poller->fatal_pending, 0))
		vdev_poller_raise_fatal_errors(vdev);

	spin_lock_bh(&poller->lock);
	for (u32 left = min(poller->count, QPS_PER_PERIOD); left; left--) {
		struct vdev_qp *qp = list_first_entry(&poller->qps, typeof(*qp), poller_link);
		bool flushes = vdev_qp_state(qp) == VHCA_QPS_ERR && !qp->rq.srq;
		bool waits = READ_ONCE(qp->sq.awaits_cq_room);

		if (waits || (flushes && vdev_poller_sees_receives(&qp->rq)))
			vdev_qp_schedule(qp);
		if (waits || flushes) {
			list_move_tail(&qp->poller_link, &poller->qps);
		} else {
			list_del_init(&qp->poller_link);
			poller->count--;
		}
	}
	if (poller->count)
		vdev_timer_start(&poller->timer, PERIOD_NS);
	spin_unlock_bh(&poller->lock);
}

static void vdev_poller_tick(struct vdev_timer *timer)
{
	struct vdev *vdev = container_of(timer, struct vdev, poller.timer);

	vdev_work_queue(vdev->host, &vdev->poller.work);
}

void vdev_poller_fail_qps(struct vdev *vdev)
{
	/* Orders the caller's store, which marks the CQ or the adapter dead, before the flag. */
	atomic_xchg(&vdev->poller.fatal_pending, 1);
	vdev_work_queue(vdev->host, &vdev->poller.work);
}

void vdev_poller_add(struct vdev_qp *qp)
{
	struct vdev_poller *poller = &qp->vdev->poller;

	spin_lock(&poller->lock);
	if (list_empty(&qp->poller_link)) {
		list_add_tail(&qp->poller_link, &poller->qps);
		if (!poller->count++)
			vdev_timer_start(&poller->timer, PERIOD_NS);
	}
	spin_unlock(&poller->lock);
}

void vdev_poller_remove(struct vdev_qp *qp)
{
	struct vdev_poller *poller = &qp->vdev->poller;

	spin_lock(&poller->lock);
	poller->count -= !list_empty(&qp->poller_link);
	list_del_init(&qp->poller_link);
	spin_unlock(&poller->lock);
}

void vdev_poller_init(struct vdev *vdev)
{
	spin_lock_init(&vdev->poller.lock);
	INIT_LIST_HEAD(&vdev->poller.qps);
	vdev_timer_init(&vdev->poller.timer, vdev_poller_tick);
	vdev_work_init(&vdev->poller.work, vdev_poller_run);
}

/* The QPs must be gone, so that the work item does not start the timer again. */
void vdev_poller_stop(struct vdev *vdev)
{
	vdev_timer_stop_sync(&vdev->poller.timer);
	vdev_work_cancel_sync(&vdev->poller.work);
}
