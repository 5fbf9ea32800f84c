// SPDX-License-Identifier: GPL-2.0

#include <rdma/ib_cache.h>

#include "cmd.h"
#include "cq.h"
#include "mr.h"
#include "qp.h"

/* 0 and 1 are the management QPs, and the last number means multicast. */
#define QPN_RANGE XA_LIMIT(2, VHCA_MAX_QPN - 1)

static struct ib_qp_cap qp_cap(const struct vhca_qp *qp)
{
	return (struct ib_qp_cap) {
		.max_send_wr = qp->sq.ring.depth,
		.max_recv_wr = qp->rq.ring.depth,
		.max_send_sge = qp->sq.max_sge,
		.max_recv_sge = qp->rq.max_sge,
		.max_inline_data = qp->max_inline,
	};
}

static int check_init_attr(const struct ib_qp_init_attr *attr)
{
	const struct ib_qp_cap *cap = &attr->cap;

	if (attr->qp_type != IB_QPT_RC || attr->create_flags)
		return -EOPNOTSUPP;
	if (!attr->send_cq || !attr->recv_cq ||
	    cap->max_send_wr > VHCA_MAX_QUEUE_DEPTH || cap->max_recv_wr > VHCA_MAX_QUEUE_DEPTH ||
	    cap->max_send_sge > VHCA_MAX_SGE || cap->max_recv_sge > VHCA_MAX_SGE ||
	    cap->max_inline_data > VHCA_MAX_INLINE)
		return -EINVAL;
	return 0;
}

/* Returns the room that each WQE has behind its @header, which is @tail or more. */
static int wq_create(struct vhca_dev *dev, struct vhca_wq *wq, u32 depth, u32 header, u32 tail,
		     struct ib_udata *udata)
{
	int err = vhca_ring_create(dev, &wq->ring, depth, VHCA_MAX_QUEUE_DEPTH, header + tail,
				   udata);
	u32 room = BIT(wq->ring.entry_shift) - header;

	wq->max_sge = min_t(u32, room / sizeof(struct vhca_sge), VHCA_MAX_SGE);
	spin_lock_init(&wq->lock);
	return err ?: room;
}

static int create_queues(struct vhca_dev *dev, struct vhca_qp *qp, const struct ib_qp_cap *cap,
			 struct ib_udata *udata)
{
	const u32 sge_size = sizeof(struct vhca_sge);
	int room;

	room = wq_create(dev, &qp->sq, cap->max_send_wr, sizeof(struct vhca_send_wqe),
			 max(cap->max_send_sge * sge_size, cap->max_inline_data), udata);
	if (room < 0)
		return room;
	qp->max_inline = min_t(u32, room, VHCA_MAX_INLINE);

	room = wq_create(dev, &qp->rq, cap->max_recv_wr, sizeof(struct vhca_recv_wqe),
			 cap->max_recv_sge * sge_size, udata);
	if (room < 0) {
		vhca_ring_destroy(dev, &qp->sq.ring);
		return room;
	}
	return 0;
}

static void destroy_queues(struct vhca_dev *dev, struct vhca_qp *qp)
{
	vhca_ring_destroy(dev, &qp->sq.ring);
	vhca_ring_destroy(dev, &qp->rq.ring);
}

static int create_in_device(struct vhca_dev *dev, struct vhca_qp *qp)
{
	struct vhca_command cmd = {
		.opcode = VHCA_CMD_CREATE_QP,
		.object = qp->ibqp.qp_num,
		.qp = {
			.pdn = to_vhca_pd(qp->ibqp.pd)->pdn,
			.send_cqn = to_vhca_cq(qp->ibqp.send_cq)->cqn,
			.recv_cqn = to_vhca_cq(qp->ibqp.recv_cq)->cqn,
			.flags = qp->signal_all ? VHCA_QP_SIGNAL_ALL : 0,
		},
	};
	struct vhca_chain sq_chain, rq_chain = {};
	int err;

	err = vhca_ring_describe(dev, &qp->sq.ring, &cmd.qp.sq, &sq_chain) ?:
	      vhca_ring_describe(dev, &qp->rq.ring, &cmd.qp.rq, &rq_chain) ?:
	      vhca_cmd(dev, &cmd);
	vhca_chain_free(dev, &sq_chain);
	vhca_chain_free(dev, &rq_chain);
	return err;
}

static int respond(struct vhca_qp *qp, struct ib_udata *udata)
{
	struct rxe_create_qp_resp resp = {
		.rq_mi = vhca_ring_mminfo(&qp->rq.ring),
		.sq_mi = vhca_ring_mminfo(&qp->sq.ring),
	};

	return vhca_respond(udata, &resp, sizeof(resp));
}

