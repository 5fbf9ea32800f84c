// SPDX-License-Identifier: GPL-2.0

#include "pages.h"

#define MIN_PAGE_SHIFT 12
#define MAX_PAGE_SHIFT 30

static bool map_pages(struct vdev_pages *pages, struct vdev_host *host, u64 next, u32 count)
{
	const struct vhca_page_block *block = NULL;

	for (u32 i = 0; i < count; i++) {
		u32 slot = i % VHCA_PAGES_PER_BLOCK;
		u64 dma;

		if (!slot) {
			block = vdev_host_map(host, next, sizeof(*block));
			if (!block || next % sizeof(u64))
				return false;
			next = READ_ONCE(block->next);
			cond_resched();
		}
		dma = READ_ONCE(block->pages[slot]);
		pages->page[i] = vdev_host_map(host, dma, BIT(pages->shift));
		if (!pages->page[i] || vdev_pages_offset(pages, dma))
			return false;
	}
	return true;
}

enum vhca_status vdev_pages_import(struct vdev_pages *pages, struct vdev_host *host,
				   const struct vhca_page_list *list, u64 size)
{
	if (list->page_shift < MIN_PAGE_SHIFT || list->page_shift > MAX_PAGE_SHIFT ||
	    (u64)list->count << list->page_shift < size)
		return VHCA_BAD_PARAMETER;

	pages->shift = list->page_shift;
	pages->page = kvmalloc_array(list->count, sizeof(*pages->page),
				     GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!pages->page)
		return VHCA_NO_RESOURCES;

	if (!map_pages(pages, host, list->first_block, list->count)) {
		vdev_pages_free(pages);
		return VHCA_BAD_PARAMETER;
	}
	return VHCA_OK;
}

void vdev_pages_free(struct vdev_pages *pages)
{
	kvfree(pages->page);
	pages->page = NULL;
}

/* Returns the byte at @offset, and cuts *@length to what follows it without a gap. */
void *vdev_pages_span(const struct vdev_pages *pages, u64 offset, u32 *length)
{
	u8 *const *page = &pages->page[offset >> pages->shift];
	u8 *start = vdev_pages_at(pages, offset);
	u64 size = BIT_ULL(pages->shift);
	u64 span = size - vdev_pages_offset(pages, offset);

	for (; span < *length && page[1] == page[0] + size; page++)
		span += size;
	*length = min_t(u64, *length, span);
	return start;
}

void vdev_pages_read(const struct vdev_pages *pages, u64 offset, void *to, u32 length)
{
	while (length) {
		u32 span = length;
		const void *from = vdev_pages_span(pages, offset, &span);

		memcpy(to, from, span);
		to += span;
		offset += span;
		length -= span;
	}
}
