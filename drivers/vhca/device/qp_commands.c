// SPDX-License-Identifier: GPL-2.0
/* Creating, modifying, querying and destroying a QP. */

#include "commands.h"

#define MAX_TIMER_CODE 31
#define MAX_RETRY_CODE 7

/* RESET and ERR can be reached from any state, and are not in the table. */
static bool vdev_qp_transition_is_valid(u32 from, const struct vhca_qp_attr *to)
{
	static const u8 reachable_from[VHCA_QP_STATES] = {
		[VHCA_QPS_INIT] = BIT(VHCA_QPS_RESET) | BIT(VHCA_QPS_INIT),
		[VHCA_QPS_RTR] = BIT(VHCA_QPS_INIT),
		[VHCA_QPS_RTS] = BIT(VHCA_QPS_RTR) | BIT(VHCA_QPS_RTS) | BIT(VHCA_QPS_SQD),
		[VHCA_QPS_SQD] = BIT(VHCA_QPS_RTS) | BIT(VHCA_QPS_SQD),
	};

	if (from == VHCA_QPS_SQE)
		return to->state == VHCA_QPS_RTS && to->resume;
	return to->state < VHCA_QP_STATES && (reachable_from[to->state] & BIT(from));
}

static bool vdev_qp_attr_is_valid(const struct vdev_qp *qp, const struct vhca_qp_attr *attr)
{
	if (attr->state == VHCA_QPS_RTR && !vdev_qp_is_datagram(qp) &&
	    !vdev_mtu_is_valid(attr->mtu))
		return false;

	return !(attr->access & ~VHCA_QP_ACCESS) && attr->dest_qpn <= VHCA_MAX_QPN &&
	       attr->sq_psn <= VDEV_PSN_MASK && attr->rq_psn <= VDEV_PSN_MASK &&
	       attr->sgid_index < VHCA_MAX_GIDS &&
	       attr->timeout <= MAX_TIMER_CODE && attr->min_rnr_timer <= MAX_TIMER_CODE &&
	       attr->retry_count <= MAX_RETRY_CODE && attr->rnr_retry <= MAX_RETRY_CODE &&
	       attr->max_rd_atomic <= VHCA_MAX_RD_ATOMIC &&
	       attr->max_dest_rd_atomic <= VHCA_MAX_RD_ATOMIC;
}

static void vdev_qp_reset(struct vdev_qp *qp)
{
	vdev_poller_remove(qp);
	vdev_sq_reset(&qp->sq);
	vdev_rq_reset(&qp->rq);
	memset(&qp->attr, 0, sizeof(qp->attr));
	atomic_set(&qp->fatal_reported, 0);
	if (qp->filter)
		qp->filter->reset(qp);
	if (qp->monitor)
		qp->monitor->discard(qp);
}

static void vdev_qp_apply(struct vdev_qp *qp, struct vhca_qp_attr attr)
{
	u32 from = qp->attr.state;

	if (attr.state == VHCA_QPS_RTR) {
		qp->rq.expected_psn = attr.rq_psn;
		if (vdev_qp_is_datagram(qp))
			attr.mtu = VHCA_MAX_MTU;
	} else {
		attr.mtu = qp->attr.mtu;
		attr.dest_qpn = qp->attr.dest_qpn;
	}
	if (attr.state == VHCA_QPS_RTS && from == VHCA_QPS_RTR)
		vdev_requester_set_psn(qp, attr.sq_psn);
	if (from == VHCA_QPS_SQE)
		vdev_requester_set_psn(qp, qp->sq.next_psn);
	attr.resume = false;
	attr.draining = attr.state == VHCA_QPS_SQD && (from == VHCA_QPS_RTS || qp->attr.draining);
	qp->attr = attr;
	qp->sq.peer.entry = NULL;
}