static int vhca_create_qp(struct ib_qp *ibqp, struct ib_qp_init_attr *attr, struct ib_udata *udata)
{
	struct vhca_dev *dev = to_vhca(ibqp->device);
	struct vhca_qp *qp = to_vhca_qp(ibqp);
	int err;

	err = check_init_attr(attr) ?: create_queues(dev, qp, &attr->cap, udata);
	if (err)
		return err;
	qp->is_user = udata;
	qp->signal_all = attr->sq_sig_type == IB_SIGNAL_ALL_WR;
	mutex_init(&qp->mutex);

	/* Numbers go round, so that a stale peer finds nobody for as long as can be. */
	err = -ENOMEM;
	if (xa_alloc_cyclic(&dev->qps, &ibqp->qp_num, qp, QPN_RANGE, &dev->next_qpn,
			    GFP_KERNEL) < 0)
		goto destroy_queues;
	err = (udata ? respond(qp, udata) : 0) ?: create_in_device(dev, qp);
	if (err)
		goto free_number;

	attr->cap = qp_cap(qp);
	return 0;

free_number:
	xa_erase(&dev->qps, ibqp->qp_num);
destroy_queues:
	destroy_queues(dev, qp);
	return err;
}

/* The CQs outlive the QP, and a kernel CQE leads back to it. */
static void purge_completions(struct vhca_qp *qp)
{
	struct ib_qp *ibqp = &qp->ibqp;

	if (qp->is_user)
		return;
	vhca_cq_purge(to_vhca_cq(ibqp->send_cq), ibqp->qp_num);
	if (ibqp->recv_cq != ibqp->send_cq)
		vhca_cq_purge(to_vhca_cq(ibqp->recv_cq), ibqp->qp_num);
}

static int vhca_destroy_qp(struct ib_qp *ibqp, struct ib_udata *udata)
{
	struct vhca_dev *dev = to_vhca(ibqp->device);
	struct vhca_qp *qp = to_vhca_qp(ibqp);
	int err = vhca_cmd_on(dev, VHCA_CMD_DESTROY_QP, ibqp->qp_num);

	if (err)
		return err;
	vhca_eq_forget(&dev->eqs[VHCA_ASYNC_EQ], ibqp->qp_num, VHCA_EQE_ESTABLISHED,
		       VHCA_EQE_QP_FATAL);
	purge_completions(qp);
	xa_erase(&dev->qps, ibqp->qp_num);
	destroy_queues(dev, qp);
	mutex_destroy(&qp->mutex);
	return 0;
}

static int read_attr(struct vhca_qp *qp, struct vhca_qp_attr *attr)
{
	struct vhca_command cmd = { .opcode = VHCA_CMD_QUERY_QP, .object = qp->ibqp.qp_num };
	int err = vhca_cmd(to_vhca(qp->ibqp.device), &cmd);

	*attr = cmd.qp_attr;
	return err;
}

/* The device checks the ranges of what it gets to see. */
static int check_modify(const struct ib_qp_attr *attr, int mask, enum ib_qp_state state)
{
	if ((mask & ~IB_QP_ATTR_STANDARD_BITS) || (mask & IB_QP_ALT_PATH) ||
	    ((mask & IB_QP_PATH_MIG_STATE) && attr->path_mig_state != IB_MIG_MIGRATED))
		return -EOPNOTSUPP;
	if (!ib_modify_qp_is_ok(state, mask & IB_QP_STATE ? attr->qp_state : state, IB_QPT_RC,
				mask) ||
	    ((mask & IB_QP_CUR_STATE) && attr->cur_qp_state != state) ||
	    ((mask & IB_QP_PORT) && attr->port_num != VHCA_PORT) ||
	    ((mask & IB_QP_PKEY_INDEX) && attr->pkey_index) ||
	    ((mask & IB_QP_ACCESS_FLAGS) && (attr->qp_access_flags & ~IB_ACCESS_SUPPORTED)))
		return -EINVAL;
	return 0;
}

static void merge_attr(struct vhca_qp_attr *to, const struct ib_qp_attr *attr, int mask)
{
	if (mask & IB_QP_STATE) {
		to->state = attr->qp_state;
		if (attr->qp_state != IB_QPS_SQD)
			to->notify_drained = false;
	}
	if (mask & IB_QP_EN_SQD_ASYNC_NOTIFY)
		to->notify_drained = !!attr->en_sqd_async_notify;
	if (mask & IB_QP_ACCESS_FLAGS)
		to->access = attr->qp_access_flags & VHCA_ACCESS_ALL;
	if (mask & IB_QP_AV) {
		const struct ib_global_route *grh = rdma_ah_read_grh(&attr->ah_attr);

		memcpy(to->sgid, grh->sgid_attr->gid.raw, sizeof(to->sgid));
		memcpy(to->dgid, grh->dgid.raw, sizeof(to->dgid));
		to->sgid_index = grh->sgid_attr->index;
	}
	if (mask & IB_QP_PATH_MTU)
		to->mtu = ib_mtu_enum_to_int(attr->path_mtu);
	if (mask & IB_QP_DEST_QPN)
		to->dest_qpn = attr->dest_qp_num;
	if (mask & IB_QP_RQ_PSN)
		to->rq_psn = attr->rq_psn;
	if (mask & IB_QP_SQ_PSN)
		to->sq_psn = attr->sq_psn;
	if (mask & IB_QP_TIMEOUT)
		to->timeout = attr->timeout;
	if (mask & IB_QP_RETRY_CNT)
		to->retry_count = attr->retry_cnt;
	if (mask & IB_QP_RNR_RETRY)
		to->rnr_retry = attr->rnr_retry;
	if (mask & IB_QP_MIN_RNR_TIMER)
		to->min_rnr_timer = attr->min_rnr_timer;
	if (mask & IB_QP_MAX_QP_RD_ATOMIC)
		to->max_rd_atomic = attr->max_rd_atomic;
	if (mask & IB_QP_MAX_DEST_RD_ATOMIC)
		to->max_dest_rd_atomic = attr->max_dest_rd_atomic;
}

