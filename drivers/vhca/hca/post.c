// SPDX-License-Identifier: GPL-2.0
/* Posting work: writing a kernel consumer's WQEs, and ringing for a process's. */

#include "ah.h"
#include "cmd.h"
#include "mr.h"
#include "qp.h"

static int write_destination(struct vhca_send_wqe *wqe, const struct ib_ud_wr *wr)
{
	if (!wr->ah)
		return -EINVAL;

	wqe->control.destination.qpn = wr->remote_qpn;
	wqe->control.destination.qkey = wr->remote_qkey;
	wqe->control.datagram.ah_number = to_vhca_ah(wr->ah)->number;
	wqe->av = to_vhca_ah(wr->ah)->av;
	return 0;
}

static void write_registration(struct vhca_wqe_control *control, const struct ib_reg_wr *wr)
{
	control->opcode = VHCA_WQE_REGISTER;
	control->iova = wr->mr->iova;
	control->reg.length = wr->mr->length;
	control->reg.pages = to_vhca_mr(wr->mr)->pages_dma;
	control->reg.key = (to_vhca_mr(wr->mr)->name & ~U8_MAX) | (u8)wr->key;
	control->reg.access = vhca_mr_flags(wr->access);
	control->reg.page_shift = order_base_2(wr->mr->page_size);
}

/* An opcode that the QP's type lacks is left to the device: ib_drain_sq() always posts a write. */
static int write_control(struct vhca_send_wqe *wqe, const struct ib_send_wr *wr, bool is_datagram)
{
	struct vhca_wqe_control *control = &wqe->control;
	bool is_inline = wr->send_flags & IB_SEND_INLINE;

	*control = (struct vhca_wqe_control) {
		.wr_id = wr->wr_id,
		.opcode = wr->opcode,
		.flags = wr->send_flags,
		.imm = wr->ex.imm_data,	/* or the key to invalidate */
	};

	switch (wr->opcode) {
	case IB_WR_SEND:
	case IB_WR_SEND_WITH_IMM:
		return is_datagram ? write_destination(wqe, ud_wr(wr)) : 0;
	case IB_WR_SEND_WITH_INV:
	case IB_WR_LOCAL_INV:
		return 0;
	case IB_WR_REG_MR:
		write_registration(control, reg_wr(wr));
		return 0;
	case IB_WR_RDMA_WRITE:
	case IB_WR_RDMA_WRITE_WITH_IMM:
	case IB_WR_RDMA_READ:
		control->remote_addr = rdma_wr(wr)->remote_addr;
		control->rdma.rkey = rdma_wr(wr)->rkey;
		return is_inline && wr->opcode == IB_WR_RDMA_READ ? -EINVAL : 0;
	case IB_WR_ATOMIC_CMP_AND_SWP:
	case IB_WR_ATOMIC_FETCH_AND_ADD:
		control->remote_addr = atomic_wr(wr)->remote_addr;
		control->atomic.compare_add = atomic_wr(wr)->compare_add;
		control->atomic.swap = atomic_wr(wr)->swap;
		control->atomic.rkey = atomic_wr(wr)->rkey;
		return is_inline ? -EINVAL : 0;
	default:
		return -EINVAL;
	}
}

static int write_send_wqe(struct vhca_qp *qp, u32 index, const struct ib_send_wr *wr)
{
	const struct vhca_ring *sq = &qp->sq.ring;
	enum ib_qp_type type = qp->ibqp.qp_type;
	struct vhca_send_wqe *wqe;
	int err;

	if (!vhca_qp_takes_sends(sq))
		return -EINVAL;
	wqe = vhca_wq_slot(sq, index, wr->wr_id);
	if (!wqe)
		return -ENOMEM;

	err = write_control(wqe, wr, type == IB_QPT_UD || type == IB_QPT_GSI);
	/* Consumers leave the gather list of these unset. */
	if (err || wr->opcode == IB_WR_REG_MR || wr->opcode == IB_WR_LOCAL_INV)
		return err;
	if (!(wr->send_flags & IB_SEND_INLINE))
		return vhca_wqe_set_sges(sq, &wqe->data, wr->sg_list, wr->num_sge) ? 0 : -EINVAL;
	if (wr->num_sge > sq->max_sge)
		return -EINVAL;
	if (!vhca_wqe_set_inline(&wqe->data, wr->sg_list, wr->num_sge, qp->max_inline))
		return -ENOMEM;
	return 0;
}

