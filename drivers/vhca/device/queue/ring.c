// SPDX-License-Identifier: GPL-2.0

#include "ring.h"

#define MAX_ENTRY_SHIFT 10
#define ENTRIES_PER_STEP 256U

enum vhca_status vdev_ring_import(struct vdev_ring *ring, struct vdev_host *host,
				  const struct vhca_ring_desc *desc, u32 min_entry, u32 max_depth)
{
	enum vhca_status status;

	if (!is_power_of_2(desc->entries) || desc->depth >= desc->entries ||
	    desc->depth > max_depth || desc->entry_shift > MAX_ENTRY_SHIFT ||
	    BIT(desc->entry_shift) < min_entry)
		return VHCA_BAD_PARAMETER;

	status = vdev_pages_import(&ring->pages, host, &desc->pages, 0,
				   sizeof(*ring->header) +
				   ((u64)desc->entries << desc->entry_shift));
	if (status)
		return status;

	ring->header = vdev_pages_at(&ring->pages, 0);
	ring->mask = desc->entries - 1;
	ring->entry_shift = desc->entry_shift;
	ring->depth = desc->depth;
	ring->requested = min(desc->requested, desc->depth);
	return VHCA_OK;
}

/* Copies the entries from @first up to @end to a ring whose entries are of the same size. */
void vdev_ring_copy(const struct vdev_ring *to, const struct vdev_ring *from, u32 first, u32 end)
{
	u32 size = BIT(to->entry_shift);

	for (u32 index = first; index != end; index++) {
		for (u32 done = 0, span; done < size; done += span) {
			u64 offset = vdev_ring_offset(to, index) + done;
			struct vdev_walk walk = vdev_pages_walk(&to->pages, offset, size - done);

			span = min(walk.span, size - done);
			vdev_ring_read(from, index, done, walk.bytes, span);
		}
	}
}

/* Like vdev_ring_copy(), but reschedules, so it suits any number of entries. */
void vdev_ring_copy_sleeping(const struct vdev_ring *to, const struct vdev_ring *from, u32 first,
			     u32 end)
{
	for (u32 step; first != end; first += step) {
		step = min(end - first, ENTRIES_PER_STEP);
		vdev_ring_copy(to, from, first, first + step);
		cond_resched();
	}
}
