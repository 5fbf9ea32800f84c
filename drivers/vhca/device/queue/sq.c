// SPDX-License-Identifier: GPL-2.0

#include "qp.h"

struct vdev_request *vdev_sq_swap_requests(struct vdev_sq *sq, struct vdev_request *requests,
					   u32 size)
{
	for (u32 index = sq->completed; index != sq->started; index++)
		requests[index & (size - 1)] = *vdev_sq_request(sq, index);
	swap(sq->requests, requests);
	sq->request_mask = size - 1;
	return requests == sq->own_requests ? NULL : requests;
}

void vdev_sq_reset(struct vdev_sq *sq)
{
	vdev_timer_stop(&sq->timer);
	if (sq->reserved_cqes)
		vdev_cq_unreserve(sq->cq, sq->reserved_cqes);
	memset_startat(sq, 0, released);
	sq->max_active = VDEV_SQ_ACTIVE;
	WRITE_ONCE(sq->awaits_cq_room, false);
	WRITE_ONCE(sq->is_streaming, false);
	WRITE_ONCE(sq->doorbell, 0);
	WRITE_ONCE(sq->ring.header->flushing, false);
	vdev_ring_release(&sq->ring, 0);
}

/* Frees the slots of all requests that have completed. */
static void vdev_sq_release(struct vdev_sq *sq)
{
	sq->released = sq->completed;
	vdev_ring_release(&sq->ring, sq->released);
}

void vdev_sq_read_doorbell(struct vdev_qp *qp)
{
	struct vdev_sq *sq = &qp->sq;
	/* Pairs with the doorbell's release, which follows the WQEs. */
	u32 claimed = smp_load_acquire(&sq->doorbell);
	u32 posted = sq->posted;

	if (!vdev_ring_advance(&sq->ring, &sq->posted, claimed, sq->released + sq->ring.depth))
		vdev_qp_fatal(qp);
	/* For a check, which counts the reads that a real adapter could have outstanding. */
	if (sq->posted != posted)
		sq->responses_known = sq->responses_released;

	if (unlikely(vdev_qp_state(qp) < VHCA_QPS_RTS)) {
		sq->completed = sq->posted;
		sq->counted = sq->posted;
		sq->done = sq->posted;
		sq->started = sq->posted;
		vdev_sq_release(sq);
		if (qp->monitor)
			qp->monitor->discard(qp);
	}
}

static enum vhca_cqe_status vdev_sq_fetch(struct vdev_qp *qp, u32 index)
{
	struct vdev_sq *sq = &qp->sq;
	enum vhca_cqe_status status = vdev_wqe_fetch_send(&sq->wqe, &sq->ring, index, qp->type);

	/* A fast registration names memory by DMA addresses, which only the kernel may do. */
	if (sq->wqe.control.opcode == VHCA_WQE_REGISTER && !qp->is_privileged)
		status = VHCA_CQE_LOC_QP_OP_ERR;
	sq->wqe_index = index;
	sq->wqe_valid = !status;
	return status;
}

bool vdev_sq_reload(struct vdev_qp *qp, u32 index)
{
	struct vdev_sq *sq = &qp->sq;
	const struct vdev_request *request = vdev_sq_request(sq, index);

	if (vdev_sq_fetch(qp, index) || sq->wqe.operation != vdev_sq_operation(request) ||
	    sq->wqe.length != request->length)
		sq->wqe_valid = false;
	return sq->wqe_valid;
}

static enum vhca_cqe_status vdev_sq_validate(struct vdev_qp *qp)
{
	struct vdev_send_wqe *wqe = &qp->sq.wqe;
	struct vdev_buffer buffer = vdev_sq_buffer(&qp->sq, wqe, 0);

	/* The buffer for a response is validated when the response arrives. */
	if (wqe->operation->has_response)
		return qp->attr.max_rd_atomic ? VHCA_CQE_SUCCESS : VHCA_CQE_LOC_QP_OP_ERR;
	if (vdev_qp_is_datagram(qp) && wqe->length > vdev_port_mtu(qp->vdev))
		return VHCA_CQE_LOC_LEN_ERR;
	if (!vdev_buffer_is_valid(&buffer, wqe->length))
		return VHCA_CQE_LOC_PROT_ERR;
	return VHCA_CQE_SUCCESS;
}

