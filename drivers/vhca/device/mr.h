/* SPDX-License-Identifier: GPL-2.0 */
/* Memory regions. */

#ifndef _VDEV_MR_H
#define _VDEV_MR_H

#include "adapter.h"
#include "pages.h"

struct vdev_mr {
	struct vdev_object object;
	u32 pdn;
	u32 access;
	bool is_dma;	/* if so, the rest is unused */
	u64 iova;
	u64 length;
	struct vdev_pages pages;
};

enum vhca_status vdev_mr_create(struct vdev *vdev, struct vhca_command *cmd);
enum vhca_status vdev_mr_destroy(struct vdev *vdev, struct vhca_command *cmd);

static inline u32 vdev_key_index(u32 key)
{
	return key >> VHCA_KEY_INDEX_SHIFT;
}

bool vdev_mr_contains(struct vdev *vdev, const struct vdev_mr *mr, u64 addr, u32 length);
void *vdev_mr_span(struct vdev *vdev, const struct vdev_mr *mr, u64 addr, u32 *length);

#endif
