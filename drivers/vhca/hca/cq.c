// SPDX-License-Identifier: GPL-2.0
/*
 * Completion queues. A process polls its CQs by itself, and kernel consumers poll here. Arming,
 * moderation and resizing are the same for both.
 */

#include <linux/delay.h>
#include <linux/if_vlan.h>
#include <linux/sched/signal.h>

#include "objects.h"
#include "stack.h"

#define ARM_DELAY_STEP_US 200

/*
 * The unmasked producer index. If the ring wraps while the caller is delayed here, the result is
 * too low. That is safe: an arm with a low index raises its event early, and never loses one.
 */
static u32 vhca_cq_produced(const struct vhca_cq *cq)
{
	/* Read the unmasked index first, so that it can only lag behind the masked one. */
	u32 produced = smp_load_acquire(&cq->ring.header->produced);

	return produced + vhca_cq_waiting(&cq->ring, produced);
}

static void vhca_cq_publish_consumer(struct vhca_cq *cq, u32 index)
{
	struct vhca_ring *new_ring = cq->new_ring;

	if (unlikely(new_ring)) {
		u32 seen = vhca_cq_produced(cq);

		index = seen - ((seen - index) & cq->ring.mask);
		/* The device may have switched to the new ring already. */
		vhca_cq_consume(new_ring, index);
	}
	vhca_cq_consume(&cq->ring, index);
}

/*
 * Switches to the new ring of a resize once the device has. The device may write to that ring, and
 * raise events for it, before the resize command returns, so polls and arms call this too.
 */
static void vhca_cq_follow_resize(struct vhca_cq *cq)
{
	/* Pairs with the device's release, which follows the new ring's contents. */
	if (unlikely(cq->new_ring) && smp_load_acquire(&cq->ring.header->superseded)) {
		swap(cq->ring, *cq->new_ring);
		cq->new_ring = NULL;
	}
}

/* With interrupts off, under the CQ's lock. */
static void vhca_cq_free_srq_slots(struct vhca_srq *srq, u32 count)
{
	spin_lock(&srq->wq.lock);
	vhca_srq_retire(&srq->wq.ring, count);
	spin_unlock(&srq->wq.lock);
}

static void vhca_cq_free_slots(struct vhca_qp *qp, const struct vhca_cqe *cqe)
{
	if (!cqe->is_receive)
		vhca_wq_retrieve(qp->sq.ring.header, cqe->wqes_done);
	else if (qp->ibqp.srq)
		vhca_cq_free_srq_slots(vhca_to_srq(qp->ibqp.srq), 1);
	else
		vhca_wq_retrieve(qp->rq.ring.header, cqe->wqes_done);
}

static void vhca_cq_read_details(const struct vhca_cqe *cqe, struct ib_wc *wc)
{
	*wc = (struct ib_wc) {
		.opcode = cqe->opcode == VHCA_CQE_REGISTER ? IB_WC_REG_MR : cqe->opcode,
		.byte_len = cqe->length,
		.ex.imm_data = cqe->imm,	/* or the key that was invalidated */
		.src_qp = cqe->source_qpn,
		.wc_flags = cqe->flags & (VHCA_CQE_WITH_HEADER | VHCA_CQE_WITH_IMM),
		.port_num = cqe->port,
	};
	/* The kernel and rdma-core give this flag different numbers. */
	if (cqe->flags & VHCA_CQE_WITH_INVALIDATE)
		wc->wc_flags |= IB_WC_WITH_INVALIDATE;
	if (cqe->flags & VHCA_CQE_WITH_HEADER) {
		wc->wc_flags |= IB_WC_WITH_NETWORK_HDR_TYPE;
		wc->network_hdr_type = cqe->network == VHCA_CQE_IPV4 ? RDMA_NETWORK_IPV4 :
								       RDMA_NETWORK_IPV6;
	}
	if (cqe->vlan) {
		wc->wc_flags |= IB_WC_WITH_VLAN;
		wc->vlan_id = FIELD_GET(VLAN_VID_MASK, cqe->vlan);
	}
}

static void vhca_cq_poll_one(struct vhca_qp *qp, const struct vhca_cqe *cqe, struct ib_wc *wc)
{
	if (likely(vhca_cqe_has_details(cqe)))
		vhca_cq_read_details(cqe, wc);
	wc->wr_id = cqe->wr_id;
	wc->status = cqe->status;
	wc->vendor_err = cqe->vendor_error;
	wc->qp = &qp->ibqp;
	vhca_cq_free_slots(qp, cqe);
}