static bool vdev_sq_must_wait(const struct vdev_qp *qp)
{
	const struct vdev_sq *sq = &qp->sq;
	u32 unacked = sq->next_psn - sq->unacked_psn;

	/* A key must not change while an earlier request may have to be sent again. */
	if (sq->wqe.operation->is_local)
		return sq->done != sq->started;
	if (sq->responses_due && (sq->wqe.control.flags & VHCA_WQE_FENCE))
		return true;
	if (sq->responses_due && sq->wqe.operation->has_response &&
	    sq->responses_due >= qp->attr.max_rd_atomic)
		return true;
	return unacked + vdev_packets(sq->wqe.length, qp->attr.mtu) > VDEV_PSN_WINDOW;
}

/*
 * Any request can fail, so each needs room for a CQE. No doorbell tells the device that a CQ has
 * been polled, so a QP that finds no room is run again by the poller.
 */
static bool vdev_sq_reserve_cqe(struct vdev_qp *qp)
{
	bool reserved = vdev_qp_reserve_cqe(qp, qp->sq.cq);

	qp->sq.reserved_cqes += reserved;
	WRITE_ONCE(qp->sq.awaits_cq_room, !reserved);
	if (!reserved)
		vdev_poller_add(qp);
	return reserved;
}

/* Makes a request of the next WQE, which has been fetched. */
static inline void vdev_sq_add_request(struct vdev_sq *sq, enum vhca_cqe_status status)
{
	const struct vdev_send_wqe *wqe = &sq->wqe;

	if (unlikely(wqe->control.flags & VHCA_WQE_FENCE))
		sq->responses_fenced = sq->responses_asked;
	sq->responses_asked += wqe->operation->has_response;
	*vdev_sq_request(sq, sq->started++) = (struct vdev_request) {
		.wr_id = wqe->control.wr_id,
		.length = wqe->length,
		.first_psn = sq->next_psn,
		.opcode = wqe->operation - vdev_operations,
		.status = status,
		.signaled = sq->signal_all || (wqe->control.flags & VHCA_WQE_SIGNALED),
		.responses = sq->responses_asked,
	};
	sq->responses_due += wqe->operation->has_response;
}

bool vdev_sq_start(struct vdev_qp *qp)
{
	struct vdev_sq *sq = &qp->sq;
	struct vdev_send_wqe *wqe = &sq->wqe;
	enum vhca_cqe_status status;
	u32 index = sq->started;

	if (index == sq->posted || vdev_sq_is_saturated(sq) ||
	    (unlikely(qp->monitor) && !qp->monitor->may_start(qp)))
		return false;

	status = vdev_sq_fetch(qp, index);
	if ((!status && vdev_sq_must_wait(qp)) ||
	    (unlikely(qp->is_stock) && !vdev_sq_reserve_cqe(qp)))
		return false;

	trace_vhca_wqe(qp->object.number, index & sq->ring.mask, &wqe->control, wqe->length);
	if (unlikely(qp->filter))
		status = qp->filter->start(qp) ?: status;
	vdev_sq_add_request(sq, status ?: vdev_sq_validate(qp));
	if (!wqe->operation->is_local)
		sq->next_psn += vdev_packets(wqe->length, qp->attr.mtu);
	return true;
}

void vdev_sq_fail(struct vdev_qp *qp, enum vhca_cqe_status status)
{
	if (qp->type == VHCA_QP_RC)
		vdev_qp_enter_error(qp);
	else
		vdev_qp_enter_send_error(qp);
	vdev_sq_retire(&qp->sq, status);
}

