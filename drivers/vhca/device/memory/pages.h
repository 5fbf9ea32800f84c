/* SPDX-License-Identifier: GPL-2.0 */
/* Memory that the driver handed over as a page list, seen as one range of bytes. */

#ifndef _VDEV_MEMORY_PAGES_H
#define _VDEV_MEMORY_PAGES_H

#include <vhca/command.h>

#include "device/host.h"

struct vdev_pages {
	u8 **page;
	u32 shift;
};

/*
 * These fail unless the pages have memory at all offsets from @first, which is in the first page,
 * up to @end. Those offsets are then safe to use.
 */
enum vhca_status vdev_pages_import(struct vdev_pages *pages, struct vdev_host *host,
				   const struct vhca_page_list *list, u64 first, u64 end);
/* Loads an array of DMA addresses into @pages, which has room for @max_pages. Does not sleep. */
bool vdev_pages_load(struct vdev_pages *pages, u32 max_pages, struct vdev_host *host, u64 array,
		     u32 shift, u64 first, u64 end);
/* Whether such an array is well-formed but has a page that is not memory, which goes to *@hole. */
bool vdev_pages_find_hole(u32 max_pages, struct vdev_host *host, u64 array, u32 shift, u64 first,
			  u64 end, u64 *hole);

bool vdev_pages_alloc(struct vdev_pages *pages, u32 max_pages);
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

/* An iterator over memory. It merges adjacent pages into one contiguous span. */
struct vdev_walk {
	u8 *bytes;
	u32 span;		/* bytes from @bytes on, perhaps more than were asked for */
	u32 page_size;
	u8 *const *next;	/* the page after the span */
};

static inline struct vdev_walk vdev_walk_flat(void *bytes, u32 length)
{
	return (struct vdev_walk) { .bytes = bytes, .span = length };
}

static inline void vdev_walk_extend(struct vdev_walk *walk, u32 length)
{
	for (; walk->span < length && *walk->next == walk->bytes + walk->span; walk->next++)
		walk->span += walk->page_size;
}

/* The pages must have @length bytes from @offset on: at least 1, and at most 2 GiB. */
static inline struct vdev_walk vdev_pages_walk(const struct vdev_pages *pages, u64 offset,
					       u32 length)
{
	struct vdev_walk walk = {
		.bytes = vdev_pages_at(pages, offset),
		.span = BIT(pages->shift) - vdev_pages_offset(pages, offset),
		.page_size = BIT(pages->shift),
		.next = &pages->page[(offset >> pages->shift) + 1],
	};

	vdev_walk_extend(&walk, length);
	return walk;
}

/* Steps over @done bytes of the span. @left bytes, at least one, remain to be walked. */
static inline void vdev_walk_advance(struct vdev_walk *walk, u32 done, u32 left)
{
	walk->bytes += done;
	walk->span -= done;
	if (!walk->span) {
		walk->bytes = *walk->next++;
		walk->span = walk->page_size;
		vdev_walk_extend(walk, left);
	}
}

void vdev_pages_gather(const struct vdev_pages *pages, u64 offset, void *to, u32 length);

/* Inline, so that a small structure within one page takes a few moves. */
static __always_inline void vdev_pages_read(const struct vdev_pages *pages, u64 offset, void *to,
					    u32 length)
{
	const u32 least_page = BIT(VHCA_MIN_PAGE_SHIFT);

	if (likely(length && offset % least_page + length <= least_page))
		memcpy(to, vdev_pages_at(pages, offset), length);
	else
		vdev_pages_gather(pages, offset, to, length);
	/* The caller checks the copy, and the compiler must not go back to the original. */
	barrier();
}

#endif
