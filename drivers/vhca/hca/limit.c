// SPDX-License-Identifier: GPL-2.0

#include <vhca/ring.h>

#include "hca.h"

void vhca_limits_init(struct vhca_dev *dev)
{
	dev->limits = (struct vhca_limits) { .range = {
		[VHCA_LIMIT_QP] = { 1, dev->quotas[VHCA_QUOTA_QP].limit },
		[VHCA_LIMIT_QP_WR] = { 1, VHCA_MAX_QUEUE_DEPTH },
		[VHCA_LIMIT_CQE] = { 1, VHCA_MAX_CQ_DEPTH },
		[VHCA_LIMIT_SGE] = { 1, VHCA_MAX_SGE },
		[VHCA_LIMIT_INLINE] = { 0, VHCA_MAX_INLINE },
		[VHCA_LIMIT_RD_ATOM] = { 1, VHCA_MAX_RD_ATOMIC },
		[VHCA_LIMIT_MTU] = { VHCA_MIN_MTU, VHCA_MAX_MTU },
	} };
	mutex_init(&dev->limits.mutex);
	vhca_limits_reset(dev);
}

void vhca_limits_advertise(struct vhca_dev *dev, struct ib_device_attr *attr)
{
	attr->max_qp = vhca_limit(dev, VHCA_LIMIT_QP);
	attr->max_qp_wr = vhca_limit(dev, VHCA_LIMIT_QP_WR);
	attr->max_srq_wr = attr->max_qp_wr;
	attr->max_cqe = vhca_limit(dev, VHCA_LIMIT_CQE);
	attr->max_send_sge = vhca_limit(dev, VHCA_LIMIT_SGE);
	attr->max_recv_sge = attr->max_send_sge;
	attr->max_srq_sge = attr->max_send_sge;
	attr->max_sge_rd = attr->max_send_sge;
	attr->max_qp_rd_atom = vhca_limit(dev, VHCA_LIMIT_RD_ATOM);
	attr->max_qp_init_rd_atom = attr->max_qp_rd_atom;
	attr->max_res_rd_atom = attr->max_qp_rd_atom * attr->max_qp;
}

int vhca_limit_set(struct vhca_dev *dev, enum vhca_limit limit, u32 value)
{
	const struct vhca_limit_range *range = &dev->limits.range[limit];

	if (value < range->least || value > range->greatest)
		return -EINVAL;

	mutex_lock(&dev->limits.mutex);
	WRITE_ONCE(dev->limits.value[limit], value);
	WRITE_ONCE(dev->quotas[VHCA_QUOTA_QP].limit, vhca_limit(dev, VHCA_LIMIT_QP));
	/* Kernel consumers and ibv_query_device() read this copy. */
	vhca_limits_advertise(dev, &dev->ibdev.attrs);
	mutex_unlock(&dev->limits.mutex);
	return 0;
}
EXPORT_SYMBOL_IF_KUNIT(vhca_limit_set);

void vhca_limits_reset(struct vhca_dev *dev)
{
	for (int i = 0; i < VHCA_LIMITS; i++)
		if (i != VHCA_LIMIT_MTU || !vhca_limit(dev, i))
			vhca_limit_set(dev, i, dev->limits.range[i].greatest);
}
