// SPDX-License-Identifier: GPL-2.0

#include "cmd.h"
#include "eq.h"
#include "pd.h"
#include "srq.h"

static int respond(struct vhca_srq *srq, struct ib_udata *udata)
{
	struct rxe_create_srq_resp resp = {
		.mi = vhca_ring_mminfo(&srq->wq.ring),
		.srq_num = srq->srqn,
	};

	return vhca_respond(udata, &resp, sizeof(resp));
}

static int create_in_device(struct vhca_dev *dev, struct vhca_srq *srq)
{
	struct vhca_command cmd = {
		.opcode = VHCA_CMD_CREATE_SRQ,
		.object = srq->srqn,
		.srq.pdn = vhca_pdn(srq->ibsrq.pd),
	};

	return vhca_ring_cmd(dev, &srq->wq.ring, &cmd, &cmd.srq.ring);
}

static int vhca_create_srq(struct ib_srq *ibsrq, struct ib_srq_init_attr *init,
			   struct ib_udata *udata)
{
	struct vhca_dev *dev = to_vhca(ibsrq->device);
	struct vhca_srq *srq = to_vhca_srq(ibsrq);
	struct ib_srq_attr *attr = &init->attr;
	int err;

	if (init->srq_type != IB_SRQT_BASIC)
		return -EOPNOTSUPP;
	if (!attr->max_wr)
		return -EINVAL;

	err = vhca_wq_create(dev, &srq->wq, attr->max_wr, sizeof(struct vhca_recv_wqe),
			     attr->max_sge, 0, udata);
	if (err)
		return err;
	mutex_init(&srq->mutex);

	err = -ENOMEM;
	if (!vhca_pd_take(ibsrq->pd, VHCA_QUOTA_SRQ))
		goto destroy_ring;
	if (xa_alloc(&dev->srqs, &srq->srqn, srq, XA_LIMIT(0, dev->caps.max_srq - 1), GFP_KERNEL))
		goto return_quota;
	err = (udata ? respond(srq, udata) : 0) ?: create_in_device(dev, srq);
	if (err)
		goto free_number;

	attr->max_wr = srq->wq.ring.depth;
	attr->max_sge = srq->wq.ring.max_sge;
	return 0;

free_number:
	xa_erase(&dev->srqs, srq->srqn);
return_quota:
	vhca_pd_return(ibsrq->pd, VHCA_QUOTA_SRQ);
destroy_ring:
	vhca_ring_destroy(dev, &srq->wq.ring);
	return err;
}

static int vhca_destroy_srq(struct ib_srq *ibsrq, struct ib_udata *udata)
{
	struct vhca_dev *dev = to_vhca(ibsrq->device);
	struct vhca_srq *srq = to_vhca_srq(ibsrq);
	int err = vhca_cmd_on(dev, VHCA_CMD_DESTROY_SRQ, srq->srqn);

	if (err)
		return err;
	vhca_eq_forget(&dev->eqs[VHCA_ASYNC_EQ], srq->srqn, VHCA_EQE_SRQ_LIMIT, VHCA_EQE_SRQ_ERROR);
	xa_erase(&dev->srqs, srq->srqn);
	vhca_pd_return(ibsrq->pd, VHCA_QUOTA_SRQ);
	vhca_ring_destroy(dev, &srq->wq.ring);
	return 0;
}

/* This verb has no response, so the library says where it wants one. */
static int tell_process(const struct vhca_ring *ring, struct ib_udata *udata)
{
	struct mminfo mi = vhca_ring_mminfo(ring);
	struct rxe_modify_srq_cmd request;

	if (udata->inlen < sizeof(request))
		return -EINVAL;
	if (ib_copy_from_udata(&request, udata, sizeof(request)) ||
	    copy_to_user(u64_to_user_ptr(request.mmap_info_addr), &mi, sizeof(mi)))
		return -EFAULT;
	return 0;
}

/* Posts the newest @count receives to the new ring as well. */
static void mirror(struct vhca_srq *srq, u32 count)
{
	const struct vhca_ring *to = srq->successor, *from = &srq->wq.ring;
	u32 posted = vhca_wq_posted(from);

	for (u32 index = posted - count; index != posted; index++)
		memcpy(vhca_ring_entry(to, index), vhca_ring_entry(from, index),
		       BIT(to->entry_shift));
	vhca_wq_publish(to, posted);
}

/* A kernel consumer goes on posting, to both rings, as much as both hold. */
static int start_mirror(struct vhca_srq *srq, struct vhca_ring *ring)
{
	struct vhca_wq *wq = &srq->wq;
	u32 outstanding;

	spin_lock_irq(&wq->lock);
	outstanding = vhca_wq_outstanding(&wq->ring, vhca_wq_posted(&wq->ring));
	if (outstanding <= ring->depth) {
		wq->ring.depth = min(wq->ring.depth, ring->depth);
		srq->successor = ring;
		mirror(srq, outstanding);
	}
	spin_unlock_irq(&wq->lock);
	return srq->successor ? 0 : -EINVAL;
}

