// SPDX-License-Identifier: GPL-2.0
/* Posting work: writing a kernel consumer's WQEs, and ringing the doorbell for a process's. */

#include "objects.h"
#include "stack.h"
#include "stale.h"

static int vhca_post_set_destination(struct vhca_send_wqe *wqe, const struct ib_ud_wr *wr)
{
	if (!wr->ah)
		return -EINVAL;

	wqe->control.destination.qpn = wr->remote_qpn;
	wqe->control.destination.qkey = wr->remote_qkey;
	wqe->control.datagram.ah_number = vhca_to_ah(wr->ah)->number;
	wqe->av = vhca_to_ah(wr->ah)->av;
	return 0;
}

static void vhca_post_set_reg_mr(struct vhca_wqe_control *control, const struct ib_reg_wr *wr)
{
	control->opcode = VHCA_WQE_REGISTER;
	control->iova = wr->mr->iova;
	control->reg.length = wr->mr->length;
	control->reg.pages = vhca_to_mr(wr->mr)->pages_dma;
	control->reg.key = (vhca_to_mr(wr->mr)->first_key & VHCA_KEY_INDEX) | (u8)wr->key;
	control->reg.access = vhca_mr_flags(wr->access);
	control->reg.page_shift = order_base_2(wr->mr->page_size);
}

/* An opcode that the QP's type lacks is left to the device: ib_drain_sq() always posts a write. */
static int vhca_post_set_control(struct vhca_send_wqe *wqe, const struct ib_send_wr *wr,
				 bool is_datagram)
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
		return is_datagram ? vhca_post_set_destination(wqe, ud_wr(wr)) : 0;
	case IB_WR_SEND_WITH_INV:
	case IB_WR_LOCAL_INV:
		return 0;
	case IB_WR_REG_MR:
		vhca_post_set_reg_mr(control, reg_wr(wr));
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

static int vhca_post_write_wqe(struct vhca_qp *qp, u32 index, const struct ib_send_wr *wr)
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

	err = vhca_post_set_control(wqe, wr, type == IB_QPT_UD || type == IB_QPT_GSI);
	wqe->control.stack = sq->stack;
	/* Consumers leave sg_list unset for these two opcodes. */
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

static int vhca_post_kernel_sends(struct vhca_qp *qp, const struct ib_send_wr *first,
				  const struct ib_send_wr **bad_wr)
{
	struct vhca_dev *dev = vhca_to_dev(qp->ibqp.device);
	u32 stack = vhca_stack_take(dev, &qp->ibqp.pd->res);
	struct vhca_ring *sq = &qp->sq.ring;
	const struct ib_send_wr *wr;
	unsigned long flags;
	int err = 0;
	u32 index;

	spin_lock_irqsave(&qp->sq.lock, flags);
	sq->stack = stack;
	index = vhca_wq_posted(sq);
	for (wr = first; wr; wr = wr->next, index++) {
		err = vhca_post_write_wqe(qp, index, wr);
		if (err) {
			*bad_wr = wr;
			break;
		}
	}
	if (wr != first || vhca_wq_reports_refusal(sq, err)) {
		vhca_wq_publish(sq, index);
		vhca_doorbell(dev, VHCA_DB_SEND, qp->ibqp.qp_num, index & sq->mask);
	}
	spin_unlock_irqrestore(&qp->sq.lock, flags);
	return err;
}

/* The AV is not valid if no AH of @ibpd has @number. */
static struct vhca_av vhca_post_find_av(struct ib_pd *ibpd, u32 number)
{
	struct vhca_dev *dev = vhca_to_dev(ibpd->device);
	struct vhca_av av = {};
	struct vhca_ah *ah;

	xa_lock(&dev->ahs);
	ah = xa_load(&dev->ahs, number);
	if (ah && ah->av.pdn == vhca_to_pd(ibpd)->pdn)
		av = ah->av;
	xa_unlock(&dev->ahs);
	return av;
}

/* The stock provider's WQEs only name their AH, which may be destroyed once the post returns. */
static void vhca_post_copy_avs(struct vhca_qp *qp, u32 producer)
{
	const struct vhca_ring *sq = &qp->sq.ring;

	static_assert(offsetofend(struct vhca_send_wqe, av) <= VHCA_RING_ALIGN);
	for (; (producer - qp->last_doorbell) & sq->mask; qp->last_doorbell++) {
		struct vhca_send_wqe *wqe = vhca_ring_at(sq, qp->last_doorbell);
		u32 number = READ_ONCE(wqe->control.datagram.ah_number);

		wqe->av = vhca_post_find_av(qp->ibqp.pd, number);
	}
}

