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

/* Fails unless the list covers @size bytes. Offsets below that are then safe. */
enum vhca_status vdev_pages_import(struct vdev_pages *pages, struct vdev_host *host,
				   const struct vhca_page_list *list, u64 size);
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

void *vdev_pages_span(const struct vdev_pages *pages, u64 offset, u32 *length);
void vdev_pages_read(const struct vdev_pages *pages, u64 offset, void *to, u32 length);

#endif
