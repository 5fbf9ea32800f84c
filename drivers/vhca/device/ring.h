/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The device's view of a ring. Its own indices run free in 32 bits, and are
 * masked only where they meet the shared header.
 */

#ifndef _VDEV_RING_H
#define _VDEV_RING_H

#include <vhca/ring.h>

#include "pages.h"

struct vdev_ring {
	struct vhca_ring_header *header;
	struct vdev_pages pages;
	u32 mask;
	u32 entry_shift;
	u32 depth;
	u32 requested;
};

enum vhca_status vdev_ring_import(struct vdev_ring *ring, struct vdev_host *host,
				  const struct vhca_ring_desc *desc, u32 min_entry, u32 max_depth);
void vdev_ring_copy(const struct vdev_ring *to, const struct vdev_ring *from, u32 first, u32 end);
void vdev_ring_copy_sleeping(const struct vdev_ring *to, const struct vdev_ring *from, u32 first,
			     u32 end);

static inline void vdev_ring_free(struct vdev_ring *ring)
{
	vdev_pages_free(&ring->pages);
}

static inline u64 vdev_ring_offset(const struct vdev_ring *ring, u32 index)
{
	return sizeof(*ring->header) + ((u64)(index & ring->mask) << ring->entry_shift);
}

static __always_inline void vdev_ring_read(const struct vdev_ring *ring, u32 index, u32 offset,
					   void *to, u32 length)
{
	vdev_pages_read(&ring->pages, vdev_ring_offset(ring, index) + offset, to, length);
}

/*
 * Moves *@index forward to where the other side says it is, unless that is no
 * index at all or lies beyond @limit.
 */
static inline bool vdev_ring_follow(const struct vdev_ring *ring, u32 *index, u32 claimed,
				    u32 limit)
{
	u32 step = (claimed - *index) & ring->mask;

	if (claimed > ring->mask || step > limit - *index)
		return false;
	*index += step;
	return true;
}

/* Frees a work queue's slots below @index. */
static inline void vdev_ring_release(struct vdev_ring *ring, u32 index)
{
	u32 withheld = ring->mask - ring->depth;

	/* Orders our reads of those WQEs before the producer's next writes to them. */
	smp_store_release(&ring->header->consumer, (index - withheld) & ring->mask);
}

#endif