static int post_kernel_sends(struct vhca_qp *qp, const struct ib_send_wr *first,
			     const struct ib_send_wr **bad_wr)
{
	const struct vhca_ring *sq = &qp->sq.ring;
	const struct ib_send_wr *wr;
	unsigned long flags;
	int err = 0;
	u32 index;

	spin_lock_irqsave(&qp->sq.lock, flags);
	index = vhca_wq_posted(sq);
	for (wr = first; wr; wr = wr->next, index++) {
		err = write_send_wqe(qp, index, wr);
		if (err) {
			*bad_wr = wr;
			break;
		}
	}
	if (wr != first || vhca_wq_reports_refusal(sq, err)) {
		vhca_wq_publish(sq, index);
		vhca_ring_doorbell(to_vhca(qp->ibqp.device), VHCA_DB_SEND, qp->ibqp.qp_num,
				   index & sq->mask);
	}
	spin_unlock_irqrestore(&qp->sq.lock, flags);
	return err;
}

/* The stock provider only names the address handle, and may destroy it once its post returns. */
static void vhca_post_copy_avs(struct vhca_qp *qp, u32 producer)
{
	const struct vhca_ring *sq = &qp->sq.ring;

	for (; (producer - qp->rung) & sq->mask; qp->rung++) {
		struct vhca_send_wqe *wqe = vhca_ring_entry(sq, qp->rung);

		wqe->av = vhca_ah_find_av(qp->ibqp.pd, READ_ONCE(wqe->control.datagram.ah_number));
	}
}

/*
 * The WQEs are in the ring already. If the QP cannot send, the device still
 * has to hear of them, so that it drops them and does not run them later.
 */
int vhca_post_for_process(struct vhca_qp *qp)
{
	struct vhca_dev *dev = to_vhca(qp->ibqp.device);
	u64 trap = vhca_trap_set(dev);
	u32 producer;
	int err;

	mutex_lock(&qp->mutex);
	err = vhca_qp_takes_sends(&qp->sq.ring) ? 0 : -EINVAL;
	producer = vhca_ring_producer(&qp->sq.ring);
	if (qp->is_stock && qp->ibqp.qp_type == IB_QPT_UD)
		vhca_post_copy_avs(qp, producer);
	vhca_ring_doorbell(dev, VHCA_DB_SEND_NOW, qp->ibqp.qp_num, producer);
	mutex_unlock(&qp->mutex);
	/* The device is to see the buffers before the program can change them. */
	if (vhca_is_checking(dev))
		vhca_flush_doorbells(dev);
	vhca_trap_spring(dev, trap);
	return err;
}

static int vhca_post_send(struct ib_qp *ibqp, const struct ib_send_wr *wr,
			  const struct ib_send_wr **bad_wr)
{
	struct vhca_qp *qp = to_vhca_qp(ibqp);

	if (!qp->is_user)
		return post_kernel_sends(qp, wr, bad_wr);

	/* Requests that come through the system call would be read as a kernel consumer's. */
	*bad_wr = wr;
	return wr ? -EINVAL : vhca_post_for_process(qp);
}

/* For kernel QPs only: uverbs_cmd_mask keeps processes away. */
static int vhca_post_recv(struct ib_qp *ibqp, const struct ib_recv_wr *wr,
			  const struct ib_recv_wr **bad_wr)
{
	struct vhca_qp *qp = to_vhca_qp(ibqp);
	unsigned long flags;
	int err = -EINVAL;

	if (ibqp->srq) {
		*bad_wr = wr;
		return err;
	}

	spin_lock_irqsave(&qp->rq.lock, flags);
	if (vhca_qp_takes_receives(&qp->sq.ring))
		err = vhca_wq_post_receives(&qp->rq, wr, bad_wr);
	else
		*bad_wr = wr;
	/* The first spares ib_drain_rq() the wait for the device's timer. */
	if (vhca_sq_is_flushing(&qp->sq.ring) || vhca_wq_reports_refusal(&qp->rq.ring, err))
		vhca_ring_doorbell(to_vhca(ibqp->device), VHCA_DB_RECV, ibqp->qp_num, 0);
	spin_unlock_irqrestore(&qp->rq.lock, flags);
	return err;
}

const struct ib_device_ops vhca_post_ops = {
	.post_recv = vhca_post_recv,
	.post_send = vhca_post_send,
};