static enum vhca_status vdev_qp_modify_locked(struct vdev_qp *qp, const struct vhca_qp_attr *attr)
{
	qp->net->modify(qp, attr->state);
	if (attr->state == VHCA_QPS_RESET) {
		vdev_qp_reset(qp);
		return VHCA_OK;
	}
	if (attr->state == VHCA_QPS_ERR) {
		vdev_qp_set_error(qp);
		return VHCA_OK;
	}
	if (!vdev_qp_transition_is_valid(qp->attr.state, attr) || vdev_qp_fatal_is_pending(qp))
		return VHCA_BAD_STATE;

	vdev_qp_apply(qp, *attr);
	vdev_qp_check_drained(qp);
	if (qp->sq.done != qp->sq.posted || qp->monitor)
		vdev_qp_schedule(qp);
	return VHCA_OK;
}

/*
 * WQEs whose doorbell came before a command belong to the state before it: they are dropped before
 * RTS, and flushed in SQE. Returns true if there are more to flush.
 */
static bool vdev_qp_take_earlier_wqes(struct vdev_qp *qp)
{
	vdev_sq_read_doorbell(qp);
	return vdev_qp_state(qp) == VHCA_QPS_SQE && vdev_sq_flush(qp);
}

/* Few QPs have many reads and atomics outstanding, so a modify grows these arrays as needed. */
struct vdev_qp_arrays {
	struct vdev_request *requests;
	struct vdev_atomic_result *results;
	u32 request_count;
	u32 result_count;
};

static bool vdev_qp_alloc_arrays(const struct vdev_qp *qp, const struct vhca_qp_attr *attr,
				 struct vdev_qp_arrays *new)
{
	if (qp->type != VHCA_QP_RC || attr->state == VHCA_QPS_RESET || attr->state == VHCA_QPS_ERR)
		return true;

	new->request_count = vdev_round_rd_atomic(min_t(u32, attr->max_rd_atomic,
							qp->sq.ring.depth));
	if (new->request_count > qp->sq.request_mask + 1) {
		new->requests = kvmalloc_array(new->request_count, sizeof(*new->requests),
					       GFP_KERNEL);
		if (!new->requests)
			return false;
	}

	new->result_count = vdev_round_rd_atomic(attr->max_dest_rd_atomic);
	if (!(attr->access & VHCA_ACCESS_REMOTE_ATOMIC) || new->result_count <= qp->rq.max_results)
		return true;
	new->results = kvmalloc_array(new->result_count, sizeof(*new->results), GFP_KERNEL);
	return new->results;
}

/* Leaves the old arrays in @new, for the caller to free. A reset gives up the large ones. */
static void vdev_qp_swap_arrays(struct vdev_qp *qp, struct vdev_qp_arrays *new)
{
	struct vdev_sq *sq = &qp->sq;

	if (vdev_qp_state(qp) == VHCA_QPS_RESET) {
		/* A monitor may hold every request in the ring, so it keeps the large array. */
		if (!qp->monitor)
			new->requests = vdev_sq_swap_requests(sq, sq->own_requests, VDEV_SQ_ACTIVE);
		new->results = vdev_rq_swap_results(&qp->rq, NULL, 0);
		return;
	}
	if (new->requests)
		new->requests = vdev_sq_swap_requests(sq, new->requests, new->request_count);
	sq->max_active = max(sq->max_active, new->request_count);
	if (new->results)
		new->results = vdev_rq_swap_results(&qp->rq, new->results, new->result_count);
}

enum vhca_status vdev_qp_modify(struct vdev_qp *qp, struct vhca_command *cmd)
{
	struct vdev_qp_arrays arrays = {};
	enum vhca_status status;

	if (!vdev_qp_attr_is_valid(qp, &cmd->qp_attr))
		return VHCA_BAD_PARAMETER;
	if (!vdev_qp_alloc_arrays(qp, &cmd->qp_attr, &arrays)) {
		kvfree(arrays.requests);
		return VHCA_NO_RESOURCES;
	}

