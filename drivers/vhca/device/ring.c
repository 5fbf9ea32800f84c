// SPDX-License-Identifier: GPL-2.0

#include "ring.h"

#define MAX_ENTRY_SHIFT 10

enum vhca_status vdev_ring_import(struct vdev_ring *ring, struct vdev_host *host,
				  const struct vhca_ring_desc *desc, u32 min_entry, u32 max_depth)
{
	enum vhca_status status;

	if (!is_power_of_2(desc->entries) || desc->depth >= desc->entries ||
	    desc->depth > max_depth || desc->entry_shift > MAX_ENTRY_SHIFT ||
	    BIT(desc->entry_shift) < min_entry)
		return VHCA_BAD_PARAMETER;

	status = vdev_pages_import(&ring->pages, host, &desc->pages,
				   sizeof(*ring->header) +
				   ((u64)desc->entries << desc->entry_shift));
	if (status)
		return status;

	ring->header = vdev_pages_at(&ring->pages, 0);
	ring->mask = desc->entries - 1;
	ring->entry_shift = desc->entry_shift;
	ring->depth = desc->depth;
	return VHCA_OK;
}
