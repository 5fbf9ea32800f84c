// SPDX-License-Identifier: GPL-2.0
/* The classic posts. Each checks only what it needs to build the WQE; the device does the rest. */

#include "libvhca.h"

static void vhca_post_take_stack(struct vhca_wq *wq)
{
	if (unlikely(wq->checked))
		wq->ring.stack = vhca_stack(wq->checked);
}

__always_inline int vhca_post_begin(struct vhca_qp *qp, uint32_t index, uint64_t wr_id,
				    uint32_t opcode, uint32_t flags, struct vhca_send_wqe **wqe)
{
	if (!vhca_qp_takes_sends(&qp->sq.ring)) {
		vhca_refused_send_state(qp, wr_id);
		return EINVAL;
	}
	vhca_post_take_stack(&qp->sq);
	*wqe = vhca_wq_slot(&qp->sq.ring, index, wr_id);
	if (!*wqe) {
		vhca_refused_send_slot(qp, wr_id, index);
		return ENOMEM;
	}

	(*wqe)->control = (struct vhca_wqe_control) {
		.wr_id = wr_id,
		.stack = qp->sq.ring.stack,
		.opcode = opcode,
		.flags = flags,
	};
	(*wqe)->av.valid = false;
	(*wqe)->data = (struct vhca_wqe_data) {};
	return 0;
}

void vhca_post_set_bind(struct vhca_wqe_control *control, const struct ibv_mw *mw, uint32_t rkey,
			const struct ibv_mw_bind_info *info)
{
	control->iova = info->addr;
	control->bind.length = info->length;
	control->bind.mr_key = info->mr ? info->mr->lkey : 0;
	control->bind.mw_key = mw->rkey;
	control->bind.new_key = rkey;
	control->bind.access = info->mw_access_flags;
}

int vhca_post_end(struct ibv_qp *ibqp, struct vhca_qp *qp, uint32_t index, int err)
{
	const struct vhca_ring *sq = &qp->sq.ring;
	bool needs_doorbell = index != vhca_wq_posted(sq) || vhca_wq_reports_refusal(sq, -err);
	int doorbell_err;

	if (unlikely(qp->sq.checked))
		vhca_buffers_post_sends(qp, vhca_wq_posted(sq), index);
	vhca_wq_publish(sq, index);
	pthread_spin_unlock(&qp->sq.lock);
	doorbell_err = needs_doorbell ? vhca_ring_doorbell(ibqp->context, sq->doorbell) : 0;
	return vhca_result(err ?: doorbell_err);
}

static int vhca_post_set_destination(const struct vhca_qp *qp, struct vhca_send_wqe *wqe,
				     struct ibv_ah *ah, uint32_t qpn, uint32_t qkey)
{
	int err = vhca_ah_set_destination(wqe, ah, qpn, qkey);

	if (err)
		vhca_refused_send_ah(qp, wqe->control.wr_id, ah, err);
	return err;
}

static int vhca_post_set_operands(const struct vhca_qp *qp, struct vhca_send_wqe *wqe,
				  const struct ibv_send_wr *wr, enum ibv_qp_type type)
{
	struct vhca_wqe_control *control = &wqe->control;

	control->imm = wr->imm_data;	/* or the key to invalidate */
	switch (control->opcode) {
	case VHCA_WQE_SEND:
	case VHCA_WQE_SEND_IMM:
		return type != IBV_QPT_UD ? 0 :
		       vhca_post_set_destination(qp, wqe, wr->wr.ud.ah, wr->wr.ud.remote_qpn,
						 wr->wr.ud.remote_qkey);
	case VHCA_WQE_COMPARE_SWAP:
	case VHCA_WQE_FETCH_ADD:
		control->remote_addr = wr->wr.atomic.remote_addr;
		control->atomic.compare_add = wr->wr.atomic.compare_add;
		control->atomic.swap = wr->wr.atomic.swap;
		control->atomic.rkey = wr->wr.atomic.rkey;
		return 0;
	case VHCA_WQE_BIND:
		if (!wr->bind_mw.mw) {
			vhca_refused_send_operand(qp, wr->wr_id, EINVAL, "null-mw");
			return EINVAL;
		}
		vhca_post_set_bind(control, wr->bind_mw.mw, wr->bind_mw.rkey,
				   &wr->bind_mw.bind_info);
		return 0;
	default:
		control->remote_addr = wr->wr.rdma.remote_addr;
		control->rdma.rkey = wr->wr.rdma.rkey;
		return 0;
	}
}

static bool vhca_post_set_inline(const struct vhca_qp *qp, struct vhca_wqe_data *data,
				 const struct ibv_send_wr *wr)
{
	if ((uint32_t)wr->num_sge > qp->sq.ring.max_sge)
		return false;
	for (int i = 0; unlikely(qp->sq.checked) && i < wr->num_sge; i++)
		vhca_buffers_post_inline(wr->sg_list[i].addr, wr->sg_list[i].length);
	return vhca_wqe_set_inline(data, wr->sg_list, wr->num_sge, qp->max_inline);
}