	if (qp->monitor) {
		qp->monitor->before_modify(qp, cmd->qp_attr.state);
		qp->monitor->catch_up(qp);
	}
	spin_lock_bh(&qp->sq.lock);
	while (cmd->qp_attr.state != VHCA_QPS_RESET && vdev_qp_take_earlier_wqes(qp)) {
		spin_unlock_bh(&qp->sq.lock);
		cond_resched();
		spin_lock_bh(&qp->sq.lock);
	}
	spin_lock(&qp->rq.lock);
	status = vdev_qp_modify_locked(qp, &cmd->qp_attr);
	if (!status)
		vdev_qp_swap_arrays(qp, &arrays);
	vdev_qp_unlock(qp);
	kvfree(arrays.requests);
	kvfree(arrays.results);

	/* Flushing copies no data, so it is quick enough to do here and not in the work item. */
	if (cmd->qp_attr.state == VHCA_QPS_ERR)
		vdev_engine_run(qp);
	return status;
}

enum vhca_status vdev_qp_query(struct vdev_qp *qp, struct vhca_command *cmd)
{
	vdev_qp_lock(qp);
	cmd->qp_attr = qp->attr;
	cmd->qp_attr.sq_psn = qp->sq.next_psn & VDEV_PSN_MASK;
	cmd->qp_attr.rq_psn = qp->rq.expected_psn;
	cmd->qp_attr.draining = qp->attr.draining && qp->attr.state == VHCA_QPS_SQD;
	vdev_qp_unlock(qp);
	return VHCA_OK;
}

/* Adds the depths of the QP's queues to its CQs' totals, or takes them off. */
static void vdev_qp_count_depths(struct vdev_qp *qp, s64 sign)
{
	WRITE_ONCE(qp->sq.cq->queue_depths, qp->sq.cq->queue_depths + sign * qp->sq.ring.requested);
	WRITE_ONCE(qp->rq.cq->queue_depths, qp->rq.cq->queue_depths + sign * qp->rq.ring.requested);
}

static void vdev_qp_free(struct vdev_qp *qp)
{
	vdev_qp_count_depths(qp, -1);
	vdev_eq_detach(&qp->events);
	qp->sq.cq->users--;
	qp->rq.cq->users--;
	if (qp->rq.srq)
		qp->rq.srq->users--;
	vdev_ring_free(&qp->sq.ring);
	vdev_ring_free(&qp->rq.ring);
	if (qp->sq.requests != qp->sq.own_requests)
		kvfree(qp->sq.requests);
	kvfree(qp->rq.results);
	kfree(qp->sq.wqe.tail.bytes);
	kfree(qp->rq.wqe.tail.bytes);
	kfree_rcu(qp, object.rcu);
}

static enum vhca_status vdev_qp_import_rings(struct vdev_qp *qp, const struct vhca_create_qp *desc)
{
	struct vdev *vdev = qp->vdev;
	enum vhca_status status = vdev_ring_import(&qp->sq.ring, vdev->host, &desc->sq,
						   sizeof(struct vhca_send_wqe),
						   VHCA_MAX_QUEUE_DEPTH);

	if (status)
		return status;
	if (!(desc->flags & VHCA_QP_USES_SRQ))
		return vdev_ring_import(&qp->rq.ring, vdev->host, &desc->rq,
					sizeof(struct vhca_recv_wqe), VHCA_MAX_QUEUE_DEPTH);

	qp->rq.srq = vdev_table_find(&vdev->srqs, desc->srqn);
	if (!qp->rq.srq)
		return VHCA_BAD_PARAMETER;
	qp->rq.srq->users++;
	return VHCA_OK;
}

static enum vhca_status vdev_qp_init_queues(struct vdev_qp *qp)
{
	struct vdev_protection prot = { qp->vdev, qp->pdn, qp->object.number };
	struct vdev_srq *srq = qp->rq.srq;

	qp->sq.prot = prot;
	qp->rq.remote_prot = prot;
	qp->rq.prot = prot;
	if (srq)
		qp->rq.prot.pdn = srq->pdn;
	vdev_sq_reset(&qp->sq);
	vdev_rq_reset(&qp->rq);

	if (!vdev_wqe_alloc_tail(&qp->sq.wqe.tail, &qp->sq.ring, sizeof(struct vhca_send_wqe)) ||
	    !vdev_wqe_alloc_tail(&qp->rq.wqe.tail, srq ? &srq->ring : &qp->rq.ring,
				 sizeof(struct vhca_recv_wqe)))
		return VHCA_NO_RESOURCES;
	return VHCA_OK;
}

