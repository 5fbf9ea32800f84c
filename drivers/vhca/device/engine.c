// SPDX-License-Identifier: GPL-2.0
/* Running a QP: from its doorbell, its timer or its work, and into the error state. */

#include "qp.h"

/* So a doorbell, or one turn of the work, copies about 1 MiB. */
#define SLICES_PER_RUN 16

void vdev_qp_enter_error(struct vdev_qp *qp)
{
	if (vdev_qp_state(qp) != VHCA_QPS_ERR) {
		WRITE_ONCE(qp->attr.state, VHCA_QPS_ERR);
		WRITE_ONCE(qp->sq.ring.header->flushing, true);
		vdev_qp_schedule(qp);
	}
}

/* The responder may be entering the error state, which wins. */
void vdev_qp_enter_send_error(struct vdev_qp *qp)
{
	spin_lock(&qp->rq.lock);
	if (vdev_qp_state(qp) != VHCA_QPS_ERR)
		WRITE_ONCE(qp->attr.state, VHCA_QPS_SQE);
	spin_unlock(&qp->rq.lock);
}

/* For errors that no completion can report. */
void vdev_qp_fatal(struct vdev_qp *qp)
{
	vdev_qp_enter_error(qp);
	if (!atomic_xchg(&qp->fatal_reported, 1))
		vdev_qp_event(qp, VHCA_EQE_QP_FATAL);
}

void vdev_qp_check_doom(struct vdev_qp *qp)
{
	if (!vdev_qp_is_doomed(qp))
		return;

	spin_lock_bh(&qp->rq.lock);
	if (vdev_qp_state(qp) != VHCA_QPS_RESET)
		vdev_qp_fatal(qp);
	spin_unlock_bh(&qp->rq.lock);
}

static bool flush(struct vdev_qp *qp)
{
	bool more = vdev_sq_flush(qp);

	spin_lock(&qp->rq.lock);
	more |= vdev_rq_flush(qp);
	spin_unlock(&qp->rq.lock);
	if (!qp->rq.srq)
		vdev_sweep_watch(&qp->vdev->sweep, qp);
	return more;
}

void vdev_qp_check_drained(struct vdev_qp *qp)
{
	if (unlikely(qp->attr.draining) && qp->sq.at.done == qp->sq.at.started) {
		qp->attr.draining = false;
		/* The consumer may know this, so it counts as a fence. */
		qp->sq.at.responses_fenced = qp->sq.at.responses_asked;
		if (qp->attr.notify_drained)
			vdev_qp_event(qp, VHCA_EQE_SQ_DRAINED);
	}
}

bool vdev_qp_run_slice(struct vdev_qp *qp)
{
	enum vhca_qp_state state;
	bool more = false;

	vdev_sq_follow_doorbell(qp);
	state = vdev_qp_state(qp);
	if (state == VHCA_QPS_RTS || state == VHCA_QPS_SQD)
		more = (unlikely(qp->ledger) && vdev_check_admit(qp)) || vdev_requester_run(qp);

	state = vdev_qp_state(qp);
	if (unlikely(state == VHCA_QPS_ERR))
		more = flush(qp);
	else if (unlikely(state == VHCA_QPS_SQE))
		more = vdev_sq_flush(qp);

	if (unlikely(qp->ledger) && vdev_check_release(qp))
		return true;
	if (state < VHCA_QPS_SQE)
		vdev_qp_check_drained(qp);
	return more;
}

/* May sleep. What is left at the end goes to the work. */
void vdev_qp_run(struct vdev_qp *qp)
{
	for (u32 i = 0; i < SLICES_PER_RUN; i++) {
		bool more;

		/* A handler on this CPU waits for the slice's end, and finds all its CQEs. */
		spin_lock_bh(&qp->sq.lock);
		more = vdev_qp_run_slice(qp);
		spin_unlock_bh(&qp->sq.lock);
		if (!more)
			return;
		cond_resched();
	}
	vdev_qp_schedule(qp);
}

