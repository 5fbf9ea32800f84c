/* SPDX-License-Identifier: GPL-2.0 */
/* Protection domains, which are only numbers. */

#ifndef _VHCA_HCA_PD_H
#define _VHCA_HCA_PD_H

#include "hca.h"

struct vhca_pd {
	struct ib_pd ibpd;
	u32 pdn;
};

static inline u32 vhca_pdn(struct ib_pd *ibpd)
{
	return container_of(ibpd, struct vhca_pd, ibpd)->pdn;
}

extern const struct ib_device_ops vhca_pd_ops;

#endif