/* Adds the requests that are newly done to the counters. Returns whether any needs a CQE. */
static bool vdev_sq_count(struct vdev_qp *qp)
{
	struct vdev_sq *sq = &qp->sq;
	u64 requests = 0, bytes = 0;
	u32 silent = 0;

	for (u32 index = sq->counted; index != sq->done; index++) {
		const struct vdev_request *request = vdev_sq_request(sq, index);

		silent += !request->signaled && !request->status;
		requests += !request->status;
		bytes += request->status ? 0 : request->length;
	}
	vdev_qp_count_many(qp, VHCA_COUNT_REQUESTS, requests);
	vdev_qp_count_many(qp, VHCA_COUNT_BYTES, bytes);
	if (unlikely(qp->is_stock) && silent) {
		sq->reserved_cqes -= min_t(u32, sq->reserved_cqes, silent);
		vdev_cq_unreserve(sq->cq, silent);
	}
	return silent != sq->done - sq->counted;
}

/* @request is the one just before sq.completed. Under the CQ's lock. Gives the CQE's stack. */
static int vdev_sq_write_cqe(struct vdev_qp *qp, const struct vdev_request *request, u32 *stack)
{
	struct vdev_sq *sq = &qp->sq;
	struct vhca_cqe cqe = {
		.wr_id = request->wr_id,
		.status = request->status,
		.opcode = vdev_sq_operation(request)->cqe_opcode,
		.length = request->length,
		.qpn = qp->object.number,
		.port = VDEV_PORT,
		.wqes_done = sq->completed,
	};

	if (unlikely(qp->monitor))
		qp->monitor->complete(qp, &cqe);
	*stack = cqe.stack;
	/* The slots are freed first, since a consumer that sees the CQE may post at once. */
	vdev_sq_release(sq);
	sq->responses_released = request->responses;
	sq->reserved_cqes -= !!sq->reserved_cqes;
	return vdev_cq_write(sq->cq, &cqe, false);
}

/* Completes the requests before @end, in one hold of the CQ's lock. */
static void vdev_sq_write_cqes(struct vdev_qp *qp, u32 end)
{
	const struct vdev_request *lost = NULL;
	struct vdev_sq *sq = &qp->sq;
	unsigned long flags;
	u32 stack, lost_stack = 0;
	int first_err = 0;

	spin_lock_irqsave(&sq->cq->lock, flags);
	while (sq->completed != end) {
		struct vdev_request *request = vdev_sq_request(sq, sq->completed++);
		int err = 0;

		/* A successful CQE would imply success for the request whose CQE was lost. */
		if (unlikely(lost) && !request->status)
			request->status = VHCA_CQE_WR_FLUSH_ERR;
		if (request->signaled || request->status)
			err = vdev_sq_write_cqe(qp, request, &stack);
		if (unlikely(err) && !lost) {
			lost = request;
			lost_stack = stack;
			first_err = err;
		}
	}
	spin_unlock_irqrestore(&sq->cq->lock, flags);
	if (unlikely(lost))
		vdev_qp_cqe_lost(qp, sq->cq, lost->wr_id, lost_stack, first_err);
}

void vdev_sq_complete(struct vdev_qp *qp)
{
	struct vdev_sq *sq = &qp->sq;
	bool has_cqes = sq->counted != sq->done && vdev_sq_count(qp);
	u32 end = sq->done;

	if (unlikely(qp->monitor)) {
		end = qp->monitor->may_complete(qp);
		/* Requests that were held may complete now, and vdev_sq_count() skipped those. */
		has_cqes = end != sq->completed;
	}
	sq->counted = sq->done;
	if (has_cqes)
		vdev_sq_write_cqes(qp, end);
	else
		sq->completed = end;
}

bool vdev_sq_flush(struct vdev_qp *qp)
{
	struct vdev_sq *sq = &qp->sq;

	WRITE_ONCE(sq->awaits_cq_room, false);
	while (sq->done != sq->posted && sq->done - sq->counted < VDEV_BUDGET_WQES) {
		if (sq->done == sq->started) {
			if (unlikely(qp->is_stock) && !vdev_sq_reserve_cqe(qp))
				break;
			vdev_sq_fetch(qp, sq->started);
			vdev_sq_add_request(sq, VHCA_CQE_WR_FLUSH_ERR);
		}
		vdev_sq_retire(sq, VHCA_CQE_WR_FLUSH_ERR);
	}
	vdev_sq_complete(qp);
	return sq->done != sq->posted && !sq->awaits_cq_room;
}
