// SPDX-License-Identifier: GPL-2.0
/* Queue pairs: creating, modifying, querying and destroying them. hca/post.c posts to them. */

#include "hca/paging.h"
#include "hca/stack.h"
#include "ah.h"
#include "verbs.h"

#define QPN_RANGE XA_LIMIT(VHCA_GSI_QPN + 1, VHCA_MULTICAST_QPN - 1)
#define USER_QP XA_MARK_1

static int vhca_qp_device_type(enum ib_qp_type type)
{
	switch (type) {
	case IB_QPT_RC:
		return VHCA_QP_RC;
	case IB_QPT_UC:
		return VHCA_QP_UC;
	case IB_QPT_UD:
		return VHCA_QP_UD;
	case IB_QPT_GSI:
		return VHCA_QP_GSI;
	default:
		return -EOPNOTSUPP;
	}
}

static int vhca_qp_check_init_attr(const struct ib_qp_init_attr *attr, bool is_user)
{
	if (vhca_qp_device_type(attr->qp_type) < 0 || attr->create_flags || attr->rwq_ind_tbl)
		return -EOPNOTSUPP;
	if (!attr->send_cq || !attr->recv_cq || (attr->qp_type == IB_QPT_GSI && is_user))
		return -EINVAL;
	return 0;
}

static int vhca_qp_create_queues(struct vhca_dev *dev, struct vhca_qp *qp,
				 const struct ib_qp_cap *cap, struct ib_udata *udata)
{
	const u32 header = sizeof(struct vhca_send_wqe);
	int err;

	err = vhca_ring_create_wq(dev, &qp->sq, cap->max_send_wr, header, cap->max_send_sge,
				  cap->max_inline_data, udata);
	if (err)
		return err;
	qp->max_inline = vhca_limit_grant(dev, VHCA_LIMIT_INLINE, cap->max_inline_data,
					  BIT(qp->sq.ring.entry_shift) - header);
	if (qp->ibqp.srq)
		return 0;

	err = vhca_ring_create_wq(dev, &qp->rq, cap->max_recv_wr, sizeof(struct vhca_recv_wqe),
				  cap->max_recv_sge, 0, udata);
	if (err)
		vhca_ring_destroy(dev, &qp->sq.ring);
	return err;
}

static void vhca_qp_destroy_queues(struct vhca_dev *dev, struct vhca_qp *qp)
{
	vhca_ring_destroy(dev, &qp->sq.ring);
	if (!qp->ibqp.srq)
		vhca_ring_destroy(dev, &qp->rq.ring);
}

static int vhca_qp_alloc_number(struct vhca_dev *dev, struct vhca_qp *qp)
{
	if (qp->ibqp.qp_type == IB_QPT_GSI) {
		qp->ibqp.qp_num = VHCA_GSI_QPN;
		return xa_insert(&dev->qps, VHCA_GSI_QPN, qp, GFP_KERNEL);
	}

	/* Numbers are cyclic, so that a stale peer finds no QP for as long as possible. */
	if (xa_alloc_cyclic(&dev->qps, &qp->ibqp.qp_num, qp, QPN_RANGE, &dev->next_qpn,
			    GFP_KERNEL) < 0)
		return -ENOMEM;
	if (qp->is_user)
		xa_set_mark(&dev->qps, qp->ibqp.qp_num, USER_QP);
	return 0;
}

static void vhca_qp_free_number(struct vhca_dev *dev, struct vhca_qp *qp)
{
	mutex_lock(&dev->flush_mutex);
	xa_erase(&dev->qps, qp->ibqp.qp_num);
	mutex_unlock(&dev->flush_mutex);
}

