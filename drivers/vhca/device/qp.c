// SPDX-License-Identifier: GPL-2.0
/* The commands on QPs. */

#include "group.h"
#include "qp.h"

#define MAX_TIMER_CODE 31
#define MAX_RETRY_CODE 7

/* RESET and ERR can be reached from anywhere. */
static bool transition_is_valid(u32 from, const struct vhca_qp_attr *to)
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

static bool attr_is_valid(const struct vdev_qp *qp, const struct vhca_qp_attr *attr)
{
	if (attr->state == VHCA_QPS_RTR && !vdev_qp_is_datagram(qp) &&
	    !vdev_mtu_is_valid(attr->mtu))
		return false;

	return !(attr->access & ~VHCA_ACCESS_ALL) && attr->dest_qpn <= VHCA_MAX_QPN &&
	       attr->sq_psn <= VDEV_PSN_MASK && attr->rq_psn <= VDEV_PSN_MASK &&
	       attr->sgid_index < VHCA_MAX_GIDS &&
	       attr->timeout <= MAX_TIMER_CODE && attr->min_rnr_timer <= MAX_TIMER_CODE &&
	       attr->retry_count <= MAX_RETRY_CODE && attr->rnr_retry <= MAX_RETRY_CODE &&
	       attr->max_rd_atomic <= VHCA_MAX_RD_ATOMIC &&
	       attr->max_dest_rd_atomic <= VHCA_MAX_RD_ATOMIC;
}

static void reset(struct vdev_qp *qp)
{
	vdev_sweep_forget(&qp->vdev->sweep, qp);
	vdev_answers_end(qp);
	vdev_sq_reset(&qp->sq);
	vdev_rq_reset(&qp->rq);
	memset(&qp->attr, 0, sizeof(qp->attr));
	atomic_set(&qp->fatal_reported, 0);
	if (qp->ledger) {
		vdev_check_restart(qp);
		vdev_check_restart_receives(qp);
	}
}

static void apply(struct vdev_qp *qp, struct vhca_qp_attr attr)
{
	u32 from = qp->attr.state;

	if (attr.state == VHCA_QPS_RTR) {
		qp->rq.at.expected_psn = attr.rq_psn;
		if (vdev_qp_is_datagram(qp))
			attr.mtu = VHCA_MAX_MTU;
	} else {
		attr.mtu = qp->attr.mtu;
		attr.dest_qpn = qp->attr.dest_qpn;
	}
	if (attr.state == VHCA_QPS_RTS && from == VHCA_QPS_RTR)
		vdev_requester_start(qp, attr.sq_psn);
	if (from == VHCA_QPS_SQE)
		vdev_requester_start(qp, qp->sq.at.next_psn);
	attr.resume = false;
	attr.draining = attr.state == VHCA_QPS_SQD && (from == VHCA_QPS_RTS || qp->attr.draining);
	qp->attr = attr;
	qp->sq.peer.found = NULL;
	qp->sq.peer_route.found = NULL;
	qp->rq.peer_route.found = NULL;
}

static enum vhca_status modify_locked(struct vdev_qp *qp, const struct vhca_qp_attr *attr)
{
	if (attr->state == VHCA_QPS_RESET) {
		reset(qp);
		return VHCA_OK;
	}

	if (attr->state == VHCA_QPS_ERR) {
		vdev_answers_end(qp);
		vdev_qp_enter_error(qp);
		return VHCA_OK;
	}

	if (!transition_is_valid(qp->attr.state, attr) || vdev_qp_is_doomed(qp))
		return VHCA_BAD_STATE;
	apply(qp, *attr);
	vdev_qp_check_drained(qp);
	if (qp->sq.at.done != qp->sq.at.posted || qp->ledger)
		vdev_qp_schedule(qp);
	return VHCA_OK;
}

/* A doorbell that came before a command counts in the state before it. */
static bool catch_up(struct vdev_qp *qp)
{
	vdev_sq_follow_doorbell(qp);
	return vdev_qp_state(qp) == VHCA_QPS_SQE && vdev_sq_flush(qp);
}

