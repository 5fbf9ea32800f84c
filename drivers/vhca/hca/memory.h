/* SPDX-License-Identifier: GPL-2.0 */
/* DMA memory, and describing it to the device. */

#ifndef _VHCA_HCA_MEMORY_H
#define _VHCA_HCA_MEMORY_H

#include "hca.h"

/* Zeroed, coherent, contiguous to the CPU, and fit to be mapped by a process. */
struct vhca_memory {
	void *cpu;
	u64 *pages;
	u32 count;
};

int vhca_memory_alloc(struct vhca_dev *dev, struct vhca_memory *memory, size_t size);
struct page *vhca_memory_page(const struct vhca_memory *memory, u32 index);
/* Takes it from the device, and then from the CPU; or both at once. */
void vhca_memory_unmap(struct vhca_dev *dev, struct vhca_memory *memory);
void vhca_memory_free(struct vhca_memory *memory);
void vhca_memory_destroy(struct vhca_dev *dev, struct vhca_memory *memory);

/* A page list, which lives as long as the command that it is made for. */
struct vhca_chain {
	struct vhca_chain_link *first;
};

/* The caller frees @chain even if this fails. */
int vhca_chain_build(struct vhca_dev *dev, struct vhca_chain *chain, struct vhca_page_list *list,
		     const u64 *pages, u32 count);
void vhca_chain_free(struct vhca_dev *dev, struct vhca_chain *chain);

#endif
