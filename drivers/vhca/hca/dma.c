// SPDX-License-Identifier: GPL-2.0
/* Memory that the driver shares with the device, and the page lists that describe it. */

#include <linux/vmalloc.h>

#include "objects.h"

struct vhca_dma_block {
	struct vhca_page_block block;
	struct vhca_dma_block *next;
	u64 dma;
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

int vhca_dma_alloc(struct vhca_dev *dev, struct vhca_dma_buffer *buffer, size_t size)
{
	/* The cgroup's charge stays with the pages, for as long as a process maps them. */
	gfp_t flags = GFP_KERNEL_ACCOUNT | __GFP_NOWARN;
	u32 count = DIV_ROUND_UP(size, PAGE_SIZE);
	int err = -ENOMEM;

	buffer->count = 0;
	/* Most rings fit in a page, and vmalloc() would be a tenth of the time to make a QP. */
	buffer->cpu = count == 1 ? (void *)get_zeroed_page(flags) :
				   __vmalloc(PAGE_ALIGN(size), flags | __GFP_ZERO);
	buffer->pages = kvmalloc_array(count, sizeof(*buffer->pages), flags);
	if (!buffer->cpu || !buffer->pages)
		goto fail;

	while (buffer->count < count) {
		struct page *page = vhca_dma_page(buffer, buffer->count);
		u64 dma = ib_dma_map_page(&dev->ibdev, page, 0, PAGE_SIZE, DMA_BIDIRECTIONAL);

		if (ib_dma_mapping_error(&dev->ibdev, dma))
			goto fail;
		buffer->pages[buffer->count++] = dma;
		if (!vhca_dma_is_coherent(dev, dma)) {
			err = -EIO;
			goto fail;
		}
	}
	return 0;

fail:
	vhca_dma_free(dev, buffer);
	return err;
}

/* Takes the buffer from the device. The CPU keeps it until vhca_dma_free_pages(). */
void vhca_dma_unmap(struct vhca_dev *dev, struct vhca_dma_buffer *buffer)
{
	for (u32 i = 0; i < buffer->count; i++)
		ib_dma_unmap_page(&dev->ibdev, buffer->pages[i], PAGE_SIZE, DMA_BIDIRECTIONAL);
	kvfree(buffer->pages);
}

void vhca_dma_free_pages(struct vhca_dma_buffer *buffer)
{
	if (is_vmalloc_addr(buffer->cpu))
		vfree(buffer->cpu);
	else
		free_page((unsigned long)buffer->cpu);
}

void vhca_dma_free(struct vhca_dev *dev, struct vhca_dma_buffer *buffer)
{
	vhca_dma_unmap(dev, buffer);
	vhca_dma_free_pages(buffer);
}

struct page *vhca_dma_page(const struct vhca_dma_buffer *buffer, u32 index)
{
	void *cpu = buffer->cpu + index * PAGE_SIZE;

	return is_vmalloc_addr(cpu) ? vmalloc_to_page(cpu) : virt_to_page(cpu);
}

static int vhca_dma_prepend_block(struct vhca_dev *dev, struct vhca_dma_list *list,
				  const u64 *pages, u32 count)
{
	struct vhca_dma_block *link = kzalloc(sizeof(*link), GFP_KERNEL_ACCOUNT);

	if (!link)
		return -ENOMEM;

	memcpy(link->block.pages, pages, count * sizeof(*pages));
	link->block.next = list->first ? list->first->dma : 0;
	link->dma = ib_dma_map_single(&dev->ibdev, &link->block, sizeof(link->block),
				      DMA_TO_DEVICE);
	if (ib_dma_mapping_error(&dev->ibdev, link->dma)) {
		kfree(link);
		return -ENOMEM;
	}
	link->next = list->first;
	list->first = link;
	return 0;
}

/* Fills in @desc for a command. The caller frees @list even if this fails. */
int vhca_dma_build_list(struct vhca_dev *dev, struct vhca_dma_list *list,
			struct vhca_page_list *desc, const u64 *pages, u32 count)
{
	list->first = NULL;
	*desc = (struct vhca_page_list) { .count = count, .page_shift = PAGE_SHIFT };

	/* Last block first, since a block must be complete, link included, when it is mapped. */
	while (count) {
		u32 start = rounddown(count - 1, VHCA_PAGES_PER_BLOCK);
		int err = vhca_dma_prepend_block(dev, list, pages + start, count - start);

		if (err)
			return err;
		desc->first_block = list->first->dma;
		count = start;
	}
	return 0;
}

void vhca_dma_free_list(struct vhca_dev *dev, struct vhca_dma_list *list)
{
	while (list->first) {
		struct vhca_dma_block *link = list->first;

		list->first = link->next;
		ib_dma_unmap_single(&dev->ibdev, link->dma, sizeof(link->block), DMA_TO_DEVICE);
		kfree(link);
	}
}