/* Few QPs have many reads and atomics under way, so a modify makes room for them as needed. */
struct vdev_qp_room {
	struct vdev_request *requests;
	struct vdev_atomic_result *results;
	u32 request_count;
	u32 result_count;
};

static bool vdev_qp_alloc_room(const struct vdev_qp *qp, const struct vhca_qp_attr *attr,
			       struct vdev_qp_room *room)
{
	if (qp->type != VHCA_QP_RC || attr->state == VHCA_QPS_RESET || attr->state == VHCA_QPS_ERR)
		return true;

	room->request_count = vdev_rd_atomic_room(min_t(u32, attr->max_rd_atomic,
							qp->sq.ring.depth));
	if (room->request_count > qp->sq.request_mask + 1) {
		room->requests = kvmalloc_array(room->request_count, sizeof(*room->requests),
						GFP_KERNEL);
		if (!room->requests)
			return false;
	}

	room->result_count = vdev_rd_atomic_room(attr->max_dest_rd_atomic);
	if (!(attr->access & VHCA_ACCESS_REMOTE_ATOMIC) || room->result_count <= qp->rq.result_room)
		return true;
	room->results = kvmalloc_array(room->result_count, sizeof(*room->results), GFP_KERNEL);
	return room->results;
}

/* Under both locks. Leaves the old arrays in @room. A QP that was reset needs none. */
static void vdev_qp_use_room(struct vdev_qp *qp, struct vdev_qp_room *room)
{
	if (vdev_qp_state(qp) == VHCA_QPS_RESET) {
		room->requests = vdev_sq_replace_requests(&qp->sq, qp->sq.own_requests,
							  VDEV_SQ_WINDOW);
		room->results = vdev_rq_replace_results(&qp->rq, NULL, 0);
		return;
	}
	if (room->requests)
		room->requests = vdev_sq_replace_requests(&qp->sq, room->requests,
							  room->request_count);
	if (room->results)
		room->results = vdev_rq_replace_results(&qp->rq, room->results, room->result_count);
}

enum vhca_status vdev_qp_modify(struct vdev *vdev, struct vhca_command *cmd)
{
	struct vdev_qp *qp = vdev_table_find(&vdev->qps, cmd->object);
	struct vdev_qp_room room = {};
	enum vhca_status status;

	if (!qp)
		return VHCA_BAD_OBJECT;
	if (!attr_is_valid(qp, &cmd->qp_attr))
		return VHCA_BAD_PARAMETER;
	if (!vdev_qp_alloc_room(qp, &cmd->qp_attr, &room)) {
		kvfree(room.requests);
		return VHCA_NO_RESOURCES;
	}

	vdev_check_finish(qp);
	spin_lock_bh(&qp->sq.lock);
	while (cmd->qp_attr.state != VHCA_QPS_RESET && catch_up(qp)) {
		spin_unlock_bh(&qp->sq.lock);
		cond_resched();
		spin_lock_bh(&qp->sq.lock);
	}
	spin_lock(&qp->rq.lock);
	status = modify_locked(qp, &cmd->qp_attr);
	if (!status)
		vdev_qp_use_room(qp, &room);
	spin_unlock(&qp->rq.lock);
	spin_unlock_bh(&qp->sq.lock);
	kvfree(room.requests);
	kvfree(room.results);

	/* Flushing copies nothing, so it need not wait for the work. */
	if (cmd->qp_attr.state == VHCA_QPS_ERR)
		vdev_qp_run(qp);
	return status;
}

enum vhca_status vdev_qp_query(struct vdev *vdev, struct vhca_command *cmd)
{
	struct vdev_qp *qp = vdev_table_find(&vdev->qps, cmd->object);

	if (!qp)
		return VHCA_BAD_OBJECT;

	spin_lock_bh(&qp->sq.lock);
	spin_lock(&qp->rq.lock);
	cmd->qp_attr = qp->attr;
	cmd->qp_attr.sq_psn = qp->sq.at.next_psn & VDEV_PSN_MASK;
	cmd->qp_attr.rq_psn = qp->rq.at.expected_psn;
	cmd->qp_attr.draining = qp->attr.draining && qp->attr.state == VHCA_QPS_SQD;
	spin_unlock(&qp->rq.lock);
	spin_unlock_bh(&qp->sq.lock);
	return VHCA_OK;
}

