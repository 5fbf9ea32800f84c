/* SPDX-License-Identifier: GPL-2.0 */
/* The rings of work queues and CQs, and letting a process map them. */

#ifndef _VHCA_HCA_RING_H
#define _VHCA_HCA_RING_H

#include <rdma/rdma_user_rxe.h>
#include <vhca/queue.h>
#include <vhca/user.h>

#include "memory.h"

/* Refuses a @depth over @limit, and may round it up as far as that. Rounds @entry_size up. */
int vhca_ring_create(struct vhca_dev *dev, struct vhca_ring *ring, u32 depth,
		     enum vhca_limit limit, u32 entry_size, struct ib_udata *udata);
void vhca_ring_destroy(struct vhca_dev *dev, struct vhca_ring *ring);

/* The caller frees @chain even if this fails. */
int vhca_ring_describe(struct vhca_dev *dev, const struct vhca_ring *ring,
		       struct vhca_ring_desc *desc, struct vhca_chain *chain);
/* Runs @cmd, with @desc in it describing the ring. */
int vhca_ring_cmd(struct vhca_dev *dev, const struct vhca_ring *ring, struct vhca_command *cmd,
		  struct vhca_ring_desc *desc);
struct mminfo vhca_ring_mminfo(const struct vhca_ring *ring);
/* The same for libvhca, once the ring is mapped. */
struct vhca_user_ring vhca_ring_for_library(const struct vhca_ring *ring);

int vhca_mmap(struct ib_ucontext *context, struct vm_area_struct *vma);
void vhca_mmap_free(struct rdma_user_mmap_entry *entry);

#endif
