/* SPDX-License-Identifier: GPL-2.0 */
/* Protection domains and memory regions. */

#ifndef _VHCA_HCA_MR_H
#define _VHCA_HCA_MR_H

#include "hca.h"

struct vhca_pd {
	struct ib_pd ibpd;
	u32 pdn;
};

static inline struct vhca_pd *to_vhca_pd(struct ib_pd *ibpd)
{
	return container_of(ibpd, struct vhca_pd, ibpd);
}

extern const struct ib_device_ops vhca_mr_ops;

#endif
