// SPDX-License-Identifier: GPL-2.0
/* The DMA address space: ranges that map to the caller's memory. */

#include <stdlib.h>

#include "user_host.h"

static struct list_head aliases = { &aliases, &aliases };

/* The index of the first range that ends above @dma, or the number of ranges. */
static size_t search(const struct vdev_host *host, u64 dma)
{
	size_t low = 0, high = host->range_count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (host->ranges[middle].dma + host->ranges[middle].size > dma)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

void *vdev_host_map(struct vdev_host *host, u64 dma, u32 length)
{
	size_t i = search(host, dma);
	const struct host_dma_range *range;

	if (i == host->range_count)
		return NULL;
	range = &host->ranges[i];
	if (dma < range->dma || length > range->size - (dma - range->dma))
		return NULL;
	return range->memory + (dma - range->dma);
}

void host_alias_add(struct host_alias *alias, const void *memory, u64 size, uintptr_t location)
{
	*alias = (struct host_alias) { .memory = memory, .size = size, .location = location };
	list_add_tail(&alias->link, &aliases);
}

void host_alias_remove(struct host_alias *alias)
{
	list_del_init(&alias->link);
}

uintptr_t vdev_host_location(const void *bytes)
{
	for (const struct list_head *link = aliases.next; link != &aliases; link = link->next) {
		const struct host_alias *alias = container_of(link, struct host_alias, link);
		uintptr_t offset = (uintptr_t)bytes - (uintptr_t)alias->memory;

		if (offset < alias->size)
			return alias->location + offset;
	}
	return (uintptr_t)bytes;
}

bool vdev_host_is_fenced(const struct vdev_host *host)
{
	return READ_ONCE(host->is_fenced);
}

static bool make_room(struct vdev_host *host)
{
	size_t capacity = 2 * host->range_capacity ?: 16;
	struct host_dma_range *ranges;

	if (host->range_count < host->range_capacity)
		return true;

	ranges = reallocarray(host->ranges, capacity, sizeof(*ranges));
	if (!ranges)
		return false;
	host->ranges = ranges;
	host->range_capacity = capacity;
	return true;
}

int host_dma_add(struct vdev_host *host, u64 dma, void *memory, u64 size)
{
	size_t i = search(host, dma);
	struct host_dma_range *range;

	if (dma + size <= dma)
		return -EINVAL;
	if (i < host->range_count && host->ranges[i].dma < dma + size)
		return -EEXIST;
	if (!make_room(host))
		return -ENOMEM;

	range = &host->ranges[i];
	memmove(range + 1, range, (host->range_count++ - i) * sizeof(*range));
	*range = (struct host_dma_range) { .dma = dma, .size = size, .memory = memory };
	return 0;
}

int host_dma_remove(struct vdev_host *host, u64 dma)
{
	size_t i = search(host, dma);
	struct host_dma_range *range;

	if (i == host->range_count || host->ranges[i].dma != dma)
		return -ENOENT;

	range = &host->ranges[i];
	memmove(range, range + 1, (--host->range_count - i) * sizeof(*range));
	return 0;
}