static int vhca_cq_poll(struct ib_cq *ibcq, int wanted, struct ib_wc *wc)
{
	struct vhca_dev *dev = vhca_to_dev(ibcq->device);
	struct vhca_cq *cq = vhca_to_cq(ibcq);
	struct vhca_qp *qp = NULL;
	unsigned long flags;
	u32 consumer, waiting;
	int count = 0;

	spin_lock_irqsave(&cq->lock, flags);
	vhca_cq_follow_resize(cq);
	consumer = cq->ring.header->consumer;
	waiting = vhca_cq_waiting(&cq->ring, consumer);
	vhca_core_cq_note_backlog(cq, waiting);

	for (; waiting && count < wanted; waiting--) {
		struct vhca_cqe cqe = *(struct vhca_cqe *)vhca_ring_entry(&cq->ring, consumer++);

		vhca_cq_publish_consumer(cq, consumer);
		if (!qp || qp->ibqp.qp_num != cqe.qpn)
			qp = xa_load(&dev->qps, cqe.qpn);
		/* A QP's CQEs are purged before it goes, unless its consumer has leaked it. */
		if (likely(qp))
			vhca_cq_poll_one(qp, &cqe, &wc[count++]);
	}
	spin_unlock_irqrestore(&cq->lock, flags);
	return count;
}

/* Removes a stopped QP's entries from a kernel CQ. */
void vhca_cq_purge(struct vhca_cq *cq, struct vhca_qp *qp)
{
	u32 receives = 0;

	mutex_lock(&cq->mutex);
	spin_lock_irq(&cq->lock);
	vhca_cq_publish_consumer(cq, vhca_cq_remove_qp(&cq->ring, qp->ibqp.qp_num, &receives));
	if (qp->ibqp.srq)
		vhca_cq_free_srq_slots(vhca_to_srq(qp->ibqp.srq), receives);
	spin_unlock_irq(&cq->lock);
	mutex_unlock(&cq->mutex);
}

/* Returns the unmasked producer index, and says whether CQEs are waiting. */
static u32 vhca_cq_peek(struct vhca_cq *cq, bool *waiting)
{
	unsigned long flags;
	u32 seen;

	spin_lock_irqsave(&cq->lock, flags);
	vhca_cq_follow_resize(cq);
	seen = vhca_cq_produced(cq);
	*waiting = (seen - READ_ONCE(cq->ring.header->consumer)) & cq->ring.mask;
	spin_unlock_irqrestore(&cq->lock, flags);
	return seen;
}

/* A check may ask to delay a process's arm, so that a CQE arrives between its poll and its arm. */
static void vhca_cq_delay_arm(struct vhca_cq *cq)
{
	struct vhca_command cmd = { .opcode = VHCA_CMD_BEFORE_ARM, .object = cq->cqn };
	bool waiting = false;
	ktime_t end;

	if (vhca_cmd(vhca_to_dev(cq->ibcq.device), &cmd) || !cmd.value)
		return;

	end = ktime_add_us(ktime_get(), cmd.value);
	while (!waiting && ktime_before(ktime_get(), end) && !signal_pending(current)) {
		usleep_range(ARM_DELAY_STEP_US, 2 * ARM_DELAY_STEP_US);
		vhca_cq_peek(cq, &waiting);
	}
}

static int vhca_cq_arm(struct ib_cq *ibcq, enum ib_cq_notify_flags flags)
{
	bool solicited = (flags & IB_CQ_SOLICITED_MASK) == IB_CQ_SOLICITED;
	struct vhca_cq *cq = vhca_to_cq(ibcq);
	bool waiting;

	if (vhca_check_is_running(vhca_to_dev(ibcq->device)) && cq->is_user)
		vhca_cq_delay_arm(cq);
	WRITE_ONCE(cq->was_armed, 1);
	vhca_doorbell(vhca_to_dev(ibcq->device),
		      solicited ? VHCA_DB_ARM_SOLICITED : VHCA_DB_ARM_NEXT, cq->cqn,
		      vhca_cq_peek(cq, &waiting));
	if (!(flags & IB_CQ_REPORT_MISSED_EVENTS))
		return 0;
	if (!waiting)
		vhca_cq_peek(cq, &waiting);
	return waiting;
}