static int vhca_qp_create_in_device(struct vhca_dev *dev, struct vhca_qp *qp)
{
	struct ib_qp *ibqp = &qp->ibqp;
	struct vhca_command cmd = {
		.opcode = VHCA_CMD_CREATE_QP,
		.object = ibqp->qp_num,
		.qp = {
			.type = vhca_qp_device_type(ibqp->qp_type),
			.pdn = vhca_to_pd(ibqp->pd)->pdn,
			.send_cqn = vhca_to_cq(ibqp->send_cq)->cqn,
			.recv_cqn = vhca_to_cq(ibqp->recv_cq)->cqn,
			.flags = (qp->signal_all ? VHCA_QP_SIGNAL_ALL : 0) |
				 (qp->is_user ? 0 : VHCA_QP_PRIVILEGED) |
				 (qp->is_stock ? VHCA_QP_STOCK : 0),
			.owner = qp->owner,
		},
	};
	struct vhca_dma_list rq_list = {};
	int err = 0;

	if (ibqp->srq) {
		cmd.qp.flags |= VHCA_QP_USES_SRQ;
		cmd.qp.srqn = vhca_to_srq(ibqp->srq)->srqn;
	} else {
		err = vhca_ring_describe(dev, &qp->rq.ring, &cmd.qp.rq, &rq_list);
	}
	err = err ?: vhca_ring_cmd(dev, &qp->sq.ring, &cmd, &cmd.qp.sq);
	vhca_dma_free_list(dev, &rq_list);
	return err;
}

static struct ib_qp_cap vhca_qp_cap(const struct vhca_qp *qp)
{
	return (struct ib_qp_cap) {
		.max_send_wr = qp->sq.ring.depth,
		.max_recv_wr = qp->rq.ring.depth,
		.max_send_sge = qp->sq.ring.max_sge,
		.max_recv_sge = qp->rq.ring.max_sge,
		.max_inline_data = qp->max_inline,
	};
}

static int vhca_qp_respond(struct vhca_qp *qp, struct ib_udata *udata)
{
	struct rxe_create_qp_resp resp = { .sq_mi = vhca_ring_mminfo(&qp->sq.ring) };

	if (!qp->ibqp.srq)
		resp.rq_mi = vhca_ring_mminfo(&qp->rq.ring);
	return vhca_udata_respond(udata, &resp, sizeof(resp));
}

static void vhca_qp_log(struct ib_qp *ibqp, const char *event)
{
	vhca_stack_log_object(vhca_to_dev(ibqp->device), &ibqp->pd->res, "qp", ibqp->qp_num, event);
}

static int vhca_qp_create(struct ib_qp *ibqp, struct ib_qp_init_attr *attr, struct ib_udata *udata)
{
	struct vhca_dev *dev = vhca_to_dev(ibqp->device);
	struct vhca_qp *qp = vhca_to_qp(ibqp);
	struct ib_qp_cap cap;
	int err;

	err = vhca_qp_check_init_attr(attr, udata) ?:
	      vhca_qp_create_queues(dev, qp, &attr->cap, udata);
	if (err)
		return err;
	qp->is_user = udata;
	qp->is_stock = vhca_udata_is_stock(udata);
	/* A QP that rdma_cm creates bears rdma_cm's name, but its PD bears the consumer's. */
	vhca_owner_init(dev, &qp->owner, &ibqp->pd->res, udata);
	qp->signal_all = attr->sq_sig_type == IB_SIGNAL_ALL_WR;
	qp->doorbell.ring = vhca_post_user_doorbell;
	mutex_init(&qp->mutex);
	if (VHCA_HAS_PAGING)
		vhca_paging_init_qp(qp);

	err = -ENOMEM;
	if (!vhca_pd_charge(ibqp->pd, VHCA_QUOTA_QP))
		goto destroy_queues;
	err = vhca_qp_alloc_number(dev, qp);
	if (err)
		goto uncharge;
	err = (udata ? vhca_qp_respond(qp, udata) : 0) ?: vhca_qp_create_in_device(dev, qp);
	if (err)
		goto free_number;

	vhca_core_cq_attach_queue(vhca_to_cq(ibqp->send_cq));
	vhca_core_cq_attach_queue(vhca_to_cq(ibqp->recv_cq));
	cap = vhca_qp_cap(qp);
	/* ib_core reads this afterwards, to allocate the contexts for RDMA reads and writes. */
	cap.max_rdma_ctxs = attr->cap.max_rdma_ctxs;
	attr->cap = cap;
	vhca_qp_log(ibqp, "created");
	return 0;

free_number:
	vhca_qp_free_number(dev, qp);
uncharge:
	vhca_pd_uncharge(ibqp->pd, VHCA_QUOTA_QP);
destroy_queues:
	vhca_qp_destroy_queues(dev, qp);
	return err;
}