static void wq_reset(struct vhca_wq *wq)
{
	unsigned long flags;

	spin_lock_irqsave(&wq->lock, flags);
	wq->posted = 0;
	vhca_wq_retire(wq, 0);
	WRITE_ONCE(wq->ring.header->producer, 0);
	spin_unlock_irqrestore(&wq->lock, flags);
}

/* Waits for a post that has seen the old state. */
static void set_state(struct vhca_qp *qp, enum ib_qp_state state)
{
	spin_lock_irq(&qp->sq.lock);
	WRITE_ONCE(qp->state, state);
	spin_unlock_irq(&qp->sq.lock);
}

static int modify_locked(struct vhca_qp *qp, const struct ib_qp_attr *attr, int mask)
{
	struct vhca_command cmd = { .opcode = VHCA_CMD_MODIFY_QP, .object = qp->ibqp.qp_num };
	int err;

	err = read_attr(qp, &cmd.qp_attr) ?: check_modify(attr, mask, cmd.qp_attr.state);
	if (err)
		return err;
	merge_attr(&cmd.qp_attr, attr, mask);
	/* A doorbell behind the reset would set the device's indices off from ours. */
	if (cmd.qp_attr.state == IB_QPS_RESET)
		set_state(qp, IB_QPS_RESET);
	err = vhca_cmd(to_vhca(qp->ibqp.device), &cmd);
	if (err)
		return err;

	set_state(qp, cmd.qp_attr.state);
	if (mask & IB_QP_AV) {
		qp->path = attr->ah_attr;
		qp->path.grh.sgid_attr = NULL;	/* the reference is ib_core's */
	}
	if (qp->state == IB_QPS_RESET) {
		purge_completions(qp);
		wq_reset(&qp->sq);
		wq_reset(&qp->rq);
		memset(&qp->path, 0, sizeof(qp->path));
	}
	return 0;
}

static int vhca_modify_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
			  struct ib_udata *udata)
{
	struct vhca_qp *qp = to_vhca_qp(ibqp);
	int err;

	mutex_lock(&qp->mutex);
	err = modify_locked(qp, attr, mask);
	mutex_unlock(&qp->mutex);
	return err;
}

static void report_attr(struct ib_qp_attr *to, const struct vhca_qp *qp,
			const struct vhca_qp_attr *attr)
{
	*to = (struct ib_qp_attr) {
		.qp_state = attr->state,
		.cur_qp_state = attr->state,
		.path_mtu = ib_mtu_int_to_enum(attr->mtu),
		.path_mig_state = IB_MIG_MIGRATED,
		.rq_psn = attr->rq_psn,
		.sq_psn = attr->sq_psn,
		.dest_qp_num = attr->dest_qpn,
		.qp_access_flags = attr->access,
		.cap = qp_cap(qp),
		.ah_attr = qp->path,
		.en_sqd_async_notify = attr->notify_drained,
		.sq_draining = attr->draining,
		.max_rd_atomic = attr->max_rd_atomic,
		.max_dest_rd_atomic = attr->max_dest_rd_atomic,
		.min_rnr_timer = attr->min_rnr_timer,
		.port_num = VHCA_PORT,
		.timeout = attr->timeout,
		.retry_cnt = attr->retry_count,
		.rnr_retry = attr->rnr_retry,
	};
}

static int vhca_query_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
			 struct ib_qp_init_attr *init_attr)
{
	struct vhca_qp *qp = to_vhca_qp(ibqp);
	struct vhca_qp_attr device_attr;
	int err;

	mutex_lock(&qp->mutex);
	err = read_attr(qp, &device_attr);
	if (!err)
		report_attr(attr, qp, &device_attr);
	mutex_unlock(&qp->mutex);

	*init_attr = (struct ib_qp_init_attr) {
		.qp_context = ibqp->qp_context,
		.send_cq = ibqp->send_cq,
		.recv_cq = ibqp->recv_cq,
		.cap = qp_cap(qp),
		.sq_sig_type = qp->signal_all ? IB_SIGNAL_ALL_WR : IB_SIGNAL_REQ_WR,
		.qp_type = ibqp->qp_type,
		.port_num = VHCA_PORT,
	};
	return err;
}

const struct ib_device_ops vhca_qp_ops = {
	.create_qp = vhca_create_qp,
	.destroy_qp = vhca_destroy_qp,
	.modify_qp = vhca_modify_qp,
	.query_qp = vhca_query_qp,
	INIT_RDMA_OBJ_SIZE(ib_qp, vhca_qp, ibqp),
};
