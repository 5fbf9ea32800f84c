// SPDX-License-Identifier: GPL-2.0

#include "pd.h"

static int vhca_alloc_pd(struct ib_pd *ibpd, struct ib_udata *udata)
{
	int pdn = ida_alloc_max(&to_vhca(ibpd->device)->pdns, VHCA_MAX_PD - 1, GFP_KERNEL);

	if (pdn < 0)
		return -ENOMEM;
	container_of(ibpd, struct vhca_pd, ibpd)->pdn = pdn;
	return 0;
}

static int vhca_dealloc_pd(struct ib_pd *ibpd, struct ib_udata *udata)
{
	ida_free(&to_vhca(ibpd->device)->pdns, vhca_pdn(ibpd));
	return 0;
}

const struct ib_device_ops vhca_pd_ops = {
	.alloc_pd = vhca_alloc_pd,
	.dealloc_pd = vhca_dealloc_pd,
	INIT_RDMA_OBJ_SIZE(ib_pd, vhca_pd, ibpd),
};
