/* SPDX-License-Identifier: GPL-2.0 */
/* Memory regions and windows. */

#ifndef _VHCA_HCA_MR_H
#define _VHCA_HCA_MR_H

#include "hca.h"

#define VHCA_PAGE_SIZES GENMASK(VHCA_MAX_PAGE_SHIFT, VHCA_MIN_PAGE_SHIFT)

struct vhca_mr {
	struct ib_mr ibmr;
	u32 name;		/* the first key, by which commands know it */
	enum vhca_mr_kind kind;
	struct ib_umem *umem;

	/* A fast region's page list, which the device reads when it registers it. */
	u64 *pages;
	u64 pages_dma;
	u32 capacity;
	u32 count;
};

static inline struct vhca_mr *to_vhca_mr(struct ib_mr *ibmr)
{
	return container_of(ibmr, struct vhca_mr, ibmr);
}

/* The device's flags for the access flags of verbs. */
static inline u32 vhca_mr_flags(int access)
{
	return (access & (VHCA_ACCESS_ALL | VHCA_ZERO_BASED)) |
	       (access & IB_ACCESS_RELAXED_ORDERING ? VHCA_ACCESS_RELAXED : 0);
}

extern const struct ib_device_ops vhca_mr_ops;

#endif