/*
 * The process has written its WQEs already. Even if the QP cannot send, the device gets the
 * doorbell, so that it drops those WQEs and does not run them later.
 */
int vhca_post_user_doorbell(struct vhca_uar_slot *doorbell, bool solicited)
{
	struct vhca_qp *qp = container_of(doorbell, struct vhca_qp, doorbell);
	struct vhca_dev *dev = vhca_to_dev(qp->ibqp.device);
	u64 trap = vhca_check_trap_begin(dev);
	u32 producer;
	int err;

	if (vhca_check_is_running(dev))
		vhca_stale_flush();
	mutex_lock(&qp->mutex);
	err = vhca_qp_takes_sends(&qp->sq.ring) ? 0 : -EINVAL;
	producer = vhca_ring_producer(&qp->sq.ring);
	if (qp->is_stock && qp->ibqp.qp_type == IB_QPT_UD)
		vhca_post_copy_avs(qp, producer);
	vhca_doorbell(dev, VHCA_DB_SEND_NOW, qp->ibqp.qp_num, producer);
	mutex_unlock(&qp->mutex);
	/* A check must see the buffers before the program can change them. */
	if (vhca_check_is_running(dev))
		vhca_cmd_flush_doorbells(dev);
	vhca_check_trap_end(dev, trap);
	return err;
}

static int vhca_post_send(struct ib_qp *ibqp, const struct ib_send_wr *wr,
			  const struct ib_send_wr **bad_wr)
{
	struct vhca_qp *qp = vhca_to_qp(ibqp);
	int err;

	/* For a process this is only a doorbell: its requests must not pass for the kernel's. */
	if (qp->is_user) {
		*bad_wr = wr;
		return wr ? -EINVAL : vhca_post_user_doorbell(&qp->doorbell, false);
	}
	if (irqs_disabled())
		return vhca_post_kernel_sends(qp, wr, bad_wr);

	/* As around a netdev's transmit: a softirq that the doorbell raises runs at the end. */
	local_bh_disable();
	err = vhca_post_kernel_sends(qp, wr, bad_wr);
	local_bh_enable();
	return err;
}

/* For a kernel QP's receive queue or a kernel SRQ, under @wq's lock. */
int vhca_post_receives(struct vhca_wq *wq, const struct ib_recv_wr *wr,
		       const struct ib_recv_wr **bad_wr)
{
	for (; wr; wr = wr->next) {
		int err = vhca_wq_post_receive(&wq->ring, wr->wr_id, wr->sg_list, wr->num_sge);

		if (err) {
			*bad_wr = wr;
			return err;
		}
	}
	return 0;
}

/* For kernel QPs only: uverbs_cmd_mask does not offer this verb to processes. */
static int vhca_post_recv(struct ib_qp *ibqp, const struct ib_recv_wr *wr,
			  const struct ib_recv_wr **bad_wr)
{
	struct vhca_dev *dev = vhca_to_dev(ibqp->device);
	u32 stack = vhca_stack_take(dev, &ibqp->pd->res);
	struct vhca_qp *qp = vhca_to_qp(ibqp);
	unsigned long flags;
	int err = -EINVAL;

	if (ibqp->srq) {
		*bad_wr = wr;
		return err;
	}

	spin_lock_irqsave(&qp->rq.lock, flags);
	qp->rq.ring.stack = stack;
	if (vhca_qp_takes_receives(&qp->sq.ring))
		err = vhca_post_receives(&qp->rq, wr, bad_wr);
	else
		*bad_wr = wr;
	/* For a QP in error, the doorbell spares ib_drain_rq() the wait for the device's timer. */
	if (vhca_sq_is_flushing(&qp->sq.ring) || vhca_wq_reports_refusal(&qp->rq.ring, err))
		vhca_doorbell(dev, VHCA_DB_RECV, ibqp->qp_num, 0);
	spin_unlock_irqrestore(&qp->rq.lock, flags);
	return err;
}

const struct ib_device_ops vhca_post_ops = {
	.post_recv = vhca_post_recv,
	.post_send = vhca_post_send,
};