/* Commands come one at a time. */
static void count_depths(struct vdev_qp *qp, s64 sign)
{
	WRITE_ONCE(qp->sq.cq->queue_depths, qp->sq.cq->queue_depths + sign * qp->sq.ring.requested);
	WRITE_ONCE(qp->rq.cq->queue_depths, qp->rq.cq->queue_depths + sign * qp->rq.ring.requested);
}

static void qp_free(struct vdev_qp *qp)
{
	count_depths(qp, -1);
	vdev_source_detach(&qp->events);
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

static enum vhca_status attach_queues(struct vdev_qp *qp, const struct vhca_create_qp *desc)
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

static enum vhca_status equip_queues(struct vdev_qp *qp)
{
	struct vdev_rights rights = { .vdev = qp->vdev, .pdn = qp->pdn, .qpn = qp->object.name };
	struct vdev_srq *srq = qp->rq.srq;

	qp->sq.rights = rights;
	qp->rq.peer_rights = rights;
	qp->rq.rights = rights;
	if (srq)
		qp->rq.rights.pdn = srq->pdn;

	if (!vdev_wqe_tail_alloc(&qp->sq.wqe.tail, &qp->sq.ring, sizeof(struct vhca_send_wqe)) ||
	    !vdev_wqe_tail_alloc(&qp->rq.wqe.tail, srq ? &srq->ring : &qp->rq.ring,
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

	qp = kzalloc(sizeof(*qp), GFP_KERNEL);
	if (!qp)
		return VHCA_NO_RESOURCES;

	qp->object.name = cmd->object;
	qp->vdev = vdev;
	qp->type = cmd->qp.type;
	qp->pdn = cmd->qp.pdn;
	qp->owner = cmd->qp.owner;
	qp->is_privileged = cmd->qp.flags & VHCA_QP_PRIVILEGED;
	qp->is_stock = cmd->qp.flags & VHCA_QP_STOCK;
	qp->sq.signal_all = cmd->qp.flags & VHCA_QP_SIGNAL_ALL;
	qp->sq.requests = qp->sq.own_requests;
	qp->sq.request_mask = VDEV_SQ_WINDOW - 1;
	qp->sq.cq = send_cq;
	qp->rq.cq = recv_cq;
	send_cq->users++;
	recv_cq->users++;
	spin_lock_init(&qp->sq.lock);
	spin_lock_init(&qp->rq.lock);
	INIT_LIST_HEAD(&qp->sweep_link);
	INIT_LIST_HEAD(&qp->sq.strays);
	INIT_LIST_HEAD(&qp->rq.answers.queue);
	vdev_qp_init_engine(qp);
	vdev_source_attach(&qp->events, send_cq->errors.eq, cmd->object);

	status = attach_queues(qp, &cmd->qp) ?: equip_queues(qp);
	count_depths(qp, 1);
	if (!status) {
		spin_lock_bh(&qp->sq.lock);
		reset(qp);
		spin_unlock_bh(&qp->sq.lock);
		status = vdev_table_add(&vdev->qps, cmd->object, &qp->object);
	}
	if (status) {
		qp_free(qp);
		return status;
	}

	status = vdev_check_attach_qp(qp);
	if (status)
		vdev_qp_destroy(vdev, cmd);
	return status;
}

enum vhca_status vdev_qp_destroy(struct vdev *vdev, struct vhca_command *cmd)
{
	struct vdev_qp *qp = vdev_table_find(&vdev->qps, cmd->object);

	if (!qp)
		return VHCA_BAD_OBJECT;

	vdev_check_finish(qp);
	vdev_check_detach_qp(qp);
	vdev_group_leave_all(qp);
	vdev_table_remove(&vdev->qps, cmd->object, &qp->object);
	/* No doorbell is left. A peer may still come under RCU, but in RESET it starts nothing. */
	spin_lock_bh(&qp->sq.lock);
	spin_lock(&qp->rq.lock);
	reset(qp);
	spin_unlock(&qp->rq.lock);
	spin_unlock_bh(&qp->sq.lock);
	vdev_qp_stop_engine(qp);
	qp_free(qp);
	return VHCA_OK;
}
