// SPDX-License-Identifier: GPL-2.0
/* Modifying and querying a QP. */

#include "cmd.h"
#include "qp.h"

static int read_attr(struct vhca_qp *qp, struct vhca_qp_attr *attr)
{
	struct vhca_command cmd = { .opcode = VHCA_CMD_QUERY_QP, .object = qp->ibqp.qp_num };
	int err = vhca_cmd(to_vhca(qp->ibqp.device), &cmd);

	*attr = cmd.qp_attr;
	return err;
}

static bool exceeds_limits(const struct vhca_dev *dev, const struct ib_qp_attr *attr, int mask)
{
	u32 reads = vhca_limit(dev, VHCA_LIMIT_RD_ATOM), mtu = vhca_limit(dev, VHCA_LIMIT_MTU);

	return ((mask & IB_QP_MAX_QP_RD_ATOMIC) && attr->max_rd_atomic > reads) ||
	       ((mask & IB_QP_MAX_DEST_RD_ATOMIC) && attr->max_dest_rd_atomic > reads) ||
	       ((mask & IB_QP_PATH_MTU) && attr->path_mtu > ib_mtu_int_to_enum(mtu));
}

/* The device checks the ranges of what it gets to see. */
static int check_modify(const struct vhca_qp *qp, const struct ib_qp_attr *attr, int mask,
			enum ib_qp_state state)
{
	if ((mask & ~IB_QP_ATTR_STANDARD_BITS) || (mask & IB_QP_ALT_PATH) ||
	    ((mask & IB_QP_PATH_MIG_STATE) && attr->path_mig_state != IB_MIG_MIGRATED))
		return -EOPNOTSUPP;
	if (!ib_modify_qp_is_ok(state, mask & IB_QP_STATE ? attr->qp_state : state,
				qp->ibqp.qp_type, mask) ||
	    exceeds_limits(to_vhca(qp->ibqp.device), attr, mask) ||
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
		to->resume = to->state == IB_QPS_SQE;
		to->state = attr->qp_state;
		if (attr->qp_state != IB_QPS_SQD)
			to->notify_drained = false;
	}
	if (mask & IB_QP_EN_SQD_ASYNC_NOTIFY)
		to->notify_drained = !!attr->en_sqd_async_notify;
	if (mask & IB_QP_ACCESS_FLAGS)
		to->access = attr->qp_access_flags & VHCA_ACCESS_ALL;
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

/* Waits for a post that has seen the old state. */
static void set_state(struct vhca_qp *qp, enum ib_qp_state state)
{
	spin_lock_irq(&qp->sq.lock);
	WRITE_ONCE(qp->state, state);
	WRITE_ONCE(qp->sq.ring.header->qp_state, state);
	spin_unlock_irq(&qp->sq.lock);
}

static int modify_locked(struct vhca_qp *qp, const struct ib_qp_attr *attr, int mask)
{
	struct vhca_command cmd = { .opcode = VHCA_CMD_MODIFY_QP, .object = qp->ibqp.qp_num };
	enum ib_qp_state before = qp->state;
	int err;

	err = read_attr(qp, &cmd.qp_attr) ?: check_modify(qp, attr, mask, cmd.qp_attr.state);
	if (err)
		return err;
	merge_attr(&cmd.qp_attr, attr, mask);
	/* A doorbell behind the reset would set the device's indices off from ours. */
	if (cmd.qp_attr.state == IB_QPS_RESET)
		set_state(qp, IB_QPS_RESET);
	err = vhca_cmd(to_vhca(qp->ibqp.device), &cmd);
	if (err) {
		set_state(qp, before);
		return err;
	}

	set_state(qp, cmd.qp_attr.state);
	if (mask & IB_QP_AV) {
		qp->path = attr->ah_attr;
		qp->path.grh.sgid_attr = NULL;	/* the reference is ib_core's */
	}
	if (qp->state == IB_QPS_RESET) {
		vhca_qp_purge(qp);
		vhca_wq_clear(&qp->sq);
		if (!qp->ibqp.srq)
			vhca_wq_clear(&qp->rq);
		qp->rung = 0;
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

static int vhca_query_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
			 struct ib_qp_init_attr *init_attr)
{
	struct vhca_qp *qp = to_vhca_qp(ibqp);
	struct vhca_qp_attr device_attr = {};
	int err;

	mutex_lock(&qp->mutex);
	err = qp->destroyed ? 0 : read_attr(qp, &device_attr);
	if (!err)
		report_attr(attr, qp, &device_attr);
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

const struct ib_device_ops vhca_qp_attr_ops = {
	.modify_qp = vhca_modify_qp,
	.query_qp = vhca_query_qp,
};
