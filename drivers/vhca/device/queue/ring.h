/* SPDX-License-Identifier: GPL-2.0 */
/* The device's view of a ring. Its own indices count in 32 bits; those in the header are masked. */

#ifndef _VDEV_QUEUE_RING_H
#define _VDEV_QUEUE_RING_H

#include <vhca/ring.h>

#include "device/memory/pages.h"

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
 * Moves *@index forward to the masked index that the other side has @claimed. Fails if that is
 * outside the ring, or lies beyond @limit.
 */
static inline bool vdev_ring_advance(const struct vdev_ring *ring, u32 *index, u32 claimed,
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
	/* Orders our reads of those WQEs before the producer's next writes to them. */
	smp_store_release(&ring->header->consumer,
			  vhca_wq_consumer_index(index, ring->mask, ring->depth));
}

#endif
