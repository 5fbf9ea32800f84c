/* SPDX-License-Identifier: GPL-2.0 */
/* The rings of work queues and CQs, and letting a process map them. */

#ifndef _VHCA_HCA_RING_H
#define _VHCA_HCA_RING_H

#include <rdma/rdma_user_rxe.h>
#include <vhca/ring.h>

#include "memory.h"

struct vhca_ring {
	struct vhca_ring_header *header;
	u32 mask;
	u32 entry_shift;
	u32 depth;
	struct vhca_memory memory;

	/* For a process's ring. */
	struct rdma_user_mmap_entry *mapping;
	struct mm_struct *charged;
};

/* Refuses a @depth over @limit, and rounds it up as far as that. Rounds @entry_size up too. */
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

int vhca_mmap(struct ib_ucontext *context, struct vm_area_struct *vma);
void vhca_mmap_free(struct rdma_user_mmap_entry *entry);

static inline void *vhca_ring_entry(const struct vhca_ring *ring, u32 index)
{
	return (void *)(ring->header + 1) + ((size_t)(index & ring->mask) << ring->entry_shift);
}

static inline u32 vhca_ring_producer(const struct vhca_ring *ring)
{
	/* Pairs with the producer's release, which follows its entries. */
	return smp_load_acquire(&ring->header->producer);
}

#endif
