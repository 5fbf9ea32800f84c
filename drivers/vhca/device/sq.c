// SPDX-License-Identifier: GPL-2.0

#include "qp.h"

void vdev_sq_reset(struct vdev_sq *sq)
{
	vdev_timer_stop(&sq->timer);
	memset(&sq->at, 0, sizeof(sq->at));
	memset(&sq->route, 0, sizeof(sq->route));
	WRITE_ONCE(sq->doorbell, 0);
	WRITE_ONCE(sq->ring.header->flushing, false);
	vdev_ring_release(&sq->ring, 0);
}

static void release_done(struct vdev_sq *sq)
{
	sq->at.released = sq->at.done;
	vdev_ring_release(&sq->ring, sq->at.released);
}

/* Takes note of new WQEs, or drops them if the QP cannot send yet. */
void vdev_sq_follow_doorbell(struct vdev_qp *qp)
{
	struct vdev_sq *sq = &qp->sq;
	/* Pairs with the doorbell's release, which follows the WQEs. */
	u32 claimed = smp_load_acquire(&sq->doorbell);

	if (!vdev_ring_follow(&sq->ring, &sq->at.posted, claimed, sq->at.released + sq->ring.depth))
		vdev_qp_fatal(qp);

	if (unlikely(vdev_qp_state(qp) < VHCA_QPS_RTS)) {
		sq->at.done = sq->at.posted;
		sq->at.started = sq->at.posted;
		release_done(sq);
	}
}

/* The local memory of the WQE that is loaded. */
struct vdev_buffer vdev_sq_buffer(struct vdev_qp *qp, u32 offset)
{
	struct vdev_send_wqe *wqe = &qp->sq.wqe;
	u32 access = wqe->operation->has_response ? VHCA_ACCESS_LOCAL_WRITE : 0;

	if (wqe->is_inline)
		return (struct vdev_buffer) { .bytes = wqe->bytes, .offset = offset };
	return vdev_qp_buffer(qp, wqe->sge, access, offset);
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
	struct vdev_buffer buffer = vdev_sq_buffer(qp, 0);
	struct vdev_send_wqe *wqe = &qp->sq.wqe;

	if (wqe->operation->has_response && !qp->attr.max_rd_atomic)
		return VHCA_CQE_LOC_QP_OP_ERR;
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

/* Makes a request of the next WQE, which has been fetched. */
static void add_request(struct vdev_sq *sq, enum vhca_cqe_status status)
{
	const struct vdev_send_wqe *wqe = &sq->wqe;

	*vdev_sq_request(sq, sq->at.started++) = (struct vdev_request) {
		.wr_id = wqe->control.wr_id,
		.operation = wqe->operation,
		.length = wqe->length,
		.first_psn = sq->at.next_psn,
		.status = status,
		.signaled = sq->signal_all || (wqe->control.flags & VHCA_WQE_SIGNALED),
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

	if (index == sq->at.posted || index - sq->at.done == VDEV_SQ_WINDOW)
		return false;

	status = fetch(qp, index);
	if (!status && must_wait(qp))
		return false;

	trace_vhca_wqe(qp->object.name, index & sq->ring.mask, &wqe->control, wqe->length);
	add_request(sq, status ?: check_wqe(qp));
	if (!wqe->operation->is_local)
		sq->at.next_psn += vdev_packets(wqe->length, qp->attr.mtu);
	return true;
}

/*
 * Makes sq->wqe the WQE of a request, for repeating it. Fails if the process
 * has meanwhile turned it into another.
 */
bool vdev_sq_load(struct vdev_qp *qp, u32 index)
{
	struct vdev_sq *sq = &qp->sq;
	const struct vdev_request *request = vdev_sq_request(sq, index);

	if ((!sq->at.wqe_valid || sq->at.wqe_index != index) && fetch(qp, index))
		return false;
	return sq->wqe.operation == request->operation && sq->wqe.length == request->length;
}

static bool retire(struct vdev_qp *qp, enum vhca_cqe_status status)
{
	struct vdev_sq *sq = &qp->sq;
	const struct vdev_request *request = vdev_sq_request(sq, sq->at.done++);

	sq->at.responses_due -= request->operation->has_response;
	if (!status && !request->signaled)
		return true;

	/* Whoever sees the CQE may count on the slots. */
	release_done(sq);
	return vdev_qp_complete(qp, sq->cq, &(struct vhca_cqe) {
		.wr_id = request->wr_id,
		.status = status,
		.opcode = request->operation->completion,
		.length = status ? 0 : request->length,
		.wqes_done = sq->at.done,
	}, false);
}

/* The oldest request has succeeded. Returns false if its CQE was lost. */
bool vdev_sq_complete(struct vdev_qp *qp)
{
	vdev_count(qp->vdev, VHCA_COUNT_REQUESTS);
	vdev_host_count(qp->vdev->host, VHCA_COUNT_BYTES,
			vdev_sq_request(&qp->sq, qp->sq.at.done)->length);
	return retire(qp, VHCA_CQE_SUCCESS);
}

/* The oldest request has failed, and takes the QP or its send queue with it. */
void vdev_sq_fail(struct vdev_qp *qp, enum vhca_cqe_status status)
{
	if (qp->type == VHCA_QP_RC)
		vdev_qp_enter_error(qp);
	else
		vdev_qp_enter_send_error(qp);
	retire(qp, status);
}

/* Flushes a slice of the queue. Returns true if there is more. */
bool vdev_sq_flush(struct vdev_qp *qp)
{
	struct vdev_sq *sq = &qp->sq;

	for (int left = VDEV_SLICE_WQES; left && sq->at.done != sq->at.posted; left--) {
		if (sq->at.done == sq->at.started) {
			fetch(qp, sq->at.started);
			add_request(sq, VHCA_CQE_WR_FLUSH_ERR);
		}
		retire(qp, VHCA_CQE_WR_FLUSH_ERR);
	}
	return sq->at.done != sq->at.posted;
}
