// SPDX-License-Identifier: GPL-2.0
/* The commands with which the driver learns of a page fault, and ends it. */

#include "transport.h"

static void vdev_paging_describe(const struct vdev_page_fault *fault, struct vhca_page_fault *out)
{
	*out = (struct vhca_page_fault) {
		.offset = fault->miss.offset,
		.length = fault->state == VDEV_FAULT_PENDING ? fault->miss.length : 0,
		.key = fault->miss.key,
		.side = out->side,
		.is_write = fault->miss.is_write,
	};
}

enum vhca_status vdev_paging_query(struct vdev_qp *qp, struct vhca_command *cmd)
{
	if (cmd->page_fault.side >= VHCA_SIDES)
		return VHCA_BAD_PARAMETER;

	vdev_qp_lock(qp);
	vdev_paging_describe(vdev_paging_state(qp, cmd->page_fault.side), &cmd->page_fault);
	vdev_qp_unlock(qp);
	return VHCA_OK;
}

/* Each SGE of a receive would otherwise cost the peer an RNR retry, or a message. */
static void vdev_paging_continue_receive(struct vdev_qp *qp, struct vdev_page_fault *fault)
{
	struct vdev_buffer buffer = vdev_rq_buffer(&qp->rq, fault->miss.end);
	u32 end = qp->rq.has_wqe && !qp->rq.wqe.status ?
		  min_t(u64, fault->receive_end, qp->rq.wqe.length) : 0;
	struct vdev_miss miss;

	if (buffer.offset >= end)
		return;

	rcu_read_lock();
	if (vdev_buffer_find_absent(&buffer, min(end - buffer.offset, VDEV_MAX_BURST),
				    end - buffer.offset, &miss) == VDEV_ABSENT)
		vdev_paging_hold(qp, fault, &miss);
	rcu_read_unlock();
}

/* Commands on other adapters can destroy the peer meanwhile, but first they reset it. */
static void vdev_paging_wake_peer(struct vdev_qp *qp)
{
	struct vdev_qp *peer;
	struct vdev *remote;

	rcu_read_lock();
	remote = vdev_port_route_qp(qp, &(struct vdev_route) {});
	peer = remote ? vdev_table_find(&remote->qps, qp->attr.dest_qpn) : NULL;
	if (peer) {
		spin_lock_bh(&peer->sq.lock);
		if (peer->sq.rnr_waiting && peer->sq.rnr_is_page_fault &&
		    peer->attr.dest_qpn == qp->object.number) {
			vdev_requester_go_back(&peer->sq);
			vdev_engine_run_later(peer);
		}
		spin_unlock_bh(&peer->sq.lock);
	}
	rcu_read_unlock();
}

enum vhca_status vdev_paging_resume(struct vdev_qp *qp, struct vhca_command *cmd)
{
	struct vhca_page_fault *done = &cmd->page_fault;
	struct vdev_page_fault *fault;

	if (done->side >= VHCA_SIDES)
		return VHCA_BAD_PARAMETER;

	fault = vdev_paging_state(qp, done->side);
	vdev_qp_lock(qp);
	/* The QP may have been reset since the query, and may have another fault. */
	if (fault->state == VDEV_FAULT_PENDING && fault->miss.key == done->key &&
	    fault->miss.offset == done->offset) {
		fault->state = done->has_failed ? VDEV_FAULT_FAILED : VDEV_FAULT_NONE;
		if (!done->has_failed)
			vdev_paging_continue_receive(qp, fault);
	}
	vdev_paging_describe(fault, done);
	if (!done->length && done->side == VHCA_RESPONDER)
		qp->net->resume(qp);
	/* Under the lock softirqs are off, so this needs no worker. */
	if (!done->length && done->side == VHCA_REQUESTER)
		vdev_engine_run_later(qp);
	vdev_qp_unlock(qp);

	if (!done->length && done->side == VHCA_RESPONDER && qp->type == VHCA_QP_RC)
		vdev_paging_wake_peer(qp);
	return VHCA_OK;
}
