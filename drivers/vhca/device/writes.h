/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A log of the memory that adapters have written lately, kept while any of them
 * checks. It tells a buffer that its owner changed from one that received data.
 *
 * A write is logged and done in one hold of the log's lock. So whatever is
 * written after a mark has been taken is in the log behind that mark.
 */

#ifndef _VDEV_WRITES_H
#define _VDEV_WRITES_H

#include "host.h"

extern atomic_t vdev_write_loggers;

/* These two sleep. */
void vdev_writes_start(void);
void vdev_writes_stop(void);

/* Writers are under RCU. */
static inline bool vdev_writes_are_logged(void)
{
	return unlikely(atomic_read(&vdev_write_loggers));
}

void vdev_write_begin(const void *bytes, u32 length);
void vdev_write_end(void);

u64 vdev_writes_mark(void);
/* Where the log no longer reaches back to @mark, a write to the same page counts too. */
bool vdev_written_since(u64 mark, const void *bytes, u32 length);

#endif
