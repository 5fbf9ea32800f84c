// SPDX-License-Identifier: GPL-2.0
/* Creating and destroying QPs. */

#include "cmd.h"
#include "cq.h"
#include "pd.h"
#include "qp.h"
#include "srq.h"
#include "user.h"

#define QPN_RANGE XA_LIMIT(VHCA_GSI_QPN + 1, VHCA_MULTICAST_QPN - 1)
#define USER_QP XA_MARK_1

static int device_type(enum ib_qp_type type)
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

static int check_init_attr(const struct ib_qp_init_attr *attr, bool is_user)
{
	if (device_type(attr->qp_type) < 0 || attr->create_flags || attr->rwq_ind_tbl)
		return -EOPNOTSUPP;
	if (!attr->send_cq || !attr->recv_cq || (attr->qp_type == IB_QPT_GSI && is_user))
		return -EINVAL;
	return 0;
}

static int create_queues(struct vhca_dev *dev, struct vhca_qp *qp, const struct ib_qp_cap *cap,
			 struct ib_udata *udata)
{
	const u32 header = sizeof(struct vhca_send_wqe);
	int err;

	err = vhca_wq_create(dev, &qp->sq, cap->max_send_wr, header, cap->max_send_sge,
			     cap->max_inline_data, udata);
	if (err)
		return err;
	qp->max_inline = vhca_grant(dev, VHCA_LIMIT_INLINE, cap->max_inline_data,
				    BIT(qp->sq.ring.entry_shift) - header);
	if (qp->ibqp.srq)
		return 0;

	err = vhca_wq_create(dev, &qp->rq, cap->max_recv_wr, sizeof(struct vhca_recv_wqe),
			     cap->max_recv_sge, 0, udata);
	if (err)
		vhca_ring_destroy(dev, &qp->sq.ring);
	return err;
}

static void destroy_queues(struct vhca_dev *dev, struct vhca_qp *qp)
{
	vhca_ring_destroy(dev, &qp->sq.ring);
	if (!qp->ibqp.srq)
		vhca_ring_destroy(dev, &qp->rq.ring);
}

static int claim_number(struct vhca_dev *dev, struct vhca_qp *qp)
{
	if (qp->ibqp.qp_type == IB_QPT_GSI) {
		qp->ibqp.qp_num = VHCA_GSI_QPN;
		return xa_insert(&dev->qps, VHCA_GSI_QPN, qp, GFP_KERNEL);
	}

	/* Numbers go round, so that a stale peer finds nobody for as long as can be. */
	if (xa_alloc_cyclic(&dev->qps, &qp->ibqp.qp_num, qp, QPN_RANGE, &dev->next_qpn,
			    GFP_KERNEL) < 0)
		return -ENOMEM;
	if (qp->is_user)
		xa_set_mark(&dev->qps, qp->ibqp.qp_num, USER_QP);
	return 0;
}

static void free_number(struct vhca_dev *dev, struct vhca_qp *qp)
{
	mutex_lock(&dev->salvage.mutex);
	xa_erase(&dev->qps, qp->ibqp.qp_num);
	mutex_unlock(&dev->salvage.mutex);
}

static int create_in_device(struct vhca_dev *dev, struct vhca_qp *qp)
{
	struct ib_qp *ibqp = &qp->ibqp;
	struct vhca_command cmd = {
		.opcode = VHCA_CMD_CREATE_QP,
		.object = ibqp->qp_num,
		.qp = {
			.type = device_type(ibqp->qp_type),
			.pdn = vhca_pdn(ibqp->pd),
			.send_cqn = to_vhca_cq(ibqp->send_cq)->cqn,
			.recv_cqn = to_vhca_cq(ibqp->recv_cq)->cqn,
			.flags = (qp->signal_all ? VHCA_QP_SIGNAL_ALL : 0) |
				 (qp->is_user ? 0 : VHCA_QP_PRIVILEGED) |
				 (qp->is_stock ? VHCA_QP_STOCK : 0),
			.owner = qp->owner,
		},
	};
	struct vhca_chain rq_chain = {};
	int err = 0;

	if (ibqp->srq) {
		cmd.qp.flags |= VHCA_QP_USES_SRQ;
		cmd.qp.srqn = to_vhca_srq(ibqp->srq)->srqn;
	} else {
		err = vhca_ring_describe(dev, &qp->rq.ring, &cmd.qp.rq, &rq_chain);
	}
	err = err ?: vhca_ring_cmd(dev, &qp->sq.ring, &cmd, &cmd.qp.sq);
	vhca_chain_free(dev, &rq_chain);
	return err;
}

