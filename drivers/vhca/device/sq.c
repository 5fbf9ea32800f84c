// SPDX-License-Identifier: GPL-2.0

#include "qp.h"
#include "stray.h"

struct vdev_request *vdev_sq_replace_requests(struct vdev_sq *sq, struct vdev_request *requests,
					      u32 size)
{
	for (u32 index = sq->at.reported; index != sq->at.started; index++)
		requests[index & (size - 1)] = *vdev_sq_request(sq, index);
	swap(sq->requests, requests);
	sq->request_mask = size - 1;
	return requests == sq->own_requests ? NULL : requests;
}

void vdev_sq_reset(struct vdev_sq *sq)
{
	vdev_timer_stop(&sq->timer);
	vdev_stray_drop_all(sq);
	if (sq->at.reserved)
		vdev_cq_unreserve(sq->cq, sq->at.reserved);
	WRITE_ONCE(sq->awaits_cq_room, false);
	memset(&sq->at, 0, sizeof(sq->at));
	memset(&sq->route, 0, sizeof(sq->route));
	WRITE_ONCE(sq->doorbell, 0);
	WRITE_ONCE(sq->ring.header->flushing, false);
	vdev_ring_release(&sq->ring, 0);
}

static void release_to(struct vdev_sq *sq, u32 end)
{
	sq->at.released = end;
	vdev_ring_release(&sq->ring, end);
}

/* Takes note of new WQEs, or drops them if the QP cannot send yet. */
void vdev_sq_follow_doorbell(struct vdev_qp *qp)
{
	struct vdev_sq *sq = &qp->sq;
	/* Pairs with the doorbell's release, which follows the WQEs. */
	u32 claimed = smp_load_acquire(&sq->doorbell);
	u32 posted = sq->at.posted;

	if (!vdev_ring_follow(&sq->ring, &sq->at.posted, claimed, sq->at.released + sq->ring.depth))
		vdev_qp_fatal(qp);
	if (sq->at.posted != posted)
		sq->at.responses_known = sq->at.responses_released;

	if (unlikely(vdev_qp_state(qp) < VHCA_QPS_RTS)) {
		sq->at.reported = sq->at.posted;
		sq->at.done = sq->at.posted;
		sq->at.started = sq->at.posted;
		release_to(sq, sq->at.posted);
		if (qp->ledger)
			vdev_check_restart(qp);
	}
}

static enum vhca_cqe_status fetch(struct vdev_qp *qp, u32 index)
{
	struct vdev_sq *sq = &qp->sq;
	enum vhca_cqe_status status = vdev_send_wqe_fetch(&sq->wqe, &sq->ring, index, qp->type);

	/* A registration names memory by its DMA addresses. */
	if (sq->wqe.control.opcode == VHCA_WQE_REGISTER && !qp->is_privileged)
		status = VHCA_CQE_LOC_QP_OP_ERR;
	sq->at.wqe_index = index;
	sq->at.wqe_valid = !status;
	return status;
}

static enum vhca_cqe_status check_wqe(struct vdev_qp *qp)
{
	struct vdev_buffer buffer = vdev_sq_buffer(&qp->sq, 0);
	struct vdev_send_wqe *wqe = &qp->sq.wqe;

	/* The buffer for a response is checked when that comes. */
	if (wqe->operation->has_response)
		return qp->attr.max_rd_atomic ? VHCA_CQE_SUCCESS : VHCA_CQE_LOC_QP_OP_ERR;
	if (vdev_qp_is_datagram(qp) && wqe->length > vdev_port_mtu(&qp->vdev->port))
		return VHCA_CQE_LOC_LEN_ERR;
	return vdev_buffer_check(&buffer, wqe->length) ? VHCA_CQE_SUCCESS : VHCA_CQE_LOC_PROT_ERR;
}

