// SPDX-License-Identifier: GPL-2.0
/* Posting work: writing a kernel consumer's WQEs, and ringing for a process's. */

#include "ah.h"
#include "cmd.h"
#include "mr.h"
#include "qp.h"

static bool is_flushing(const struct vhca_qp *qp)
{
	return READ_ONCE(qp->state) != IB_QPS_RESET && READ_ONCE(qp->sq.ring.header->flushing);
}

static bool takes_sends(const struct vhca_qp *qp)
{
	return READ_ONCE(qp->state) >= IB_QPS_RTS || is_flushing(qp);
}

/* Inline data is named by kernel address, not by DMA address and key. */
static int write_inline(const struct vhca_qp *qp, struct vhca_wqe_data *data,
			const struct ib_send_wr *wr)
{
	*data = (struct vhca_wqe_data) {};
	for (int i = 0; i < wr->num_sge; i++) {
		const struct ib_sge *sge = &wr->sg_list[i];

		if (sge->length > qp->max_inline - data->length)
			return -EINVAL;
		memcpy((void *)(data + 1) + data->length, (void *)(uintptr_t)sge->addr,
		       sge->length);
		data->length += sge->length;
	}
	return 0;
}

static int write_destination(struct vhca_wqe_control *control, const struct ib_ud_wr *wr)
{
	if (!wr->ah)
		return -EINVAL;
	control->destination.qpn = wr->remote_qpn;
	control->destination.qkey = wr->remote_qkey;
	control->datagram.address = to_vhca_ah(wr->ah)->index;
	return 0;
}

static void write_registration(struct vhca_wqe_control *control, const struct ib_reg_wr *wr)
{
	control->opcode = VHCA_WQE_REGISTER;
	control->iova = wr->mr->iova;
	control->reg.length = wr->mr->length;
	control->reg.pages = to_vhca_mr(wr->mr)->pages_dma;
	control->reg.key = (to_vhca_mr(wr->mr)->name & ~U8_MAX) | (u8)wr->key;
	control->reg.access = wr->access & (VHCA_ACCESS_ALL | VHCA_ZERO_BASED);
	control->reg.page_shift = order_base_2(wr->mr->page_size);
}

/* An opcode that the QP's type lacks is left to the device: ib_drain_sq() always posts a write. */
static int write_control(struct vhca_wqe_control *control, const struct ib_send_wr *wr,
			 bool is_datagram)
{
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
		return is_datagram ? write_destination(control, ud_wr(wr)) : 0;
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

static int write_send_wqe(struct vhca_qp *qp, const struct ib_send_wr *wr)
{
	void *entry = vhca_ring_entry(&qp->sq.ring, qp->sq.posted);
	struct vhca_wqe_data *data = entry + offsetof(struct vhca_send_wqe, data);
	enum ib_qp_type type = qp->ibqp.qp_type;
	int err;

	if (!takes_sends(qp))
		return -EINVAL;
	if (vhca_wq_outstanding(&qp->sq) >= qp->sq.ring.depth)
		return -ENOMEM;

	err = write_control(entry, wr, type == IB_QPT_UD || type == IB_QPT_GSI);
	/* Consumers leave the gather list of these unset. */
	if (err || wr->opcode == IB_WR_REG_MR || wr->opcode == IB_WR_LOCAL_INV)
		return err;
	if (wr->send_flags & IB_SEND_INLINE)
		return write_inline(qp, data, wr);
	return vhca_wq_write_sges(&qp->sq, data, wr->sg_list, wr->num_sge);
}

static int post_kernel_sends(struct vhca_qp *qp, const struct ib_send_wr *first,
			     const struct ib_send_wr **bad_wr)
{
	struct vhca_dev *dev = to_vhca(qp->ibqp.device);
	const struct ib_send_wr *wr;
	unsigned long flags;
	int err = 0;

	spin_lock_irqsave(&qp->sq.lock, flags);
	for (wr = first; wr; wr = wr->next) {
		err = write_send_wqe(qp, wr);
		if (err) {
			*bad_wr = wr;
			break;
		}
		qp->sq.posted++;
	}
	if (wr != first)
		vhca_ring_doorbell(dev, VHCA_DB_SEND, qp->ibqp.qp_num, vhca_wq_publish(&qp->sq));
	if (err == -ENOMEM && vhca_is_checking(dev))
		vhca_ring_doorbell(dev, VHCA_DB_SEND, qp->ibqp.qp_num, vhca_wq_publish(&qp->sq));
	spin_unlock_irqrestore(&qp->sq.lock, flags);
	return err;
}

/*
 * The WQEs are in the ring already. If the QP cannot send, the device still
 * has to hear of them, so that it drops them and does not run them later.
 */
static int ring_for_process(struct vhca_qp *qp)
{
	struct vhca_dev *dev = to_vhca(qp->ibqp.device);
	u64 trap = vhca_trap_set(dev);
	u32 producer;
	int err;

	mutex_lock(&qp->mutex);
	err = takes_sends(qp) ? 0 : -EINVAL;
	producer = vhca_ring_producer(&qp->sq.ring);
	/* If another thread has rung for us, the same index again would say that a post failed. */
	if (producer != qp->rung || !qp->ringer || qp->ringer == current->pid)
		vhca_ring_doorbell(dev, VHCA_DB_SEND_NOW, qp->ibqp.qp_num, producer);
	qp->ringer = current->pid;
	qp->rung = producer;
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
	return wr ? -EINVAL : ring_for_process(qp);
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
	if (READ_ONCE(qp->state) == IB_QPS_RESET)
		*bad_wr = wr;
	else
		err = vhca_wq_write_receives(&qp->rq, wr, bad_wr);
	vhca_wq_publish(&qp->rq);
	/* Spares ib_drain_rq() the wait for the device's timer. */
	if (is_flushing(qp))
		vhca_ring_doorbell(to_vhca(ibqp->device), VHCA_DB_RECV, ibqp->qp_num, 0);
	spin_unlock_irqrestore(&qp->rq.lock, flags);
	return err;
}

const struct ib_device_ops vhca_post_ops = {
	.post_recv = vhca_post_recv,
	.post_send = vhca_post_send,
};