/* On success *@ring is the old one. */
static int move_to(struct vhca_srq *srq, struct vhca_ring *ring, struct ib_udata *udata)
{
	struct vhca_command cmd = {
		.opcode = VHCA_CMD_RESIZE_SRQ,
		.object = srq->srqn,
		.resize.mirrored = !udata,
	};
	struct vhca_wq *wq = &srq->wq;
	u32 old_depth = wq->ring.depth;
	int err;

	err = (udata ? tell_process(ring, udata) : start_mirror(srq, ring)) ?:
	      vhca_ring_cmd(to_vhca(srq->ibsrq.device), ring, &cmd, &cmd.resize.ring);

	spin_lock_irq(&wq->lock);
	srq->successor = NULL;
	wq->ring.depth = old_depth;
	if (!err) {
		ring->header->produced = READ_ONCE(wq->ring.header->produced);
		ring->header->retrieved = READ_ONCE(wq->ring.header->retrieved);
		swap(wq->ring, *ring);
	}
	spin_unlock_irq(&wq->lock);
	return err;
}

static int resize(struct vhca_srq *srq, u32 depth, u32 limit, struct ib_udata *udata)
{
	struct vhca_dev *dev = to_vhca(srq->ibsrq.device);
	struct vhca_ring ring = { .max_sge = srq->wq.ring.max_sge };
	int err;

	if (!depth)
		return -EINVAL;
	err = vhca_ring_create(dev, &ring, depth, VHCA_LIMIT_QP_WR,
			       BIT(srq->wq.ring.entry_shift), udata);
	if (err)
		return err;

	err = limit > ring.depth ? -EINVAL : move_to(srq, &ring, udata);
	vhca_ring_destroy(dev, &ring);
	return err;
}

static int modify_locked(struct vhca_srq *srq, const struct ib_srq_attr *attr, int mask,
			 struct ib_udata *udata)
{
	struct vhca_command cmd = { .opcode = VHCA_CMD_QUERY_SRQ, .object = srq->srqn };
	struct vhca_dev *dev = to_vhca(srq->ibsrq.device);
	int err = 0;

	if (mask & IB_SRQ_LIMIT)
		cmd.value = attr->srq_limit;
	else
		err = vhca_cmd(dev, &cmd);
	if (!err && (mask & IB_SRQ_MAX_WR))
		err = resize(srq, attr->max_wr, cmd.value, udata);
	if (err || !(mask & IB_SRQ_LIMIT))
		return err;

	cmd.opcode = VHCA_CMD_ARM_SRQ;
	return cmd.value > srq->wq.ring.depth ? -EINVAL : vhca_cmd(dev, &cmd);
}

static int vhca_modify_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr,
			   enum ib_srq_attr_mask mask, struct ib_udata *udata)
{
	struct vhca_srq *srq = to_vhca_srq(ibsrq);
	int err;

	if (mask & ~(IB_SRQ_MAX_WR | IB_SRQ_LIMIT))
		return -EINVAL;

	mutex_lock(&srq->mutex);
	err = modify_locked(srq, attr, mask, udata);
	mutex_unlock(&srq->mutex);
	return err;
}

static int vhca_query_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr)
{
	struct vhca_srq *srq = to_vhca_srq(ibsrq);
	struct vhca_command cmd = { .opcode = VHCA_CMD_QUERY_SRQ, .object = srq->srqn };
	int err;

	mutex_lock(&srq->mutex);
	err = vhca_cmd(to_vhca(ibsrq->device), &cmd);
	*attr = (struct ib_srq_attr) {
		.max_wr = srq->wq.ring.depth,
		.max_sge = srq->wq.ring.max_sge,
		.srq_limit = cmd.value,
	};
	mutex_unlock(&srq->mutex);
	return err;
}

/* For kernel SRQs only: uverbs_cmd_mask keeps processes away. */
static int vhca_post_srq_recv(struct ib_srq *ibsrq, const struct ib_recv_wr *wr,
			      const struct ib_recv_wr **bad_wr)
{
	struct vhca_srq *srq = to_vhca_srq(ibsrq);
	struct vhca_wq *wq = &srq->wq;
	unsigned long flags;
	u32 before;
	int err;

	spin_lock_irqsave(&wq->lock, flags);
	before = vhca_wq_posted(&wq->ring);
	err = vhca_wq_post_receives(wq, wr, bad_wr);
	if (unlikely(srq->successor))
		mirror(srq, vhca_wq_posted(&wq->ring) - before);
	spin_unlock_irqrestore(&wq->lock, flags);
	return err;
}

const struct ib_device_ops vhca_srq_ops = {
	.create_srq = vhca_create_srq,
	.destroy_srq = vhca_destroy_srq,
	.modify_srq = vhca_modify_srq,
	.post_srq_recv = vhca_post_srq_recv,
	.query_srq = vhca_query_srq,
	INIT_RDMA_OBJ_SIZE(ib_srq, vhca_srq, ibsrq),
};