static int vhca_cq_user_doorbell(struct vhca_uar_slot *doorbell, bool solicited)
{
	return vhca_cq_arm(&container_of(doorbell, struct vhca_cq, doorbell)->ibcq,
			   solicited ? IB_CQ_SOLICITED : IB_CQ_NEXT_COMP);
}

static int vhca_cq_modify(struct ib_cq *ibcq, u16 count, u16 period_us)
{
	struct vhca_cq *cq = vhca_to_cq(ibcq);
	struct vhca_command cmd = {
		.opcode = VHCA_CMD_MODERATE_CQ,
		.object = cq->cqn,
		.moderation = { .count = count, .period_us = period_us },
	};

	vhca_core_cq_adapt_dim(cq, &cmd.moderation);
	return vhca_cmd(vhca_to_dev(ibcq->device), &cmd);
}

static void vhca_cq_call_handler(struct vhca_eq_call *call)
{
	struct vhca_cq *cq = container_of(call, struct vhca_cq, call);
	struct ib_cq *ibcq = &cq->ibcq;

	trace_vhca_cq_handler(ibcq->device->index, cq->cqn, ibcq->comp_handler);
	if (ibcq->comp_handler)
		ibcq->comp_handler(ibcq, ibcq->cq_context);
}

static int vhca_cq_create_in_device(struct vhca_dev *dev, struct vhca_cq *cq)
{
	struct vhca_command cmd = {
		.opcode = VHCA_CMD_CREATE_CQ,
		.object = cq->cqn,
		.cq = {
			.eqn = cq->eq->eqn,
			.flags = (cq->is_user ? VHCA_CQ_USER : 0) |
				 (cq->is_stock ? VHCA_CQ_STOCK : 0),
			.owner = cq->owner,
		},
	};

	return vhca_ring_cmd(dev, &cq->ring, &cmd, &cmd.cq.ring);
}

/* The response to a resize has the same layout as that to a create. */
static int vhca_cq_respond(const struct vhca_ring *ring, struct ib_udata *udata)
{
	struct rxe_create_cq_resp resp = { .mi = vhca_ring_mminfo(ring) };

	return vhca_udata_respond(udata, &resp, sizeof(resp));
}

static bool vhca_cq_alloc_number(struct vhca_dev *dev, struct vhca_cq *cq)
{
	if (!vhca_limit_charge(dev, VHCA_QUOTA_CQ, cq->is_user))
		return false;
	if (!xa_alloc(&dev->cqs, &cq->cqn, cq, XA_LIMIT(0, dev->caps.max_cq - 1), GFP_KERNEL))
		return true;
	vhca_limit_uncharge(dev, VHCA_QUOTA_CQ, cq->is_user);
	return false;
}

static void vhca_cq_free(struct ib_cq *ibcq)
{
	struct vhca_dev *dev = vhca_to_dev(ibcq->device);
	struct vhca_cq *cq = vhca_to_cq(ibcq);

	xa_erase(&dev->cqs, cq->cqn);
	vhca_limit_uncharge(dev, VHCA_QUOTA_CQ, cq->is_user);
	vhca_ring_destroy(dev, &cq->ring);
}

static int vhca_cq_create(struct ib_cq *ibcq, const struct ib_cq_init_attr *attr,
			  struct vhca_create_cq_arg *arg)
{
	struct ib_udata *udata = vhca_create_cq_udata(arg);
	struct vhca_dev *dev = vhca_to_dev(ibcq->device);
	struct vhca_cq *cq = vhca_to_cq(ibcq);
	int err;

	if (attr->flags)
		return -EOPNOTSUPP;
	if (!attr->cqe || vhca_core_cq_is_cut_short(ibcq, attr->cqe) ||
	    attr->comp_vector >= ibcq->device->num_comp_vectors)
		return -EINVAL;

	err = vhca_ring_create(dev, &cq->ring, attr->cqe, VHCA_LIMIT_CQE,
			       sizeof(struct vhca_cqe), udata);
	if (err)
		return err;
	ibcq->cqe = cq->ring.depth;
	cq->is_user = udata;
	cq->is_stock = vhca_udata_is_stock(udata);
	vhca_owner_init(dev, &cq->owner, &ibcq->res, udata);
	cq->eq = &dev->eqs[1 + attr->comp_vector];
	cq->call.run = vhca_cq_call_handler;
	cq->doorbell.ring = vhca_cq_user_doorbell;
	mutex_init(&cq->mutex);
	spin_lock_init(&cq->lock);