static int vhca_post_set_data(const struct vhca_qp *qp, struct vhca_wqe_data *data,
			      const struct ibv_send_wr *wr)
{
	/* Programs leave the gather list of a bind or an invalidation uninitialised. */
	if (wr->opcode == IBV_WR_BIND_MW || wr->opcode == IBV_WR_LOCAL_INV)
		return 0;
	if (wr->send_flags & IBV_SEND_INLINE ?
	    vhca_post_set_inline(qp, data, wr) :
	    vhca_wqe_set_sges(&qp->sq.ring, data, wr->sg_list, wr->num_sge))
		return 0;

	vhca_refused_send_data(qp, wr);
	return ENOMEM;
}

int vhca_post_send(struct ibv_qp *ibqp, struct ibv_send_wr *first, struct ibv_send_wr **bad_wr)
{
	struct vhca_qp *qp = vhca_find(ibqp);
	struct vhca_send_wqe *wqe;
	struct ibv_send_wr *wr;
	uint32_t index;
	int err = 0;

	pthread_spin_lock(&qp->sq.lock);
	index = vhca_wq_posted(&qp->sq.ring);
	for (wr = first; wr; wr = wr->next, index++) {
		err = vhca_post_begin(qp, index, wr->wr_id, wr->opcode, wr->send_flags, &wqe) ?:
		      vhca_post_set_operands(qp, wqe, wr, ibqp->qp_type) ?:
		      vhca_post_set_data(qp, &wqe->data, wr);
		if (err)
			break;
	}
	err = vhca_post_end(ibqp, qp, index, err);
	if (!err)
		return 0;

	/* If only the doorbell failed, the device is gone and no request will run. */
	*bad_wr = wr ?: first;
	return err;
}

int vhca_bind_mw(struct ibv_qp *ibqp, struct ibv_mw *mw, struct ibv_mw_bind *bind)
{
	struct ibv_send_wr *bad_wr, wr = {
		.wr_id = bind->wr_id,
		.opcode = IBV_WR_BIND_MW,
		.send_flags = bind->send_flags,
		.bind_mw = { mw, ibv_inc_rkey(mw->rkey), bind->bind_info },
	};
	int err;

	if (bind->bind_info.mw_access_flags & IBV_ACCESS_ZERO_BASED) {
		vhca_refused_send_operand(vhca_find(ibqp), wr.wr_id, EINVAL, "zero-based");
		return vhca_result(EINVAL);
	}

	err = vhca_post_send(ibqp, &wr, &bad_wr);
	if (!err)
		mw->rkey = wr.bind_mw.rkey;
	return err;
}

/* Needs the work queue's lock. @qp is NULL for an SRQ. */
static int vhca_post_receives(const struct vhca_qp *qp, struct vhca_wq *wq, struct ibv_recv_wr *wr,
			      struct ibv_recv_wr **bad_wr)
{
	vhca_post_take_stack(wq);
	for (; wr; wr = wr->next) {
		int err;

		if (unlikely(wq->checked))
			vhca_buffers_post_receive(wq, wr);
		err = vhca_wq_post_receive(&wq->ring, wr->wr_id, wr->sg_list, wr->num_sge);
		if (err) {
			vhca_refused_receive(qp, wq, wr, -err);
			*bad_wr = wr;
			return -err;
		}
	}
	return 0;
}

int vhca_post_recv(struct ibv_qp *ibqp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	struct vhca_qp *qp = vhca_find(ibqp);
	int err = EINVAL;

	pthread_spin_lock(&qp->rq.lock);
	if (!qp->srq && vhca_qp_takes_receives(&qp->sq.ring)) {
		err = vhca_post_receives(qp, &qp->rq, wr, bad_wr);
	} else {
		vhca_refused_receive_queue(qp, wr ? wr->wr_id : 0);
		*bad_wr = wr;
	}
	pthread_spin_unlock(&qp->rq.lock);

	if (!qp->srq && vhca_wq_reports_refusal(&qp->rq.ring, -err))
		vhca_ring_doorbell(ibqp->context, qp->sq.ring.doorbell);
	return vhca_result(err);
}

int vhca_post_srq_recv(struct ibv_srq *ibsrq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	struct vhca_srq *srq = vhca_find(ibsrq);
	int err;

	pthread_spin_lock(&srq->wq.lock);
	vhca_srq_count_polled(srq);
	err = vhca_post_receives(NULL, &srq->wq, wr, bad_wr);
	pthread_spin_unlock(&srq->wq.lock);
	return vhca_result(err);
}