enum vhca_status vdev_qp_create(struct vdev *vdev, struct vhca_command *cmd)
{
	struct vdev_cq *send_cq = vdev_table_find(&vdev->cqs, cmd->qp.send_cqn);
	struct vdev_cq *recv_cq = vdev_table_find(&vdev->cqs, cmd->qp.recv_cqn);
	enum vhca_status status;
	struct vdev_qp *qp;

	if (cmd->object >= VHCA_MULTICAST_QPN)
		return VHCA_BAD_OBJECT;
	if (cmd->qp.type >= VHCA_QP_TYPES || !send_cq || !recv_cq || vdev_cq_is_dead(send_cq) ||
	    vdev_cq_is_dead(recv_cq))
		return VHCA_BAD_PARAMETER;

	qp = kzalloc(sizeof(*qp) + vdev->qp_net_size, GFP_KERNEL);
	if (!qp)
		return VHCA_NO_RESOURCES;

	qp->object.number = cmd->object;
	qp->vdev = vdev;
	qp->type = cmd->qp.type;
	qp->pdn = cmd->qp.pdn;
	qp->owner = cmd->qp.owner;
	qp->is_privileged = cmd->qp.flags & VHCA_QP_PRIVILEGED;
	qp->is_stock = cmd->qp.flags & VHCA_QP_STOCK;
	qp->sq.signal_all = cmd->qp.flags & VHCA_QP_SIGNAL_ALL;
	qp->sq.requests = qp->sq.own_requests;
	qp->sq.request_mask = VDEV_SQ_ACTIVE - 1;
	qp->sq.cq = send_cq;
	qp->rq.cq = recv_cq;
	send_cq->users++;
	recv_cq->users++;
	spin_lock_init(&qp->sq.lock);
	spin_lock_init(&qp->rq.lock);
	INIT_LIST_HEAD(&qp->poller_link);
	vdev_engine_init(qp);
	vdev_eq_attach(&qp->events, send_cq->errors.eq, cmd->object);

	status = vdev_qp_import_rings(qp, &cmd->qp) ?: vdev_qp_init_queues(qp);
	vdev_qp_count_depths(qp, 1);
	status = status ?: vdev_table_add(&vdev->qps, &qp->object);
	if (status) {
		vdev_qp_free(qp);
		return status;
	}

	/* Doorbells and packets can find the QP already, but before RTR they use no net_data. */
	for (u32 i = 0; vdev->features[i]; i++) {
		if (!vdev->features[i]->attach_qp(qp)) {
			vdev_qp_destroy(qp, cmd);
			return VHCA_NO_RESOURCES;
		}
	}
	return VHCA_OK;
}

enum vhca_status vdev_qp_destroy(struct vdev_qp *qp, struct vhca_command *cmd)
{
	struct vdev *vdev = qp->vdev;

	if (qp->monitor) {
		qp->monitor->before_destroy(qp);
		qp->monitor->catch_up(qp);
	}
	vdev_mcast_detach_all(qp);
	vdev_table_remove(&vdev->qps, &qp->object);

	/* No doorbell can come now. A peer still can, under RCU, but a QP in RESET ignores it. */
	vdev_qp_lock(qp);
	vdev_qp_modify_locked(qp, &(struct vhca_qp_attr) { .state = VHCA_QPS_RESET });
	vdev_qp_unlock(qp);

	/* The work item is cancelled last, since the timers and the tasklet can queue it. */
	for (u32 i = 0; vdev->features[i]; i++)
		vdev->features[i]->detach_qp(qp);
	vdev_timer_stop_sync(&qp->sq.timer);
	vdev_tasklet_kill(&qp->tasklet);
	vdev_work_cancel_sync(&qp->work);
	if (qp->counters)
		vdev_counters_switch(qp, NULL);
	vdev_qp_free(qp);
	return VHCA_OK;
}