/* Removes a kernel QP's CQEs from its CQs. For a process's QP, libvhca does so. */
static void vhca_qp_purge(struct vhca_qp *qp)
{
	struct ib_qp *ibqp = &qp->ibqp;

	if (qp->is_user)
		return;
	vhca_cq_purge(vhca_to_cq(ibqp->send_cq), qp);
	if (ibqp->recv_cq != ibqp->send_cq)
		vhca_cq_purge(vhca_to_cq(ibqp->recv_cq), qp);
}

static int vhca_qp_read_attr(struct vhca_qp *qp, struct vhca_qp_attr *attr)
{
	struct vhca_command cmd = {
		.opcode = VHCA_CMD_QUERY_QP,
		.object = qp->ibqp.qp_num,
		.qp_attr.state = VHCA_QPS_ERR,	/* if the device is lost */
	};
	int err = vhca_cmd_unless_lost(vhca_to_dev(qp->ibqp.device), &cmd);

	*attr = cmd.qp_attr;
	return err;
}

static bool vhca_qp_exceeds_limits(const struct vhca_dev *dev, const struct ib_qp_attr *attr,
				   int mask)
{
	u32 reads = vhca_limit(dev, VHCA_LIMIT_RD_ATOM), mtu = vhca_limit(dev, VHCA_LIMIT_MTU);

	return ((mask & IB_QP_MAX_QP_RD_ATOMIC) && attr->max_rd_atomic > reads) ||
	       ((mask & IB_QP_MAX_DEST_RD_ATOMIC) && attr->max_dest_rd_atomic > reads) ||
	       ((mask & IB_QP_PATH_MTU) && attr->path_mtu > ib_mtu_int_to_enum(mtu));
}

/* The device itself checks the ranges of the attributes that are passed on to it. */
static int vhca_qp_check_modify(const struct vhca_qp *qp, const struct ib_qp_attr *attr, int mask,
				enum ib_qp_state state)
{
	if ((mask & ~IB_QP_ATTR_STANDARD_BITS) || (mask & IB_QP_ALT_PATH) ||
	    ((mask & IB_QP_PATH_MIG_STATE) && attr->path_mig_state != IB_MIG_MIGRATED))
		return -EOPNOTSUPP;
	if (!ib_modify_qp_is_ok(state, mask & IB_QP_STATE ? attr->qp_state : state,
				qp->ibqp.qp_type, mask) ||
	    vhca_qp_exceeds_limits(vhca_to_dev(qp->ibqp.device), attr, mask) ||
	    ((mask & IB_QP_CUR_STATE) && attr->cur_qp_state != state) ||
	    ((mask & IB_QP_PORT) && attr->port_num != VHCA_PORT) ||
	    ((mask & IB_QP_PKEY_INDEX) && attr->pkey_index) ||
	    ((mask & IB_QP_AV) && !vhca_ah_attr_is_valid(&attr->ah_attr)) ||
	    ((mask & IB_QP_ACCESS_FLAGS) && (attr->qp_access_flags & ~IB_ACCESS_SUPPORTED)))
		return -EINVAL;
	return 0;
}

