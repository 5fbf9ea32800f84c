// SPDX-License-Identifier: GPL-2.0
/* Running a QP: from its doorbell, its timer, its tasklet or its work item. */

#include "transport.h"

/* So a doorbell, or one run of the work item, copies about 1 MiB. */
#define PASSES_PER_RUN 16

static bool vdev_engine_flush(struct vdev_qp *qp)
{
	bool more = vdev_sq_flush(qp);

	spin_lock(&qp->rq.lock);
	more |= vdev_rq_flush(qp);
	spin_unlock(&qp->rq.lock);
	if (!qp->rq.srq)
		vdev_poller_add(qp);
	return more;
}

bool vdev_engine_pass(struct vdev_qp *qp)
{
	enum vhca_qp_state state;
	bool more = false;

	vdev_sq_read_doorbell(qp);
	state = vdev_qp_state(qp);
	if (state == VHCA_QPS_RTS || state == VHCA_QPS_SQD)
		more = (unlikely(qp->monitor) && qp->monitor->begin_pass(qp)) ||
		       vdev_requester_pass(qp);

	state = vdev_qp_state(qp);
	if (unlikely(state == VHCA_QPS_ERR))
		more = vdev_engine_flush(qp);
	else if (unlikely(state == VHCA_QPS_SQE))
		more = vdev_sq_flush(qp);

	if (unlikely(qp->monitor) && qp->monitor->end_pass(qp))
		return true;
	if (state < VHCA_QPS_SQE)
		vdev_qp_check_drained(qp);
	return more;
}

void vdev_engine_run(struct vdev_qp *qp)
{
	for (u32 i = 0; i < PASSES_PER_RUN; i++) {
		bool more;

		/* With softirqs off, a handler on this CPU finds all of the pass's CQEs at once. */
		spin_lock_bh(&qp->sq.lock);
		more = vdev_engine_pass(qp);
		spin_unlock_bh(&qp->sq.lock);
		if (!more)
			return;
		cond_resched();
	}
	vdev_qp_schedule(qp);
}

void vdev_engine_defer(struct vdev_qp *qp, u32 jobs)
{
	/* Pairs with the tasklet's exchange, after which its pass sees the doorbell. */
	atomic_fetch_or_release(jobs, &qp->deferred);
	vdev_tasklet_schedule(&qp->tasklet);
}

static void vdev_engine_tasklet(struct vdev_tasklet *tasklet)
{
	struct vdev_qp *qp = container_of(tasklet, struct vdev_qp, tasklet);
	u32 jobs = atomic_xchg(&qp->deferred, 0);

	if (jobs & VDEV_JOB_RESPOND)
		qp->net->respond(qp);
	if (!(jobs & VDEV_JOB_PASS))
		return;

	spin_lock_bh(&qp->sq.lock);
	if (vdev_engine_pass(qp)) {
		/* A veth queues by CPU, so packets from a worker elsewhere would overtake ours. */
		if (qp->sq.on_wire)
			vdev_engine_defer(qp, VDEV_JOB_PASS);
		else
			vdev_qp_schedule(qp);
	}
	spin_unlock_bh(&qp->sq.lock);
}

/*
 * Waking a worker on another CPU costs more than a short request. MADs are posted with interrupts
 * off, but by tasks that then sleep until the answer. A monitor's passes can be long.
 */
void vdev_engine_run_later(struct vdev_qp *qp)
{
	if ((vdev_tasklet_would_run_soon(qp->vdev->host) || qp->type == VHCA_QP_GSI) &&
	    !READ_ONCE(qp->monitor))
		vdev_engine_defer(qp, VDEV_JOB_PASS);
	else
		vdev_qp_schedule(qp);
}

void vdev_engine_doorbell(struct vdev *vdev, enum vhca_doorbell kind, u32 qpn, u32 index)
{
	struct vdev_qp *qp = vdev_table_get(&vdev->qps, qpn);
	const struct vdev_qp_monitor_ops *monitor;

	if (!qp)
		return;

	monitor = READ_ONCE(qp->monitor);
	if (kind != VHCA_DB_RECV) {
		if (unlikely(monitor))
			monitor->posted(qp, index);
		vdev_count(vdev, VHCA_COUNT_SEND_DOORBELLS);
		/* Orders the WQEs before the index, for whichever CPU runs the QP. */
		smp_store_release(&qp->sq.doorbell, index);
	}
	if (unlikely(monitor))
		monitor->doorbell(qp);
	if (kind == VHCA_DB_SEND_NOW && (likely(!READ_ONCE(qp->sq.is_streaming)) || monitor))
		vdev_engine_run(qp);
	else if (likely(qp->type != VHCA_QP_GSI) || !vdev->monitor ||
		 !vdev->monitor->delays_gsi(qp))
		vdev_engine_run_later(qp);
	vdev_table_put(&qp->object);
}

static void vdev_engine_work(struct vdev_work *work)
{
	vdev_engine_run(container_of(work, struct vdev_qp, work));
}

static void vdev_engine_timeout(struct vdev_timer *timer)
{
	vdev_qp_schedule(container_of(timer, struct vdev_qp, sq.timer));
}

void vdev_engine_init(struct vdev_qp *qp)
{
	vdev_work_init(&qp->work, vdev_engine_work);
	vdev_tasklet_init(&qp->tasklet, vdev_engine_tasklet);
	vdev_timer_init(&qp->sq.timer, vdev_engine_timeout);
}
