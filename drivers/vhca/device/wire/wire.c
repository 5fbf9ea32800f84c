// SPDX-License-Identifier: GPL-2.0
/* The wire's operations on a QP, and the contexts from which it runs the QP. */

#include "wire.h"

static struct vdev_qp *vdev_wire_owner(void *wire)
{
	return container_of(wire, struct vdev_qp, net_data);
}

static void vdev_wire_respond(struct vdev_qp *qp)
{
	rcu_read_lock();
	spin_lock_bh(&qp->rq.lock);
	vdev_response_send(qp);
	spin_unlock_bh(&qp->rq.lock);
	rcu_read_unlock();
}

static void vdev_wire_timeout(struct vdev_timer *timer)
{
	struct vdev_qp *qp = vdev_wire_owner(container_of(timer, struct vdev_wire_qp, timer));

	vdev_engine_defer(qp, VDEV_JOB_RESPOND | VDEV_JOB_PASS);
}

/* Sends behind the packets that this CPU may have queued, and then gives up the CPU's claim. */
static void vdev_wire_run_on_cpu(struct vdev_work *work)
{
	struct vdev_wire_qp *wire = container_of(work, struct vdev_wire_qp, cpu_work);
	struct vdev_qp *qp = vdev_wire_owner(wire);
	bool is_claimed;

	spin_lock_bh(&qp->sq.lock);
	is_claimed = vdev_host_claim_cpu(&wire->cpu);
	spin_unlock_bh(&qp->sq.lock);
	/*
	 * Another CPU has the claim by now. A work item that queues itself stays on its CPU, so the
	 * QP's ordinary work item runs instead, and queues this one on the right CPU.
	 */
	if (!is_claimed) {
		vdev_qp_schedule(qp);
		return;
	}

	vdev_engine_run(qp);
	spin_lock_bh(&qp->sq.lock);
	vdev_host_release_cpu(&wire->cpu);
	spin_unlock_bh(&qp->sq.lock);
}

static bool vdev_wire_may_send(struct vdev_qp *qp)
{
	struct vdev_wire_qp *wire = vdev_wire_qp(qp);

	/* UC would lose a message whose packets overtake each other. */
	if (qp->type == VHCA_QP_UC && !vdev_host_claim_cpu(&wire->cpu)) {
		vdev_work_queue_on(wire->cpu, &wire->cpu_work);
		return false;
	}
	if (!vdev_host_is_congested(qp->vdev->host))
		return true;
	vdev_wire_tx_pause(qp);
	return false;
}

static void vdev_wire_modify(struct vdev_qp *qp, enum vhca_qp_state new_state)
{
	if (new_state == VHCA_QPS_RESET || new_state == VHCA_QPS_ERR)
		vdev_response_stop(qp);
	vdev_wire_qp(qp)->reply_source.entry = NULL;
	vdev_wire_qp(qp)->request_source.entry = NULL;
}

static void vdev_wire_resume(struct vdev_qp *qp)
{
	if (vdev_wire_qp(qp)->queued)
		vdev_engine_defer(qp, VDEV_JOB_RESPOND);
}

static const struct vdev_net_ops vdev_wire_ops = {
	.may_send = vdev_wire_may_send,
	.send = vdev_wire_tx_request,
	.respond = vdev_wire_respond,
	.resume = vdev_wire_resume,
	.modify = vdev_wire_modify,
};

static bool vdev_wire_attach_qp(struct vdev_qp *qp)
{
	struct vdev_wire_qp *wire = vdev_wire_qp(qp);

	vdev_timer_init(&wire->timer, vdev_wire_timeout);
	vdev_work_init(&wire->cpu_work, vdev_wire_run_on_cpu);
	wire->cpu = VDEV_NO_CPU;
	INIT_LIST_HEAD(&wire->responses);
	qp->net = &vdev_wire_ops;
	return true;
}

static void vdev_wire_detach_qp(struct vdev_qp *qp)
{
	vdev_timer_stop_sync(&vdev_wire_qp(qp)->timer);
	vdev_work_cancel_sync(&vdev_wire_qp(qp)->cpu_work);
}

static bool vdev_wire_init(struct vdev *vdev)
{
	vdev->qp_net_size = sizeof(struct vdev_wire_qp);
	return true;
}

const struct vdev_feature vdev_wire_feature = {
	.init = vdev_wire_init,
	.attach_qp = vdev_wire_attach_qp,
	.detach_qp = vdev_wire_detach_qp,
};
