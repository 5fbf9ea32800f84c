// SPDX-License-Identifier: GPL-2.0

#include "pages.h"

/* The pages that @end bytes take, or 0 if that is over @limit or @shift is not valid. */
static u32 vdev_pages_needed(u32 shift, u64 end, u32 limit)
{
	if (shift < VHCA_MIN_PAGE_SHIFT || shift > VHCA_MAX_PAGE_SHIFT || !end ||
	    end > (u64)limit << shift)
		return 0;
	return ((end - 1) >> shift) + 1;
}

/* A huge page need only be memory where it is used: from @from on, for this many bytes. */
static u32 vdev_pages_used(u32 shift, u32 index, u32 from, u64 end)
{
	return min(end - ((u64)index << shift), BIT_ULL(shift)) - from;
}

/* @is_own is for vdev_host_map_own(). */
static __always_inline bool vdev_pages_map_one(struct vdev_pages *pages, struct vdev_host *host,
					       u32 index, u64 dma, u64 first, u64 end, bool is_own)
{
	u32 from = index ? 0 : first, length = vdev_pages_used(pages->shift, index, from, end);
	u8 *used = is_own ? vdev_host_map_own(host, dma + from, length) :
			    vdev_host_map(host, dma + from, length);

	if (!used || vdev_pages_offset(pages, dma))
		return false;
	pages->page[index] = used - from;
	return true;
}

static const void *vdev_pages_map_array(struct vdev_host *host, u64 dma, u32 size)
{
	return dma % sizeof(u64) ? NULL : vdev_host_map(host, dma, size);
}

static bool vdev_pages_map_list(struct vdev_pages *pages, struct vdev_host *host, u64 next,
				u32 count, u64 first, u64 end)
{
	for (u32 done = 0, part; done < count; done += part) {
		const struct vhca_page_block *block;

		part = min_t(u32, count - done, VHCA_PAGES_PER_BLOCK);
		block = vdev_pages_map_array(host, next, (1 + part) * sizeof(u64));
		if (!block)
			return false;
		next = READ_ONCE(block->next);
		for (u32 i = 0; i < part; i++)
			if (!vdev_pages_map_one(pages, host, done + i, READ_ONCE(block->pages[i]),
						first, end, true))
				return false;
		cond_resched();
	}
	return true;
}

enum vhca_status vdev_pages_import(struct vdev_pages *pages, struct vdev_host *host,
				   const struct vhca_page_list *list, u64 first, u64 end)
{
	u32 count = vdev_pages_needed(list->page_shift, end, list->count);

	if (!count)
		return VHCA_BAD_PARAMETER;
	if (!vdev_pages_alloc(pages, count))
		return VHCA_NO_RESOURCES;

	pages->shift = list->page_shift;
	if (!vdev_pages_map_list(pages, host, list->first_block, count, first, end)) {
		vdev_pages_free(pages);
		return VHCA_BAD_PARAMETER;
	}
	return VHCA_OK;
}

bool vdev_pages_load(struct vdev_pages *pages, u32 max_pages, struct vdev_host *host, u64 array,
		     u32 shift, u64 first, u64 end)
{
	u32 count = vdev_pages_needed(shift, end, max_pages);
	const u64 *dma = count ? vdev_pages_map_array(host, array, count * sizeof(*dma)) : NULL;

	if (!dma)
		return false;

	pages->shift = shift;
	for (u32 i = 0; i < count; i++)
		if (!vdev_pages_map_one(pages, host, i, READ_ONCE(dma[i]), first, end, false))
			return false;
	return true;
}

bool vdev_pages_find_hole(u32 max_pages, struct vdev_host *host, u64 array, u32 shift, u64 first,
			  u64 end, u64 *hole)
{
	u32 count = end > first ? vdev_pages_needed(shift, end, max_pages) : 0;
	const u64 *dma = count ? vdev_pages_map_array(host, array, count * sizeof(*dma)) : NULL;

	for (u32 i = 0; dma && i < count; i++) {
		u32 from = i ? 0 : first;

		*hole = READ_ONCE(dma[i]);
		if (!vdev_host_map(host, *hole + from, vdev_pages_used(shift, i, from, end)))
			return true;
	}
	return false;
}

bool vdev_pages_alloc(struct vdev_pages *pages, u32 max_pages)
{
	pages->page = kvmalloc_array(max_pages, sizeof(*pages->page), GFP_KERNEL | __GFP_NOWARN);
	return pages->page;
}

void vdev_pages_free(struct vdev_pages *pages)
{
	kvfree(pages->page);
	pages->page = NULL;
}

void vdev_pages_gather(const struct vdev_pages *pages, u64 offset, void *to, u32 length)
{
	for (u32 done = 0, span; done < length; done += span) {
		struct vdev_walk walk = vdev_pages_walk(pages, offset + done, length - done);

		span = min(walk.span, length - done);
		memcpy(to + done, walk.bytes, span);
	}
}
