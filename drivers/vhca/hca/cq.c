// SPDX-License-Identifier: GPL-2.0

#include <linux/delay.h>
#include <linux/dim.h>
#include <linux/irq_poll.h>
#include <linux/rcupdate.h>
#include <linux/sched/signal.h>

#include "cmd.h"
#include "cq.h"
#include "qp.h"
#include "srq.h"
#include "user.h"

#define STALL_STEP_US 200

static bool is_from_ib_alloc_cq(const struct ib_cq *ibcq)
{
	return ibcq->wc;
}

/* The unmasked producer index. If we are held up in here it comes out low, which is safe. */
static u32 cqes_seen(const struct vhca_cq *cq)
{
	/* Read first, so that it can only lag behind the masked index. */
	u32 produced = smp_load_acquire(&cq->ring.header->produced);

	return produced + vhca_cq_waiting(&cq->ring, produced);
}

static void publish_consumer(struct vhca_cq *cq, u32 index)
{
	struct vhca_ring *successor = cq->successor;

	if (unlikely(successor)) {
		u32 seen = cqes_seen(cq);

		index = seen - ((seen - index) & cq->ring.mask);
		/* The device may have turned to this ring already. */
		vhca_cq_consume(successor, index);
	}
	vhca_cq_consume(&cq->ring, index);
}

/*
 * The device may write to a new ring, and raise events for it, before its resize
 * command has returned. So whoever comes first turns to it.
 */
static void follow_resize(struct vhca_cq *cq)
{
	/* Pairs with the device's release, which follows the new ring's contents. */
	if (unlikely(cq->successor) && smp_load_acquire(&cq->ring.header->superseded)) {
		swap(cq->ring, *cq->successor);
		cq->successor = NULL;
	}
}

static void free_slots(struct vhca_qp *qp, const struct vhca_cqe *cqe)
{
	if (!cqe->is_receive)
		vhca_wq_retire(qp->sq.ring.header, cqe->wqes_done);
	else if (qp->ibqp.srq)
		vhca_srq_free_slots(to_vhca_srq(qp->ibqp.srq), 1);
	else
		vhca_wq_retire(qp->rq.ring.header, cqe->wqes_done);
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
		wc->vlan_id = cqe->vlan & ~VHCA_CQE_VLAN;
	}
}

static void retrieve(struct vhca_qp *qp, const struct vhca_cqe *cqe, struct ib_wc *wc)
{
	if (likely(vhca_cqe_has_details(cqe)))
		vhca_cq_read_details(cqe, wc);
	wc->wr_id = cqe->wr_id;
	wc->status = cqe->status;
	wc->vendor_err = cqe->vendor_error;
	wc->qp = &qp->ibqp;
	free_slots(qp, cqe);
}

