/* SPDX-License-Identifier: GPL-2.0 */
/* Protection domains, which are only numbers. */

#ifndef _VHCA_HCA_PD_H
#define _VHCA_HCA_PD_H

#include "hca.h"

struct vhca_pd {
	struct ib_pd ibpd;
	u32 pdn;
	bool is_user;	/* and so is all that is in it */
};

static inline struct vhca_pd *to_vhca_pd(struct ib_pd *ibpd)
{
	return container_of(ibpd, struct vhca_pd, ibpd);
}

static inline u32 vhca_pdn(struct ib_pd *ibpd)
{
	return to_vhca_pd(ibpd)->pdn;
}

/* For an object in @ibpd, or the PD itself. */
static inline bool vhca_pd_take(struct ib_pd *ibpd, enum vhca_quota_kind kind)
{
	return vhca_may_create(to_vhca(ibpd->device), kind, to_vhca_pd(ibpd)->is_user);
}

static inline void vhca_pd_return(struct ib_pd *ibpd, enum vhca_quota_kind kind)
{
	vhca_quota_return(&to_vhca(ibpd->device)->quotas[kind], to_vhca_pd(ibpd)->is_user);
}

extern const struct ib_device_ops vhca_pd_ops;

#endif
