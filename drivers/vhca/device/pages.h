/* SPDX-License-Identifier: GPL-2.0 */
/* Memory that the driver handed over as a page list, seen as one run of bytes. */

#ifndef _VDEV_PAGES_H
#define _VDEV_PAGES_H

#include <vhca/command.h>

#include "host.h"

struct vdev_pages {
	u8 **page;
	u32 shift;
};

/*
 * These fail unless there is memory for the offsets from @first up to @end,
 * which are then safe. @first lies in the first page.
 */
enum vhca_status vdev_pages_import(struct vdev_pages *pages, struct vdev_host *host,
				   const struct vhca_page_list *list, u64 first, u64 end);
/* From an array of DMA addresses, into pages that have room for @capacity. Does not sleep. */
bool vdev_pages_load(struct vdev_pages *pages, u32 capacity, struct vdev_host *host, u64 array,
		     u32 shift, u64 first, u64 end);

bool vdev_pages_alloc(struct vdev_pages *pages, u32 capacity);
void vdev_pages_free(struct vdev_pages *pages);

static inline u64 vdev_pages_offset(const struct vdev_pages *pages, u64 offset)
{
	return offset & (BIT_ULL(pages->shift) - 1);
}

/* For something that cannot straddle pages. */
static inline void *vdev_pages_at(const struct vdev_pages *pages, u64 offset)
{
	return pages->page[offset >> pages->shift] + vdev_pages_offset(pages, offset);
}

/* Returns the byte at @offset, and cuts *@length to what follows it without a gap. */
static inline void *vdev_pages_span(const struct vdev_pages *pages, u64 offset, u32 *length)
{
	u8 *const *page = &pages->page[offset >> pages->shift];
	u64 size = BIT_ULL(pages->shift);
	u64 span = size - vdev_pages_offset(pages, offset);

	for (; span < *length && page[1] == page[0] + size; page++)
		span += size;
	*length = min_t(u64, *length, span);
	return vdev_pages_at(pages, offset);
}

void vdev_pages_gather(const struct vdev_pages *pages, u64 offset, void *to, u32 length);

/* Inline, so that a small structure within one page takes a few moves. */
static __always_inline void vdev_pages_read(const struct vdev_pages *pages, u64 offset, void *to,
					    u32 length)
{
	if (likely(length && vdev_pages_offset(pages, offset) + length <= BIT_ULL(pages->shift)))
		memcpy(to, vdev_pages_at(pages, offset), length);
	else
		vdev_pages_gather(pages, offset, to, length);
	/* The caller checks the copy, and the compiler must not go back to the original. */
	barrier();
}

#endif