static int vhca_poll_cq(struct ib_cq *ibcq, int wanted, struct ib_wc *wc)
{
	struct vhca_dev *dev = to_vhca(ibcq->device);
	struct vhca_cq *cq = to_vhca_cq(ibcq);
	struct vhca_qp *qp = NULL;
	unsigned long flags;
	u32 consumer, waiting;
	int count = 0;

	spin_lock_irqsave(&cq->lock, flags);
	follow_resize(cq);
	consumer = cq->ring.header->consumer;
	waiting = vhca_cq_waiting(&cq->ring, consumer);
	vhca_backlog_note(&cq->backlog, waiting);

	for (; waiting && count < wanted; waiting--) {
		struct vhca_cqe cqe = *(struct vhca_cqe *)vhca_ring_entry(&cq->ring, consumer++);

		publish_consumer(cq, consumer);
		if (!qp || qp->ibqp.qp_num != cqe.qpn)
			qp = xa_load(&dev->qps, cqe.qpn);
		/* A QP purges its CQEs before it goes, unless its consumer has leaked it. */
		if (likely(qp))
			retrieve(qp, &cqe, &wc[count++]);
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
	publish_consumer(cq, vhca_cq_remove_qp(&cq->ring, qp->ibqp.qp_num, &receives));
	if (qp->ibqp.srq)
		vhca_srq_free_slots(to_vhca_srq(qp->ibqp.srq), receives);
	spin_unlock_irq(&cq->lock);
	mutex_unlock(&cq->mutex);
}

/* Returns the unmasked producer index, and says whether CQEs are waiting. */
static u32 look(struct vhca_cq *cq, bool *waiting)
{
	unsigned long flags;
	u32 seen;

	spin_lock_irqsave(&cq->lock, flags);
	follow_resize(cq);
	seen = cqes_seen(cq);
	*waiting = (seen - READ_ONCE(cq->ring.header->consumer)) & cq->ring.mask;
	spin_unlock_irqrestore(&cq->lock, flags);
	return seen;
}

/* Lets a CQE get in before a process's arm, if the check wants one to. */
static void stall_arm(struct vhca_cq *cq)
{
	struct vhca_command cmd = { .opcode = VHCA_CMD_BEFORE_ARM, .object = cq->cqn };
	bool waiting = false;
	ktime_t end;

	if (vhca_cmd(to_vhca(cq->ibcq.device), &cmd) || !cmd.value)
		return;

	end = ktime_add_us(ktime_get(), cmd.value);
	while (!waiting && ktime_before(ktime_get(), end) && !signal_pending(current)) {
		usleep_range(STALL_STEP_US, 2 * STALL_STEP_US);
		look(cq, &waiting);
	}
}

static int vhca_req_notify_cq(struct ib_cq *ibcq, enum ib_cq_notify_flags flags)
{
	bool solicited = (flags & IB_CQ_SOLICITED_MASK) == IB_CQ_SOLICITED;
	struct vhca_cq *cq = to_vhca_cq(ibcq);
	bool waiting;

	if (vhca_is_checking(to_vhca(ibcq->device)) && cq->is_user)
		stall_arm(cq);
	WRITE_ONCE(cq->was_armed, 1);
	vhca_ring_doorbell(to_vhca(ibcq->device),
			   solicited ? VHCA_DB_ARM_SOLICITED : VHCA_DB_ARM_NEXT, cq->cqn,
			   look(cq, &waiting));
	if (!(flags & IB_CQ_REPORT_MISSED_EVENTS))
		return 0;
	if (!waiting)
		look(cq, &waiting);
	return waiting;
}

static int vhca_modify_cq(struct ib_cq *ibcq, u16 count, u16 period_us)
{
	struct vhca_cq *cq = to_vhca_cq(ibcq);
	struct vhca_command cmd = {
		.opcode = VHCA_CMD_MODERATE_CQ,
		.object = cq->cqn,
		.moderation = { .count = count, .period_us = period_us },
	};

	if (ibcq->dim && current_work() == &ibcq->dim->work)
		cmd.moderation = vhca_dim_moderation(count, READ_ONCE(ibcq->dim->prev_stats.cpms),
						     READ_ONCE(cq->backlog.recent));
	return vhca_cmd(to_vhca(ibcq->device), &cmd);
}

static void call_handler(struct vhca_eq_call *call)
{
	struct vhca_cq *cq = container_of(call, struct vhca_cq, call);
	struct ib_cq *ibcq = &cq->ibcq;

	trace_vhca_cq_handler(ibcq->device->index, cq->cqn, ibcq->comp_handler);
	if (ibcq->comp_handler)
		ibcq->comp_handler(ibcq, ibcq->cq_context);
}

static int create_in_device(struct vhca_dev *dev, struct vhca_cq *cq)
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

/* Resizing has the same response. */
static int respond(const struct vhca_ring *ring, struct ib_udata *udata)
{
	struct rxe_create_cq_resp resp = { .mi = vhca_ring_mminfo(ring) };

	return vhca_respond(udata, &resp, sizeof(resp));
}

static bool claim_number(struct vhca_dev *dev, struct vhca_cq *cq)
{
	if (!vhca_may_create(dev, VHCA_QUOTA_CQ, cq->is_user))
		return false;
	if (!xa_alloc(&dev->cqs, &cq->cqn, cq, XA_LIMIT(0, dev->caps.max_cq - 1), GFP_KERNEL))
		return true;
	vhca_quota_return(&dev->quotas[VHCA_QUOTA_CQ], cq->is_user);
	return false;
}

static void release_cq(struct ib_cq *ibcq)
{
	struct vhca_dev *dev = to_vhca(ibcq->device);
	struct vhca_cq *cq = to_vhca_cq(ibcq);

	xa_erase(&dev->cqs, cq->cqn);
	vhca_quota_return(&dev->quotas[VHCA_QUOTA_CQ], cq->is_user);
	vhca_ring_destroy(dev, &cq->ring);
}

/* ib_cq_pool_get() cuts its request to the limit, and makes CQs for ever if that is too few. */
static bool is_cut_short(struct ib_cq *ibcq, u32 entries)
{
	return is_from_ib_alloc_cq(ibcq) &&
	       entries == vhca_limit(to_vhca(ibcq->device), VHCA_LIMIT_CQE);
}

static int vhca_create_cq(struct ib_cq *ibcq, const struct ib_cq_init_attr *attr,
			  struct vhca_create_cq_arg *arg)
{
	struct ib_udata *udata = vhca_create_cq_udata(arg);
	struct vhca_dev *dev = to_vhca(ibcq->device);
	struct vhca_cq *cq = to_vhca_cq(ibcq);
	int err;

	if (attr->flags)
		return -EOPNOTSUPP;
	if (!attr->cqe || is_cut_short(ibcq, attr->cqe) ||
	    attr->comp_vector >= ibcq->device->num_comp_vectors)
		return -EINVAL;

	err = vhca_ring_create(dev, &cq->ring, attr->cqe, VHCA_LIMIT_CQE,
			       sizeof(struct vhca_cqe), udata);
	if (err)
		return err;
	ibcq->cqe = cq->ring.depth;
	cq->is_user = udata;
	cq->is_stock = vhca_user_is_stock(udata);
	vhca_owner_init(&cq->owner, &ibcq->res, udata);
	cq->eq = &dev->eqs[1 + attr->comp_vector];
	cq->call.run = call_handler;
	mutex_init(&cq->mutex);
	spin_lock_init(&cq->lock);

	if (!claim_number(dev, cq)) {
		vhca_ring_destroy(dev, &cq->ring);
		return -ENOMEM;
	}
	err = (udata ? respond(&cq->ring, udata) : 0) ?: create_in_device(dev, cq);
	if (err)
		release_cq(ibcq);
	return err;
}

/*
 * On success *@ring is the old one. A process holds its CQ lock during a resize, and the device
 * validates its consumer index anyway.
 */
static int move_to(struct vhca_cq *cq, struct vhca_ring *ring)
{
	struct vhca_command cmd = {
		.opcode = VHCA_CMD_RESIZE_CQ,
		.object = cq->cqn,
		.resize.mirrored = !cq->is_user,
	};
	struct vhca_dev *dev = to_vhca(cq->ibcq.device);
	int err;

	if (!cq->is_user) {
		spin_lock_irq(&cq->lock);
		cq->successor = ring;
		publish_consumer(cq, cq->ring.header->consumer);
		spin_unlock_irq(&cq->lock);
	}

	err = vhca_ring_cmd(dev, ring, &cmd, &cmd.resize.ring);

	spin_lock_irq(&cq->lock);
	follow_resize(cq);
	cq->successor = NULL;
	if (cq->is_user && !err)
		swap(cq->ring, *ring);
	WRITE_ONCE(cq->ibcq.cqe, cq->ring.depth);
	spin_unlock_irq(&cq->lock);
	return err;
}

static int vhca_resize_cq(struct ib_cq *ibcq, vhca_cq_size entries, struct ib_udata *udata)
{
	struct vhca_dev *dev = to_vhca(ibcq->device);
	struct vhca_cq *cq = to_vhca_cq(ibcq);
	struct vhca_ring ring = {};
	int err;

	if (entries < 1)
		return -EINVAL;
	err = vhca_ring_create(dev, &ring, entries, VHCA_LIMIT_CQE, sizeof(struct vhca_cqe), udata);
	if (err)
		return err;

	/* Outside the lock, since a process can make its own page fault last. */
	if (udata)
		err = respond(&ring, udata);
	if (!err) {
		mutex_lock(&cq->mutex);
		err = move_to(cq, &ring);
		mutex_unlock(&cq->mutex);
	}
	vhca_ring_destroy(dev, &ring);
	return err;
}

void vhca_cq_attach_queue(struct vhca_cq *cq)
{
	mutex_lock(&cq->mutex);
	if (!cq->queues++)
		vhca_eq_resume_call(cq->eq, &cq->call);
	mutex_unlock(&cq->mutex);
}

/*
 * The core's softirq poller signs off before it arms the CQ and feeds DIM, and
 * ib_free_cq() waits only for the signing off. A grace period waits for the rest.
 */
static void drain_softirq_poller(struct ib_cq *ibcq)
{
	irq_poll_disable(&ibcq->iop);
	synchronize_rcu();
	irq_poll_enable(&ibcq->iop);
	/* One that was stopped at the end of its budget has not armed. */
	ib_req_notify_cq(ibcq, IB_CQ_NEXT_COMP);
}

/*
 * ib_free_cq() stops its poller and frees the DIM state before it tells us, so a
 * late event must not wake that poller. It comes only for a CQ without queues,
 * which is empty: there the event can wait for the next queue, if there is one.
 */
void vhca_cq_detach_queue(struct vhca_cq *cq)
{
	mutex_lock(&cq->mutex);
	if (!--cq->queues && is_from_ib_alloc_cq(&cq->ibcq)) {
		vhca_eq_suspend_call(cq->eq, &cq->call);
		if (cq->ibcq.poll_ctx == IB_POLL_SOFTIRQ)
			drain_softirq_poller(&cq->ibcq);
	}
	mutex_unlock(&cq->mutex);
}

static int vhca_destroy_cq(struct ib_cq *ibcq, struct ib_udata *udata)
{
	struct vhca_dev *dev = to_vhca(ibcq->device);
	struct vhca_cq *cq = to_vhca_cq(ibcq);
	int err = vhca_cmd_on(dev, VHCA_CMD_DESTROY_CQ, cq->cqn);

	if (err)
		return err;
	vhca_eq_forget(&dev->eqs[VHCA_ASYNC_EQ], cq->cqn, VHCA_EQE_CQ_ERROR, VHCA_EQE_CQ_ERROR);
	vhca_eq_forget(cq->eq, cq->cqn, VHCA_EQE_COMPLETION, VHCA_EQE_COMPLETION);
	vhca_eq_suspend_call(cq->eq, &cq->call);
	release_cq(ibcq);
	return 0;
}

const struct ib_device_ops vhca_cq_ops = {
	.create_cq = vhca_create_cq,
	.destroy_cq = vhca_destroy_cq,
	.modify_cq = vhca_modify_cq,
	.poll_cq = vhca_poll_cq,
	.req_notify_cq = vhca_req_notify_cq,
	.VHCA_RESIZE_CQ_OP = vhca_resize_cq,
	INIT_RDMA_OBJ_SIZE(ib_cq, vhca_cq, ibcq),
};
