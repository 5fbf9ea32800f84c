// SPDX-License-Identifier: GPL-2.0
/* Protection domains, which to the device are only numbers. */

#include "verbs.h"

/* For an object in @ibpd, or the PD itself. */
bool vhca_pd_charge(struct ib_pd *ibpd, enum vhca_quota_kind kind)
{
	return vhca_limit_charge(vhca_to_dev(ibpd->device), kind, vhca_to_pd(ibpd)->is_user);
}

void vhca_pd_uncharge(struct ib_pd *ibpd, enum vhca_quota_kind kind)
{
	vhca_limit_uncharge(vhca_to_dev(ibpd->device), kind, vhca_to_pd(ibpd)->is_user);
}

static int vhca_pd_alloc(struct ib_pd *ibpd, struct ib_udata *udata)
{
	struct vhca_dev *dev = vhca_to_dev(ibpd->device);
	struct vhca_pd *pd = vhca_to_pd(ibpd);

	pd->is_user = udata;
	if (!vhca_pd_charge(ibpd, VHCA_QUOTA_PD))
		return -ENOMEM;
	/* Numbers are cyclic, so that no process inherits an MR that the kernel has leaked. */
	if (xa_alloc_cyclic(&dev->pds, &pd->pdn, NULL, xa_limit_31b, &dev->next_pdn,
			    GFP_KERNEL) < 0) {
		vhca_pd_uncharge(ibpd, VHCA_QUOTA_PD);
		return -ENOMEM;
	}
	return 0;
}

static int vhca_pd_dealloc(struct ib_pd *ibpd, struct ib_udata *udata)
{
	xa_erase(&vhca_to_dev(ibpd->device)->pds, vhca_to_pd(ibpd)->pdn);
	vhca_pd_uncharge(ibpd, VHCA_QUOTA_PD);
	return 0;
}

const struct ib_device_ops vhca_pd_ops = {
	.alloc_pd = vhca_pd_alloc,
	.dealloc_pd = vhca_pd_dealloc,
	INIT_RDMA_OBJ_SIZE(ib_pd, vhca_pd, ibpd),
};
