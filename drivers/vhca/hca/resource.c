// SPDX-License-Identifier: GPL-2.0
/* ib_core may call these just after the driver has destroyed the object, so they touch no ring. */

#include <net/netlink.h>
#include <rdma/restrack.h>

#include "cq.h"
#include "mr.h"
#include "qp.h"
#include "resource.h"
#include "srq.h"

struct detail {
	const char *name;
	u32 value;
	const char *text;	/* in place of the value */
};

static int put_details(struct sk_buff *msg, const struct detail *details, size_t count)
{
	struct nlattr *table = nla_nest_start(msg, RDMA_NLDEV_ATTR_DRIVER);

	if (!table)
		return -EMSGSIZE;

	for (const struct detail *detail = details; detail < details + count; detail++) {
		if (detail->text ? rdma_nl_put_driver_string(msg, detail->name, detail->text) :
				   rdma_nl_put_driver_u32(msg, detail->name, detail->value)) {
			nla_nest_cancel(msg, table);
			return -EMSGSIZE;
		}
	}
	nla_nest_end(msg, table);
	return 0;
}

static int put_qp(struct sk_buff *msg, struct vhca_qp *qp)
{
	struct ib_srq *srq = qp->ibqp.srq;
	const struct detail details[] = {
		{ "send_cqn", to_vhca_cq(qp->ibqp.send_cq)->cqn },
		{ "recv_cqn", to_vhca_cq(qp->ibqp.recv_cq)->cqn },
		{ "sq_depth", qp->sq.ring.depth },
		{ "sq_sges", qp->sq.ring.max_sge },
		{ "inline", qp->max_inline },
		{ srq ? "srqn" : "rq_depth", srq ? to_vhca_srq(srq)->srqn : qp->rq.ring.depth },
	};

	return put_details(msg, details, ARRAY_SIZE(details));
}

static int vhca_fill_qp(struct sk_buff *msg, struct ib_qp *ibqp)
{
	struct vhca_qp *qp = to_vhca_qp(ibqp);
	int err;

	/* Once it is destroyed, its CQs and its SRQ can go. */
	mutex_lock(&qp->mutex);
	err = qp->destroyed ? 0 : put_qp(msg, qp);
	mutex_unlock(&qp->mutex);
	return err;
}

static int vhca_fill_cq(struct sk_buff *msg, struct ib_cq *ibcq)
{
	struct vhca_cq *cq = to_vhca_cq(ibcq);
	const struct detail details[] = {
		{ "cqn", cq->cqn },
		{ "vector", cq->eq->eqn - 1 },
		{ "irq", cq->eq->irq },
	};

	return put_details(msg, details, ARRAY_SIZE(details));
}

static int vhca_fill_mr(struct sk_buff *msg, struct ib_mr *ibmr)
{
	static const char *const kinds[] = {
		[VHCA_MR_PINNED] = "pinned",
		[VHCA_MR_DMA] = "dma",
		[VHCA_MR_FAST] = "fast",
	};
	const struct detail details[] = {
		{ "kind", .text = kinds[to_vhca_mr(ibmr)->kind] },
		{ "page_size", READ_ONCE(ibmr->page_size) },
	};

	return put_details(msg, details, ARRAY_SIZE(details));
}

static int __maybe_unused vhca_fill_srq(struct sk_buff *msg, struct ib_srq *ibsrq)
{
	struct vhca_srq *srq = to_vhca_srq(ibsrq);
	const struct detail details[] = {
		{ "srqn", srq->srqn },
		{ "depth", READ_ONCE(srq->wq.ring.depth) },
		{ "sges", srq->wq.ring.max_sge },
	};

	return put_details(msg, details, ARRAY_SIZE(details));
}

const struct ib_device_ops vhca_resource_ops = {
	.fill_res_cq_entry = vhca_fill_cq,
	.fill_res_mr_entry = vhca_fill_mr,
	.fill_res_qp_entry = vhca_fill_qp,
	VHCA_SRQ_RESOURCE_OP(vhca_fill_srq)
};