static int respond(struct vhca_qp *qp, struct ib_udata *udata)
{
	struct rxe_create_qp_resp resp = { .sq_mi = vhca_ring_mminfo(&qp->sq.ring) };

	if (!qp->ibqp.srq)
		resp.rq_mi = vhca_ring_mminfo(&qp->rq.ring);
	return vhca_respond(udata, &resp, sizeof(resp));
}

static int vhca_create_qp(struct ib_qp *ibqp, struct ib_qp_init_attr *attr, struct ib_udata *udata)
{
	struct vhca_dev *dev = to_vhca(ibqp->device);
	struct vhca_qp *qp = to_vhca_qp(ibqp);
	struct ib_qp_cap cap;
	int err;

	err = check_init_attr(attr, udata) ?: create_queues(dev, qp, &attr->cap, udata);
	if (err)
		return err;
	qp->is_user = udata;
	qp->is_stock = vhca_user_is_stock(udata);
	/* A QP that rdma_cm makes has its name, but the PD has the consumer's. */
	vhca_owner_init(&qp->owner, &ibqp->pd->res, udata);
	qp->signal_all = attr->sq_sig_type == IB_SIGNAL_ALL_WR;
	mutex_init(&qp->mutex);

	err = -ENOMEM;
	if (!vhca_pd_take(ibqp->pd, VHCA_QUOTA_QP))
		goto destroy_queues;
	err = claim_number(dev, qp);
	if (err)
		goto return_quota;
	err = (udata ? respond(qp, udata) : 0) ?: create_in_device(dev, qp);
	if (err)
		goto free_number;

	vhca_cq_attach_queue(to_vhca_cq(ibqp->send_cq));
	vhca_cq_attach_queue(to_vhca_cq(ibqp->recv_cq));
	cap = vhca_qp_cap(qp);
	/* ib_core has yet to make that many contexts for RDMA reads and writes. */
	cap.max_rdma_ctxs = attr->cap.max_rdma_ctxs;
	attr->cap = cap;
	return 0;

free_number:
	free_number(dev, qp);
return_quota:
	vhca_pd_return(ibqp->pd, VHCA_QUOTA_QP);
destroy_queues:
	destroy_queues(dev, qp);
	return err;
}

/* libvhca does the same for a process. */
void vhca_qp_purge(struct vhca_qp *qp)
{
	struct ib_qp *ibqp = &qp->ibqp;

	if (qp->is_user)
		return;
	vhca_cq_purge(to_vhca_cq(ibqp->send_cq), qp);
	if (ibqp->recv_cq != ibqp->send_cq)
		vhca_cq_purge(to_vhca_cq(ibqp->recv_cq), qp);
}

static int vhca_destroy_qp(struct ib_qp *ibqp, struct ib_udata *udata)
{
	struct vhca_dev *dev = to_vhca(ibqp->device);
	struct vhca_qp *qp = to_vhca_qp(ibqp);
	int err;

	mutex_lock(&qp->mutex);
	err = vhca_cmd_on(dev, VHCA_CMD_DESTROY_QP, ibqp->qp_num);
	qp->destroyed = !err;
	mutex_unlock(&qp->mutex);
	if (err)
		return err;

	vhca_eq_forget(&dev->eqs[VHCA_ASYNC_EQ], ibqp->qp_num, VHCA_EQE_ESTABLISHED,
		       VHCA_EQE_LAST_WQE);
	vhca_qp_purge(qp);
	vhca_cq_detach_queue(to_vhca_cq(ibqp->send_cq));
	vhca_cq_detach_queue(to_vhca_cq(ibqp->recv_cq));
	free_number(dev, qp);
	vhca_pd_return(ibqp->pd, VHCA_QUOTA_QP);
	destroy_queues(dev, qp);
	return 0;
}

/* A process that only polls would never learn that its device has gone. This flushes its QPs. */
void vhca_qp_fail_processes(struct vhca_dev *dev)
{
	unsigned long qpn;
	void *unpinned;

	xa_for_each_marked(&dev->qps, qpn, unpinned, USER_QP) {
		struct vhca_command cmd = {
			.opcode = VHCA_CMD_MODIFY_QP,
			.object = qpn,
			.qp_attr.state = VHCA_QPS_ERR,
		};

		vhca_cmd(dev, &cmd);
	}
}

const struct ib_device_ops vhca_qp_ops = {
	.create_qp = vhca_create_qp,
	.destroy_qp = vhca_destroy_qp,
	INIT_RDMA_OBJ_SIZE(ib_qp, vhca_qp, ibqp),
};