void vdev_qp_doorbell(struct vdev *vdev, enum vhca_doorbell kind, u32 qpn, u32 index)
{
	struct vdev_qp *qp = vdev_table_get(&vdev->qps, qpn);

	if (!qp)
		return;

	if (kind != VHCA_DB_RECV) {
		vdev_count(vdev, VHCA_COUNT_SEND_DOORBELLS);
		/* Orders the WQEs before the index, for whichever CPU runs the QP. */
		smp_store_release(&qp->sq.doorbell, index);
	}
	if (unlikely(READ_ONCE(qp->ledger)))
		vdev_check_doorbell(qp);
	if (kind == VHCA_DB_SEND_NOW)
		vdev_qp_run(qp);
	else if (likely(qp->type != VHCA_QP_GSI) || !vdev_check_delays_gsi(qp))
		vdev_qp_schedule(qp);
	vdev_object_put(&qp->object);
}

static void work_run(struct vdev_work *work)
{
	vdev_qp_run(container_of(work, struct vdev_qp, work));
}

/* Sends behind the packets that this CPU may have queued, and then lets any CPU go on. */
static void vdev_qp_run_on_cpu(struct vdev_work *work)
{
	struct vdev_qp *qp = container_of(work, struct vdev_qp, cpu_work);
	bool is_claimed;

	spin_lock_bh(&qp->sq.lock);
	is_claimed = vdev_host_claim_cpu(&qp->sq.cpu);
	spin_unlock_bh(&qp->sq.lock);
	/* Work that queues itself stays on its CPU, so it could never follow the QP to another. */
	if (!is_claimed) {
		vdev_qp_schedule(qp);
		return;
	}

	vdev_qp_run(qp);
	spin_lock_bh(&qp->sq.lock);
	vdev_host_release_cpu(&qp->sq.cpu);
	spin_unlock_bh(&qp->sq.lock);
}

static void timer_expired(struct vdev_timer *timer)
{
	vdev_qp_schedule(container_of(timer, struct vdev_qp, sq.timer));
}

/* A veth queues by CPU, so packets from a worker elsewhere would pass those just sent. */
static void go_on_after_follow_up(struct vdev_qp *qp)
{
	if (qp->sq.at.on_wire) {
		WRITE_ONCE(qp->sq.awaits_follow_up, true);
		vdev_tasklet_schedule(&qp->follow_up);
	} else {
		vdev_qp_schedule(qp);
	}
}

static void follow_up(struct vdev_tasklet *soon)
{
	struct vdev_qp *qp = container_of(soon, struct vdev_qp, follow_up);

	rcu_read_lock();
	spin_lock_bh(&qp->rq.lock);
	vdev_answers_send(qp);
	spin_unlock_bh(&qp->rq.lock);
	rcu_read_unlock();

	if (!READ_ONCE(qp->sq.awaits_follow_up))
		return;
	spin_lock_bh(&qp->sq.lock);
	WRITE_ONCE(qp->sq.awaits_follow_up, false);
	if (vdev_qp_run_slice(qp))
		go_on_after_follow_up(qp);
	spin_unlock_bh(&qp->sq.lock);
}

static void pause_over(struct vdev_timer *timer)
{
	vdev_tasklet_schedule(&container_of(timer, struct vdev_qp, pause)->follow_up);
}

void vdev_qp_init_engine(struct vdev_qp *qp)
{
	qp->sq.cpu = VDEV_NO_CPU;
	vdev_work_init(&qp->work, work_run);
	vdev_work_init(&qp->cpu_work, vdev_qp_run_on_cpu);
	vdev_timer_init(&qp->sq.timer, timer_expired);
	vdev_tasklet_init(&qp->follow_up, follow_up);
	vdev_timer_init(&qp->pause, pause_over);
}

void vdev_qp_stop_engine(struct vdev_qp *qp)
{
	vdev_timer_stop_sync(&qp->sq.timer);
	vdev_timer_stop_sync(&qp->pause);
	vdev_tasklet_kill(&qp->follow_up);
	/* In this order, since the first can queue the second. */
	vdev_work_cancel_sync(&qp->cpu_work);
	vdev_work_cancel_sync(&qp->work);
}
