// SPDX-License-Identifier: GPL-2.0
/* Memory that the driver shares with the device, and the page lists that describe it. */

#include <linux/pagemap.h>
#include <linux/vmalloc.h>

#include "objects.h"

struct vhca_dma_block {
	struct vhca_dma_block *previous;
	u64 dma;
	u32 size;	/* of @block, which has room only for the pages that it is to have */
	bool is_mapped;
	u64 block[];	/* a struct vhca_page_block */
};

/*
 * A ring cannot be synced: both sides use it at once, and a process does so without a system call.
 * Nor can dma_alloc_coherent() give pages that stay with a process after the device has gone. So
 * the pages are ordinary ones, and the DMA API has to confirm that their mapping is coherent. On a
 * system where it is not, a process's MRs would not work either.
 */
static bool vhca_dma_is_coherent(struct vhca_dev *dev, u64 dma)
{
	struct device *device = dev->ibdev.dma_device;

	if (!device || !dma_need_sync(device, dma))
		return true;
	dev_err_ratelimited(device, "DMA is not coherent: vhca cannot use bounce buffers\n");
	return false;
}

static void vhca_dma_unmap_first(struct vhca_dev *dev, struct vhca_dma_buffer *buffer, u32 count)
{
	for (u32 i = 0; i < count; i++)
		ib_dma_unmap_page(&dev->ibdev, buffer->dma[i], PAGE_SIZE, DMA_BIDIRECTIONAL);
}

static int vhca_dma_map(struct vhca_dev *dev, struct vhca_dma_buffer *buffer)
{
	for (u32 i = 0; i < buffer->count; i++) {
		buffer->dma[i] = ib_dma_map_page(&dev->ibdev, buffer->pages[i], 0, PAGE_SIZE,
						 DMA_BIDIRECTIONAL);
		if (ib_dma_mapping_error(&dev->ibdev, buffer->dma[i])) {
			vhca_dma_unmap_first(dev, buffer, i);
			return -ENOMEM;
		}
		if (!vhca_dma_is_coherent(dev, buffer->dma[i])) {
			vhca_dma_unmap_first(dev, buffer, i + 1);
			return -EIO;
		}
	}
	return 0;
}

/* A buffer of several pages needs a vmap() only if @is_contiguous. */
int vhca_dma_alloc(struct vhca_dev *dev, struct vhca_dma_buffer *buffer, size_t size,
		   bool is_contiguous)
{
	/* The cgroup's charge stays with the pages, for as long as a process maps them. */
	gfp_t flags = GFP_KERNEL_ACCOUNT | __GFP_NOWARN;
	u32 count = DIV_ROUND_UP(size, PAGE_SIZE);
	int err = -ENOMEM;

	*buffer = (struct vhca_dma_buffer) {
		.dma = kvmalloc_array(count, sizeof(*buffer->dma) + sizeof(*buffer->pages), flags),
	};
	if (!buffer->dma)
		return err;

	buffer->pages = (struct page **)(buffer->dma + count);
	for (; buffer->count < count; buffer->count++) {
		buffer->pages[buffer->count] = alloc_page(flags | __GFP_ZERO);
		if (!buffer->pages[buffer->count])
			goto fail;
		cond_resched();
	}
	buffer->cpu = is_contiguous && count > 1 ? vmap(buffer->pages, count, VM_MAP, PAGE_KERNEL) :
						   page_address(buffer->pages[0]);
	if (buffer->cpu)
		err = vhca_dma_map(dev, buffer);
	if (!err)
		return 0;
fail:
	vhca_dma_free_pages(buffer);
	return err;
}

/* Takes the buffer from the device. The CPU keeps it until vhca_dma_free_pages(). */
void vhca_dma_unmap(struct vhca_dev *dev, struct vhca_dma_buffer *buffer)
{
	vhca_dma_unmap_first(dev, buffer, buffer->count);
}

void vhca_dma_free_pages(struct vhca_dma_buffer *buffer)
{
	if (is_vmalloc_addr(buffer->cpu))
		vunmap(buffer->cpu);
	release_pages(buffer->pages, buffer->count);
	kvfree(buffer->dma);
}

void vhca_dma_free(struct vhca_dev *dev, struct vhca_dma_buffer *buffer)
{
	vhca_dma_unmap(dev, buffer);
	vhca_dma_free_pages(buffer);
}

bool vhca_dma_add_block(struct vhca_dma_list *list)
{
	u32 size = (1 + min_t(u32, list->count - list->added, VHCA_PAGES_PER_BLOCK)) * sizeof(u64);
	struct vhca_dma_block *link = kmalloc(sizeof(*link) + size, GFP_KERNEL_ACCOUNT);

	if (!link)
		return false;
	*link = (struct vhca_dma_block) { .previous = list->last, .size = size };
	list->last = link;
	list->next = &link->block[1];
	return true;
}

/* Fills in @desc for a command, once @list has all its pages. */
int vhca_dma_map_list(struct vhca_dev *dev, struct vhca_dma_list *list, struct vhca_page_list *desc,
		      u32 page_shift)
{
	*desc = (struct vhca_page_list) { .count = list->count, .page_shift = page_shift };
	if (WARN_ON_ONCE(list->added != list->count))
		return -EINVAL;

	/* Last block first, since a block must be complete, link included, when it is mapped. */
	for (struct vhca_dma_block *link = list->last; link; link = link->previous) {
		link->block[0] = desc->first_block;
		link->dma = ib_dma_map_single(&dev->ibdev, link->block, link->size, DMA_TO_DEVICE);
		link->is_mapped = !ib_dma_mapping_error(&dev->ibdev, link->dma);
		if (!link->is_mapped)
			return -ENOMEM;
		desc->first_block = link->dma;
	}
	return 0;
}

/* Fills in @desc for a command. The caller frees @list even if this fails. */
int vhca_dma_build_list(struct vhca_dev *dev, struct vhca_dma_list *list,
			struct vhca_page_list *desc, const struct vhca_dma_buffer *buffer)
{
	*list = (struct vhca_dma_list) { .count = buffer->count };
	for (u32 i = 0; i < buffer->count; i++)
		if (!vhca_dma_add_page(list, buffer->dma[i]))
			return -ENOMEM;
	return vhca_dma_map_list(dev, list, desc, PAGE_SHIFT);
}

void vhca_dma_free_list(struct vhca_dev *dev, struct vhca_dma_list *list)
{
	while (list->last) {
		struct vhca_dma_block *link = list->last;

		list->last = link->previous;
		if (link->is_mapped)
			ib_dma_unmap_single(&dev->ibdev, link->dma, link->size, DMA_TO_DEVICE);
		kfree(link);
	}
}
