/* SPDX-License-Identifier: GPL-2.0 */
/* On-demand paging: see paging.c. */

#ifndef _VHCA_HCA_PAGING_H
#define _VHCA_HCA_PAGING_H

#include "objects.h"

#define VHCA_HAS_PAGING IS_ENABLED(CONFIG_INFINIBAND_ON_DEMAND_PAGING)

/* Without VHCA_HAS_PAGING, none of these exists. */

int vhca_paging_init(void);
void vhca_paging_exit(void);

/* Follows the calling process's memory from @start on, and completes @desc. */
struct vhca_paging *vhca_paging_create(struct ib_pd *ibpd, struct vhca_mr *mr, u64 start,
				       struct vhca_create_mr *desc);
/* Faults and prefetches find the MR by its first key from now on. */
void vhca_paging_publish(struct vhca_paging *paging, u32 key);
/* The device must have destroyed the key, if there was one, and its index must be erased. */
void vhca_paging_destroy(struct vhca_paging *paging);
/* At removal. The notifier of a leaked MR would call the driver until its process ends. */
void vhca_paging_stop_leaked(struct vhca_dev *dev);
int vhca_paging_advise(struct ib_pd *ibpd, enum ib_uverbs_advise_mr_advice advice, u32 flags,
		       struct ib_sge *sges, u32 count, struct uverbs_attr_bundle *attrs);

void vhca_paging_init_qp(struct vhca_qp *qp);
/* For a page fault event, in hard IRQ context. */
void vhca_paging_queue_fault(struct vhca_qp *qp, enum vhca_side side);
/* Once no more events can come. */
void vhca_paging_stop_qp(struct vhca_qp *qp);

#endif