static bool must_wait(const struct vdev_qp *qp)
{
	const struct vdev_sq *sq = &qp->sq;
	u32 unacked = sq->at.next_psn - sq->at.unacked_psn;

	/* An earlier request may have to be repeated, with the keys as they were. */
	if (sq->wqe.operation->is_local)
		return sq->at.done != sq->at.started;
	if (sq->at.responses_due && (sq->wqe.control.flags & VHCA_WQE_FENCE))
		return true;
	if (sq->at.responses_due && sq->wqe.operation->has_response &&
	    sq->at.responses_due >= qp->attr.max_rd_atomic)
		return true;
	return unacked + vdev_packets(sq->wqe.length, qp->attr.mtu) > VDEV_PSN_WINDOW;
}

/* Any request can fail and need a CQE. A poll has no doorbell, so a QP that waits is watched. */
static bool vdev_sq_reserve_cqe(struct vdev_qp *qp)
{
	bool reserved = vdev_qp_reserve_cqe(qp, qp->sq.cq);

	qp->sq.at.reserved += reserved;
	WRITE_ONCE(qp->sq.awaits_cq_room, !reserved);
	if (!reserved)
		vdev_sweep_watch(&qp->vdev->sweep, qp);
	return reserved;
}

/* Makes a request of the next WQE, which has been fetched. */
static inline void add_request(struct vdev_sq *sq, enum vhca_cqe_status status)
{
	const struct vdev_send_wqe *wqe = &sq->wqe;

	if (unlikely(wqe->control.flags & VHCA_WQE_FENCE))
		sq->at.responses_fenced = sq->at.responses_asked;
	sq->at.responses_asked += wqe->operation->has_response;
	*vdev_sq_request(sq, sq->at.started++) = (struct vdev_request) {
		.wr_id = wqe->control.wr_id,
		.length = wqe->length,
		.first_psn = sq->at.next_psn,
		.operation = wqe->operation - vdev_operations,
		.status = status,
		.signaled = sq->signal_all || (wqe->control.flags & VHCA_WQE_SIGNALED),
		.responses = sq->at.responses_asked,
	};
	sq->at.responses_due += wqe->operation->has_response;
}

/* Starts the next WQE, if there is one and its time has come. */
bool vdev_sq_start(struct vdev_qp *qp)
{
	struct vdev_sq *sq = &qp->sq;
	struct vdev_send_wqe *wqe = &sq->wqe;
	enum vhca_cqe_status status;
	u32 index = sq->at.started;

	if (index == sq->at.posted || vdev_sq_window_is_full(sq) ||
	    (unlikely(qp->ledger) && !vdev_check_may_start(qp, index)))
		return false;

	status = fetch(qp, index);
	if ((!status && must_wait(qp)) || (unlikely(qp->is_stock) && !vdev_sq_reserve_cqe(qp)))
		return false;

	trace_vhca_wqe(qp->object.name, index & sq->ring.mask, &wqe->control, wqe->length);
	if (vdev_qp_awaits_fault(qp, VDEV_REQUEST_FAULTS))
		status = vdev_fault_of_request(qp) ?: status;
	add_request(sq, status ?: check_wqe(qp));
	if (!wqe->operation->is_local)
		sq->at.next_psn += vdev_packets(wqe->length, qp->attr.mtu);
	return true;
}

/* Fetches a request's WQE again. Fails if the process has meanwhile turned it into another. */
bool vdev_sq_reload(struct vdev_qp *qp, u32 index)
{
	struct vdev_sq *sq = &qp->sq;
	const struct vdev_request *request = vdev_sq_request(sq, index);

	if (fetch(qp, index) || sq->wqe.operation != vdev_operation_of(request) ||
	    sq->wqe.length != request->length)
		sq->at.wqe_valid = false;
	return sq->at.wqe_valid;
}

struct vhca_cqe vdev_sq_release(struct vdev_qp *qp, const struct vdev_request *request, u32 end)
{
	/* Whoever sees the CQE may count on the slots. */
	release_to(&qp->sq, end);
	qp->sq.at.responses_released = request->responses;
	qp->sq.at.reserved -= !!qp->sq.at.reserved;
	return (struct vhca_cqe) {
		.wr_id = request->wr_id,
		.status = request->status,
		.opcode = vdev_operation_of(request)->completion,
		.length = request->length,
		.qpn = qp->object.name,
		.port = VDEV_PORT,
		.wqes_done = end,
	};
}

