// SPDX-License-Identifier: GPL-2.0

#include "pd.h"

static int vhca_alloc_pd(struct ib_pd *ibpd, struct ib_udata *udata)
{
	struct vhca_dev *dev = to_vhca(ibpd->device);
	struct vhca_pd *pd = to_vhca_pd(ibpd);

	pd->is_user = udata;
	if (!vhca_pd_take(ibpd, VHCA_QUOTA_PD))
		return -ENOMEM;
	/* Numbers go round, so that no process inherits a region that the kernel has leaked. */
	if (xa_alloc_cyclic(&dev->pds, &pd->pdn, NULL, xa_limit_31b, &dev->next_pdn,
			    GFP_KERNEL) < 0) {
		vhca_pd_return(ibpd, VHCA_QUOTA_PD);
		return -ENOMEM;
	}
	return 0;
}

static int vhca_dealloc_pd(struct ib_pd *ibpd, struct ib_udata *udata)
{
	xa_erase(&to_vhca(ibpd->device)->pds, vhca_pdn(ibpd));
	vhca_pd_return(ibpd, VHCA_QUOTA_PD);
	return 0;
}

const struct ib_device_ops vhca_pd_ops = {
	.alloc_pd = vhca_alloc_pd,
	.dealloc_pd = vhca_dealloc_pd,
	INIT_RDMA_OBJ_SIZE(ib_pd, vhca_pd, ibpd),
};