static void vhca_qp_merge_attr(struct vhca_qp_attr *to, const struct ib_qp_attr *attr, int mask)
{
	if (mask & IB_QP_STATE) {
		to->resume = to->state == IB_QPS_SQE;
		to->state = attr->qp_state;
		if (attr->qp_state != IB_QPS_SQD)
			to->notify_drained = false;
	}
	if (mask & IB_QP_EN_SQD_ASYNC_NOTIFY)
		to->notify_drained = !!attr->en_sqd_async_notify;
	if (mask & IB_QP_ACCESS_FLAGS)
		to->access = attr->qp_access_flags & VHCA_QP_ACCESS;
	if (mask & IB_QP_QKEY)
		to->qkey = attr->qkey;
	if (mask & IB_QP_AV) {
		const struct ib_global_route *grh = rdma_ah_read_grh(&attr->ah_attr);

		memcpy(to->sgid, grh->sgid_attr->gid.raw, sizeof(to->sgid));
		memcpy(to->dgid, grh->dgid.raw, sizeof(to->dgid));
		to->sgid_index = grh->sgid_attr->index;
		to->flow_label = grh->flow_label;
		to->hop_limit = grh->hop_limit;
		to->traffic_class = grh->traffic_class;
		to->service_level = rdma_ah_get_sl(&attr->ah_attr);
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

/* Taking the SQ lock waits for a post that has seen the old state. */
static void vhca_qp_set_state(struct vhca_qp *qp, enum ib_qp_state state)
{
	spin_lock_irq(&qp->sq.lock);
	WRITE_ONCE(qp->state, state);
	WRITE_ONCE(qp->sq.ring.header->qp_state, state);
	spin_unlock_irq(&qp->sq.lock);
}

static void vhca_qp_reset_wq(struct vhca_wq *wq)
{
	spin_lock_irq(&wq->lock);
	vhca_wq_reset(&wq->ring);
	spin_unlock_irq(&wq->lock);
}

static int vhca_qp_modify_locked(struct vhca_qp *qp, const struct ib_qp_attr *attr, int mask)
{
	struct vhca_command cmd = { .opcode = VHCA_CMD_MODIFY_QP, .object = qp->ibqp.qp_num };
	struct vhca_dev *dev = vhca_to_dev(qp->ibqp.device);
	enum ib_qp_state before = qp->state;
	int err;

	err = vhca_qp_read_attr(qp, &cmd.qp_attr) ?:
	      vhca_qp_check_modify(qp, attr, mask, cmd.qp_attr.state);
	if (err)
		return err;
	vhca_qp_merge_attr(&cmd.qp_attr, attr, mask);
	/* Stop posts first: a doorbell after the reset would give the device a stale index. */
	if (cmd.qp_attr.state == IB_QPS_RESET)
		vhca_qp_set_state(qp, IB_QPS_RESET);
	/* Consumers move a QP to the error state to drain it, also after the device is lost. */
	if (cmd.qp_attr.state == IB_QPS_ERR)
		err = vhca_cmd_unless_lost(dev, &cmd);
	else
		err = vhca_cmd(dev, &cmd);
	if (err) {
		vhca_qp_set_state(qp, before);
		return err;
	}

	vhca_qp_set_state(qp, cmd.qp_attr.state);
	if (mask & IB_QP_AV) {
		qp->path = attr->ah_attr;
		qp->path.grh.sgid_attr = NULL;	/* the reference is ib_core's */
	}
	if (qp->state == IB_QPS_RESET) {
		vhca_qp_purge(qp);
		vhca_qp_reset_wq(&qp->sq);
		if (!qp->ibqp.srq)
			vhca_qp_reset_wq(&qp->rq);
		qp->last_doorbell = 0;
		memset(&qp->path, 0, sizeof(qp->path));
	}
	return 0;
}

static int vhca_qp_modify(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
			  struct ib_udata *udata)
{
	struct vhca_qp *qp = vhca_to_qp(ibqp);
	int err;

	mutex_lock(&qp->mutex);
	err = vhca_qp_modify_locked(qp, attr, mask);
	mutex_unlock(&qp->mutex);
	if (!err)
		vhca_qp_log(ibqp, "modified");
	return err;
}

static void vhca_qp_report_attr(struct ib_qp_attr *to, const struct vhca_qp *qp,
				const struct vhca_qp_attr *attr)
{
	*to = (struct ib_qp_attr) {
		.qp_state = attr->state,
		.cur_qp_state = attr->state,
		.path_mtu = ib_mtu_int_to_enum(attr->mtu),
		.path_mig_state = IB_MIG_MIGRATED,
		.qkey = attr->qkey,
		.rq_psn = attr->rq_psn,
		.sq_psn = attr->sq_psn,
		.dest_qp_num = attr->dest_qpn,
		.qp_access_flags = attr->access,
		.cap = vhca_qp_cap(qp),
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

static int vhca_qp_query(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
			 struct ib_qp_init_attr *init_attr)
{
	struct vhca_qp *qp = vhca_to_qp(ibqp);
	struct vhca_qp_attr device_attr = {};
	int err;

	mutex_lock(&qp->mutex);
	err = qp->destroyed ? 0 : vhca_qp_read_attr(qp, &device_attr);
	if (!err)
		vhca_qp_report_attr(attr, qp, &device_attr);
	mutex_unlock(&qp->mutex);

	*init_attr = (struct ib_qp_init_attr) {
		.qp_context = ibqp->qp_context,
		.send_cq = ibqp->send_cq,
		.recv_cq = ibqp->recv_cq,
		.srq = ibqp->srq,
		.cap = vhca_qp_cap(qp),
		.sq_sig_type = qp->signal_all ? IB_SIGNAL_ALL_WR : IB_SIGNAL_REQ_WR,
		.qp_type = ibqp->qp_type,
		.port_num = VHCA_PORT,
	};
	return err;
}

/* For a QP that the device has destroyed. */
void vhca_qp_stop_events(struct vhca_qp *qp)
{
	vhca_eq_purge(&vhca_to_dev(qp->ibqp.device)->eqs[VHCA_ASYNC_EQ], qp->ibqp.qp_num,
		      VHCA_EQE_ESTABLISHED, VHCA_EQE_RESPONDER_FAULT);
	if (VHCA_HAS_PAGING)
		vhca_paging_stop_qp(qp);
}

static int vhca_qp_destroy(struct ib_qp *ibqp, struct ib_udata *udata)
{
	struct vhca_dev *dev = vhca_to_dev(ibqp->device);
	struct vhca_qp *qp = vhca_to_qp(ibqp);
	int err;

	if (vhca_check_is_running(dev))
		vhca_check_report_waits(dev, udata);
	vhca_qp_log(ibqp, "destroyed");
	mutex_lock(&qp->mutex);
	err = vhca_cmd_destroy(dev, VHCA_CMD_DESTROY_QP, ibqp->qp_num);
	qp->destroyed = !err;
	mutex_unlock(&qp->mutex);
	if (err)
		return err;

	vhca_uar_remove(&qp->doorbell);
	vhca_qp_stop_events(qp);
	vhca_qp_purge(qp);
	vhca_core_cq_detach_queue(vhca_to_cq(ibqp->send_cq));
	vhca_core_cq_detach_queue(vhca_to_cq(ibqp->recv_cq));
	vhca_qp_free_number(dev, qp);
	vhca_pd_uncharge(ibqp->pd, VHCA_QUOTA_QP);
	vhca_qp_destroy_queues(dev, qp);
	return 0;
}

/*
 * A process that only polls would never learn that its device has gone, so its QPs are flushed.
 * Nothing keeps a QP alive here, so only its number is used.
 */
void vhca_qp_fail_user_qps(struct vhca_dev *dev)
{
	unsigned long qpn;
	void *unused;

	xa_for_each_marked(&dev->qps, qpn, unused, USER_QP) {
		struct vhca_command cmd = {
			.opcode = VHCA_CMD_MODIFY_QP,
			.object = qpn,
			.qp_attr.state = VHCA_QPS_ERR,
		};

		vhca_cmd(dev, &cmd);
	}
}

const struct ib_device_ops vhca_qp_ops = {
	.create_qp = vhca_qp_create,
	.destroy_qp = vhca_qp_destroy,
	.modify_qp = vhca_qp_modify,
	.query_qp = vhca_qp_query,
	INIT_RDMA_OBJ_SIZE(ib_qp, vhca_qp, ibqp),
};