/* Under the CQ's lock, once the request counts as reported. Returns false if the CQE was lost. */
static bool write_cqe(struct vdev_qp *qp, const struct vdev_request *request)
{
	struct vhca_cqe cqe = vdev_sq_release(qp, request, qp->sq.at.reported);

	return vdev_cq_write_locked(qp->sq.cq, &cqe, false);
}

/* Counts the requests that are done. Returns whether any needs a CQE. */
static bool count_done(struct vdev_qp *qp)
{
	struct vdev_sq *sq = &qp->sq;
	u64 requests = 0, bytes = 0;
	u32 silent = 0;

	for (u32 index = sq->at.reported; index != sq->at.done; index++) {
		const struct vdev_request *request = vdev_sq_request(sq, index);

		silent += !request->signaled && !request->status;
		requests += !request->status;
		bytes += request->status ? 0 : request->length;
	}
	vdev_host_count(qp->vdev->host, VHCA_COUNT_REQUESTS, requests);
	vdev_host_count(qp->vdev->host, VHCA_COUNT_BYTES, bytes);
	if (unlikely(qp->is_stock) && silent) {
		sq->at.reserved -= min_t(u32, sq->at.reserved, silent);
		vdev_cq_unreserve(sq->cq, silent);
	}
	return silent != sq->at.done - sq->at.reported;
}

/* Writes the CQEs of the requests that are done, in one hold of the CQ's lock. */
void vdev_sq_report(struct vdev_qp *qp)
{
	struct vdev_sq *sq = &qp->sq;
	unsigned long flags;
	bool lost = false;

	if (unlikely(qp->ledger)) {
		count_done(qp);
		vdev_check_collect(qp);
		return;
	}
	if (sq->at.reported == sq->at.done || !count_done(qp)) {
		sq->at.reported = sq->at.done;
		return;
	}

	spin_lock_irqsave(&sq->cq->lock, flags);
	while (sq->at.reported != sq->at.done) {
		struct vdev_request *request = vdev_sq_request(sq, sq->at.reported++);

		/* No success may vouch for a completion that was lost. */
		if (unlikely(lost) && !request->status)
			request->status = VHCA_CQE_WR_FLUSH_ERR;
		if (request->signaled || request->status)
			lost |= !write_cqe(qp, request);
	}
	spin_unlock_irqrestore(&sq->cq->lock, flags);
	if (unlikely(lost))
		vdev_qp_fatal(qp);
}

/* The oldest request has failed, and takes the QP or its send queue with it. */
void vdev_sq_fail(struct vdev_qp *qp, enum vhca_cqe_status status)
{
	if (qp->type == VHCA_QP_RC)
		vdev_qp_enter_error(qp);
	else
		vdev_qp_enter_send_error(qp);
	vdev_sq_retire(&qp->sq, status);
}

/* Flushes a slice of the queue. Returns true if there is more. */
bool vdev_sq_flush(struct vdev_qp *qp)
{
	struct vdev_sq *sq = &qp->sq;

	WRITE_ONCE(sq->awaits_cq_room, false);
	while (sq->at.done != sq->at.posted && sq->at.done - sq->at.reported < VDEV_SLICE_WQES) {
		if (sq->at.done == sq->at.started) {
			if (unlikely(qp->is_stock) && !vdev_sq_reserve_cqe(qp))
				break;
			fetch(qp, sq->at.started);
			add_request(sq, VHCA_CQE_WR_FLUSH_ERR);
		}
		vdev_sq_retire(sq, VHCA_CQE_WR_FLUSH_ERR);
	}
	vdev_sq_report(qp);
	return sq->at.done != sq->at.posted && !sq->awaits_cq_room;
}
