// SPDX-License-Identifier: GPL-2.0

#include "writes.h"

#define LOG_ENTRIES 4096
#define STAMPS 65536
#define STAMPED_BYTES 4096

atomic_t vdev_write_loggers;

static DEFINE_SPINLOCK(log_lock);
static u64 logged;
static struct range_written {
	uintptr_t first;
	uintptr_t end;
} entries[LOG_ENTRIES];

/* The count of the last write to each page, or to one that shares its stamp. */
static u32 stamps[STAMPS];

static u32 *stamp_of(uintptr_t address)
{
	return &stamps[address / STAMPED_BYTES % STAMPS];
}

static uintptr_t next_page(uintptr_t address)
{
	return (address | (STAMPED_BYTES - 1)) + 1;
}

void vdev_writes_start(void)
{
	atomic_inc(&vdev_write_loggers);
	/* Waits out the writes that began unlogged. */
	synchronize_rcu_expedited();
}

void vdev_writes_stop(void)
{
	atomic_dec(&vdev_write_loggers);
}

void vdev_write_begin(const void *bytes, u32 length)
{
	uintptr_t first = vdev_host_location(bytes);

	spin_lock(&log_lock);
	/* Held until vdev_write_end(), under a condition that sparse cannot follow. */
	__release(&log_lock);
	entries[logged++ % LOG_ENTRIES] = (struct range_written) { first, first + length };
	for (uintptr_t at = first; at < first + length; at = next_page(at))
		*stamp_of(at) = logged;
}

void vdev_write_end(void)
{
	__acquire(&log_lock);
	spin_unlock(&log_lock);
}

u64 vdev_writes_mark(void)
{
	u64 mark;

	spin_lock(&log_lock);
	mark = logged;
	spin_unlock(&log_lock);
	return mark;
}

static bool stamped_since(u64 mark, uintptr_t first, u32 length)
{
	for (uintptr_t at = first; at < first + length; at = next_page(at))
		if ((u32)(logged - *stamp_of(at)) < logged - mark)
			return true;
	return false;
}

static bool logged_since(u64 mark, uintptr_t first, u32 length)
{
	if (logged - mark > LOG_ENTRIES)
		return true;
	for (; mark != logged; mark++) {
		const struct range_written *entry = &entries[mark % LOG_ENTRIES];

		if (entry->first < first + length && first < entry->end)
			return true;
	}
	return false;
}

bool vdev_written_since(u64 mark, const void *bytes, u32 length)
{
	uintptr_t first = vdev_host_location(bytes);
	bool written;

	spin_lock(&log_lock);
	written = stamped_since(mark, first, length) && logged_since(mark, first, length);
	spin_unlock(&log_lock);
	return written;
}