	if (!vhca_cq_alloc_number(dev, cq)) {
		vhca_ring_destroy(dev, &cq->ring);
		return -ENOMEM;
	}
	err = (udata ? vhca_cq_respond(&cq->ring, udata) : 0) ?: vhca_cq_create_in_device(dev, cq);
	if (err)
		vhca_cq_free(ibcq);
	else
		vhca_stack_log_object(dev, &ibcq->res, "cq", cq->cqn, "created");
	return err;
}

/*
 * Moves the CQ to @ring, which on success holds the old ring. The library holds its CQ lock during
 * a resize, so a process's consumer index needs no mirroring. The device validates it anyway.
 */
static int vhca_cq_switch_ring(struct vhca_cq *cq, struct vhca_ring *ring)
{
	struct vhca_command cmd = {
		.opcode = VHCA_CMD_RESIZE_CQ,
		.object = cq->cqn,
		.resize.mirrored = !cq->is_user,
	};
	struct vhca_dev *dev = vhca_to_dev(cq->ibcq.device);
	int err;

	if (!cq->is_user) {
		spin_lock_irq(&cq->lock);
		cq->new_ring = ring;
		vhca_cq_publish_consumer(cq, cq->ring.header->consumer);
		spin_unlock_irq(&cq->lock);
	}

	err = vhca_ring_cmd(dev, ring, &cmd, &cmd.resize.ring);

	spin_lock_irq(&cq->lock);
	vhca_cq_follow_resize(cq);
	cq->new_ring = NULL;
	if (cq->is_user && !err)
		swap(cq->ring, *ring);
	WRITE_ONCE(cq->ibcq.cqe, cq->ring.depth);
	spin_unlock_irq(&cq->lock);
	return err;
}

static int vhca_cq_resize(struct ib_cq *ibcq, vhca_cq_size entries, struct ib_udata *udata)
{
	struct vhca_dev *dev = vhca_to_dev(ibcq->device);
	struct vhca_cq *cq = vhca_to_cq(ibcq);
	struct vhca_ring ring = {};
	int err;

	if (entries < 1)
		return -EINVAL;
	err = vhca_ring_create(dev, &ring, entries, VHCA_LIMIT_CQE, sizeof(struct vhca_cqe), udata);
	if (err)
		return err;

	/* Outside the mutex, since a process can make its own page fault last indefinitely. */
	if (udata)
		err = vhca_cq_respond(&ring, udata);
	if (!err) {
		mutex_lock(&cq->mutex);
		err = vhca_cq_switch_ring(cq, &ring);
		mutex_unlock(&cq->mutex);
	}
	vhca_ring_destroy(dev, &ring);
	return err;
}

static int vhca_cq_destroy(struct ib_cq *ibcq, struct ib_udata *udata)
{
	struct vhca_dev *dev = vhca_to_dev(ibcq->device);
	struct vhca_cq *cq = vhca_to_cq(ibcq);
	int err;

	vhca_stack_log_object(dev, &ibcq->res, "cq", cq->cqn, "destroyed");
	err = vhca_cmd_destroy(dev, VHCA_CMD_DESTROY_CQ, cq->cqn);
	if (err)
		return err;
	vhca_uar_remove(&cq->doorbell);
	vhca_eq_purge(&dev->eqs[VHCA_ASYNC_EQ], cq->cqn, VHCA_EQE_CQ_ERROR, VHCA_EQE_CQ_ERROR);
	vhca_eq_purge(cq->eq, cq->cqn, VHCA_EQE_COMPLETION, VHCA_EQE_COMPLETION);
	vhca_eq_suspend_call(cq->eq, &cq->call);
	vhca_cq_free(ibcq);
	return 0;
}

const struct ib_device_ops vhca_cq_ops = {
	.create_cq = vhca_cq_create,
	.destroy_cq = vhca_cq_destroy,
	.modify_cq = vhca_cq_modify,
	.poll_cq = vhca_cq_poll,
	.req_notify_cq = vhca_cq_arm,
	.VHCA_RESIZE_CQ_OP = vhca_cq_resize,
	INIT_RDMA_OBJ_SIZE(ib_cq, vhca_cq, ibcq),
};
