// SPDX-License-Identifier: GPL-2.0

#include "qp.h"

#define SWEEP_PERIOD_NS (10 * NSEC_PER_MSEC)
#define QPS_PER_SWEEP 1024U

static struct vdev *to_vdev(struct vdev_sweep *sweep)
{
	return container_of(sweep, struct vdev, sweep);
}

static void fail_doomed_qps(struct vdev *vdev)
{
	struct vdev_object *unpinned;
	unsigned long qpn;

	xa_for_each(&vdev->qps.objects, qpn, unpinned) {
		struct vdev_qp *qp = vdev_table_get(&vdev->qps, qpn);

		if (!qp)
			continue;
		vdev_qp_check_doom(qp);
		vdev_object_put(&qp->object);
		cond_resched();
	}
}

static void visit_qps(struct vdev_sweep *sweep)
{
	spin_lock_bh(&sweep->lock);
	for (u32 left = min(sweep->count, QPS_PER_SWEEP); left; left--) {
		struct vdev_qp *qp = list_first_entry(&sweep->watched, typeof(*qp), sweep_link);
		bool flushes = vdev_qp_state(qp) == VHCA_QPS_ERR && !qp->rq.srq;
		bool waits = READ_ONCE(qp->sq.awaits_cq_room);

		if (waits || (flushes && vdev_rq_may_have_receives(&qp->rq)))
			vdev_qp_schedule(qp);
		if (waits || flushes) {
			list_move_tail(&qp->sweep_link, &sweep->watched);
		} else {
			list_del_init(&qp->sweep_link);
			sweep->count--;
		}
	}
	if (sweep->count)
		vdev_timer_start(&sweep->timer, SWEEP_PERIOD_NS);
	spin_unlock_bh(&sweep->lock);
}

static void sweep_run(struct vdev_work *work)
{
	struct vdev_sweep *sweep = container_of(work, struct vdev_sweep, work);

	if (atomic_xchg(&sweep->doomed, 0))
		fail_doomed_qps(to_vdev(sweep));
	visit_qps(sweep);
}

static void sweep_tick(struct vdev_timer *timer)
{
	struct vdev_sweep *sweep = container_of(timer, struct vdev_sweep, timer);

	vdev_work_queue(to_vdev(sweep)->host, &sweep->work);
}

void vdev_sweep_for_doomed(struct vdev_sweep *sweep)
{
	/* Orders the death before the flag, for a sweep that is starting. */
	atomic_xchg(&sweep->doomed, 1);
	vdev_work_queue(to_vdev(sweep)->host, &sweep->work);
}

void vdev_sweep_watch(struct vdev_sweep *sweep, struct vdev_qp *qp)
{
	spin_lock(&sweep->lock);
	if (list_empty(&qp->sweep_link)) {
		list_add_tail(&qp->sweep_link, &sweep->watched);
		if (!sweep->count++)
			vdev_timer_start(&sweep->timer, SWEEP_PERIOD_NS);
	}
	spin_unlock(&sweep->lock);
}

void vdev_sweep_forget(struct vdev_sweep *sweep, struct vdev_qp *qp)
{
	spin_lock(&sweep->lock);
	if (!list_empty(&qp->sweep_link)) {
		list_del_init(&qp->sweep_link);
		sweep->count--;
	}
	spin_unlock(&sweep->lock);
}

void vdev_sweep_init(struct vdev_sweep *sweep)
{
	spin_lock_init(&sweep->lock);
	INIT_LIST_HEAD(&sweep->watched);
	vdev_timer_init(&sweep->timer, sweep_tick);
	vdev_work_init(&sweep->work, sweep_run);
}

/* The QPs are gone, so the work starts the timer no more. */
void vdev_sweep_stop(struct vdev_sweep *sweep)
{
	vdev_timer_stop_sync(&sweep->timer);
	vdev_work_cancel_sync(&sweep->work);
}
