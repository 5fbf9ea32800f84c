// SPDX-License-Identifier: GPL-2.0

#include <linux/vmalloc.h>

#include "memory.h"

struct vhca_chain_link {
	struct vhca_page_block block;
	struct vhca_chain_link *next;
	u64 dma;
};

/*
 * A ring cannot be synced: both sides use it at once, and a process does so without a system
 * call. Nor can dma_alloc_coherent() give pages that stay with a process after the device has
 * gone. So the pages are ordinary ones, and the DMA API has to confirm that their mapping is
 * coherent. Where it is not, a process's MRs would not work either.
 */
static bool vhca_memory_is_coherent(struct vhca_dev *dev, u64 dma)
{
	struct device *device = dev->ibdev.dma_device;

	if (!device || !dma_need_sync(device, dma))
		return true;
	dev_err_ratelimited(device, "DMA is not coherent: vhca cannot use bounce buffers\n");
	return false;
}

int vhca_memory_alloc(struct vhca_dev *dev, struct vhca_memory *memory, size_t size)
{
	/* The cgroup's charge stays with the pages, for as long as a process maps them. */
	gfp_t flags = GFP_KERNEL_ACCOUNT | __GFP_NOWARN;
	u32 count = DIV_ROUND_UP(size, PAGE_SIZE);
	int err = -ENOMEM;

	memory->count = 0;
	/* Most rings fit in a page, and vmalloc() would be a tenth of the time to make a QP. */
	memory->cpu = count == 1 ? (void *)get_zeroed_page(flags) :
				   __vmalloc(PAGE_ALIGN(size), flags | __GFP_ZERO);
	memory->pages = kvmalloc_array(count, sizeof(*memory->pages), flags);
	if (!memory->cpu || !memory->pages)
		goto fail;

	while (memory->count < count) {
		struct page *page = vhca_memory_page(memory, memory->count);
		u64 dma = ib_dma_map_page(&dev->ibdev, page, 0, PAGE_SIZE, DMA_BIDIRECTIONAL);

		if (ib_dma_mapping_error(&dev->ibdev, dma))
			goto fail;
		memory->pages[memory->count++] = dma;
		if (!vhca_memory_is_coherent(dev, dma)) {
			err = -EIO;
			goto fail;
		}
	}
	return 0;

fail:
	vhca_memory_destroy(dev, memory);
	return err;
}

void vhca_memory_unmap(struct vhca_dev *dev, struct vhca_memory *memory)
{
	for (u32 i = 0; i < memory->count; i++)
		ib_dma_unmap_page(&dev->ibdev, memory->pages[i], PAGE_SIZE, DMA_BIDIRECTIONAL);
	kvfree(memory->pages);
}

void vhca_memory_free(struct vhca_memory *memory)
{
	if (is_vmalloc_addr(memory->cpu))
		vfree(memory->cpu);
	else
		free_page((unsigned long)memory->cpu);
}

void vhca_memory_destroy(struct vhca_dev *dev, struct vhca_memory *memory)
{
	vhca_memory_unmap(dev, memory);
	vhca_memory_free(memory);
}

struct page *vhca_memory_page(const struct vhca_memory *memory, u32 index)
{
	void *cpu = memory->cpu + index * PAGE_SIZE;

	return is_vmalloc_addr(cpu) ? vmalloc_to_page(cpu) : virt_to_page(cpu);
}

static int chain_prepend(struct vhca_dev *dev, struct vhca_chain *chain, const u64 *pages,
			 u32 count)
{
	struct vhca_chain_link *link = kzalloc(sizeof(*link), GFP_KERNEL_ACCOUNT);

	if (!link)
		return -ENOMEM;

	memcpy(link->block.pages, pages, count * sizeof(*pages));
	link->block.next = chain->first ? chain->first->dma : 0;
	link->dma = ib_dma_map_single(&dev->ibdev, &link->block, sizeof(link->block),
				      DMA_TO_DEVICE);
	if (ib_dma_mapping_error(&dev->ibdev, link->dma)) {
		kfree(link);
		return -ENOMEM;
	}
	link->next = chain->first;
	chain->first = link;
	return 0;
}

int vhca_chain_build(struct vhca_dev *dev, struct vhca_chain *chain, struct vhca_page_list *list,
		     const u64 *pages, u32 count)
{
	chain->first = NULL;
	*list = (struct vhca_page_list) { .count = count, .page_shift = PAGE_SHIFT };

	/* From the end, since a block must be complete when it is mapped. */
	while (count) {
		u32 start = rounddown(count - 1, VHCA_PAGES_PER_BLOCK);
		int err = chain_prepend(dev, chain, pages + start, count - start);

		if (err)
			return err;
		list->first_block = chain->first->dma;
		count = start;
	}
	return 0;
}

void vhca_chain_free(struct vhca_dev *dev, struct vhca_chain *chain)
{
	while (chain->first) {
		struct vhca_chain_link *link = chain->first;

		chain->first = link->next;
		ib_dma_unmap_single(&dev->ibdev, link->dma, sizeof(link->block), DMA_TO_DEVICE);
		kfree(link);
	}
}
