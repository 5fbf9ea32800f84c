// SPDX-License-Identifier: GPL-2.0
/* The DMA arena: windows onto the caller's memory. */

#include <stdlib.h>

#include "user_host.h"

static struct list_head aliases = { &aliases, &aliases };

/* The first window that ends above @dma, or the number of windows. */
static size_t search(const struct vdev_host *host, u64 dma)
{
	size_t low = 0, high = host->window_count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (host->windows[middle].dma + host->windows[middle].size > dma)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

void *vdev_host_map(struct vdev_host *host, u64 dma, u32 length)
{
	size_t i = search(host, dma);
	const struct host_window *window;

	if (i == host->window_count)
		return NULL;
	window = &host->windows[i];
	if (dma < window->dma || length > window->size - (dma - window->dma))
		return NULL;
	return window->memory + (dma - window->dma);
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
	size_t room = 2 * host->window_room ?: 16;
	struct host_window *windows;

	if (host->window_count < host->window_room)
		return true;

	windows = reallocarray(host->windows, room, sizeof(*windows));
	if (!windows)
		return false;
	host->windows = windows;
	host->window_room = room;
	return true;
}

int host_dma_add(struct vdev_host *host, u64 dma, void *memory, u64 size)
{
	size_t i = search(host, dma);
	struct host_window *window;

	if (dma + size <= dma)
		return -EINVAL;
	if (i < host->window_count && host->windows[i].dma < dma + size)
		return -EEXIST;
	if (!make_room(host))
		return -ENOMEM;

	window = &host->windows[i];
	memmove(window + 1, window, (host->window_count++ - i) * sizeof(*window));
	*window = (struct host_window) { .dma = dma, .size = size, .memory = memory };
	return 0;
}

int host_dma_remove(struct vdev_host *host, u64 dma)
{
	size_t i = search(host, dma);
	struct host_window *window;

	if (i == host->window_count || host->windows[i].dma != dma)
		return -ENOENT;

	window = &host->windows[i];
	memmove(window, window + 1, (--host->window_count - i) * sizeof(*window));
	return 0;
}
