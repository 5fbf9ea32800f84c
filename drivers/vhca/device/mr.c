// SPDX-License-Identifier: GPL-2.0

#include "check/check.h"
#include "mr.h"

/* For a region that is closed. Fails if the range is empty or wraps. */
bool vdev_mr_set_range(struct vdev_mr *mr, u64 iova, u64 length, u32 access, u32 page_shift)
{
	mr->first = iova & (BIT_ULL(page_shift % 64) - 1);
	mr->iova = access & VHCA_ZERO_BASED ? 0 : iova;
	mr->length = length;
	mr->access = access;
	return length && length - 1 <= U64_MAX - iova && length <= U64_MAX - mr->first;
}

/* After this the device touches the key's memory no more, and a window's region is free. */
void vdev_mr_close(struct vdev_mr *mr)
{
	atomic_or(VDEV_KEY_CLOSED, &mr->holders);
	while (atomic_read_acquire(&mr->holders) != VDEV_KEY_CLOSED)
		cpu_relax();

	if (mr->region)
		atomic_dec_return_release(&mr->region->windows);
	mr->region = NULL;
}

static enum vhca_status pin(struct vdev *vdev, struct vdev_mr *mr,
			    const struct vhca_create_mr *desc)
{
	mr->rkey_flip = desc->rkey_flip;
	if (!vdev_mr_set_range(mr, desc->iova, desc->length, desc->access, desc->pages.page_shift))
		return desc->length ? VHCA_BAD_PARAMETER : VHCA_OK;
	return vdev_pages_import(&mr->pages, vdev->host, &desc->pages, mr->first,
				 mr->first + mr->length);
}

static enum vhca_status set_up(struct vdev *vdev, struct vdev_mr *mr,
			       const struct vhca_create_mr *desc)
{
	switch (mr->kind) {
	case VHCA_MR_PINNED:
		return pin(vdev, mr, desc);
	case VHCA_MR_DMA:
		mr->access = desc->access;
		return VHCA_OK;
	case VHCA_MR_FAST:
		mr->capacity = desc->pages.count;
		if (!mr->capacity || mr->capacity > VHCA_MAX_FAST_PAGES)
			return VHCA_BAD_PARAMETER;
		vdev_mr_close(mr);
		return vdev_pages_alloc(&mr->pages, mr->capacity) ? VHCA_OK : VHCA_NO_RESOURCES;
	default:
		vdev_mr_close(mr);
		return VHCA_OK;
	}
}

static void mr_free(struct vdev_mr *mr)
{
	if (!vdev_mr_is_window(mr))
		vdev_pages_free(&mr->pages);
	kfree_rcu(mr, object.rcu);
}

enum vhca_status vdev_mr_create(struct vdev *vdev, struct vhca_command *cmd)
{
	enum vhca_status status;
	struct vdev_mr *mr;

	if ((cmd->mr.access & ~VHCA_MR_FLAGS) || cmd->mr.kind >= VHCA_MR_KINDS)
		return VHCA_BAD_PARAMETER;

	mr = kzalloc(sizeof(*mr), GFP_KERNEL);
	if (!mr)
		return VHCA_NO_RESOURCES;

	mr->object.name = cmd->object;
	mr->key = cmd->object;
	mr->kind = cmd->mr.kind;
	mr->pdn = cmd->mr.pdn;
	spin_lock_init(&mr->lock);
	status = set_up(vdev, mr, &cmd->mr) ?:
		 vdev_table_add(&vdev->mrs, vdev_key_index(cmd->object), &mr->object);
	if (status)
		mr_free(mr);
	return status;
}

enum vhca_status vdev_mr_destroy(struct vdev *vdev, struct vhca_command *cmd)
{
	struct vdev_mr *mr = vdev_table_find(&vdev->mrs, vdev_key_index(cmd->object));

	if (!mr || mr->object.name != cmd->object)
		return VHCA_BAD_OBJECT;
	if (atomic_cmpxchg(&mr->windows, 0, -1))
		return VHCA_IN_USE;

	vdev_check_region_going(vdev, mr, cmd->value);
	/* This waits for a WQE that is changing the key. */
	vdev_table_remove(&vdev->mrs, vdev_key_index(cmd->object), &mr->object);
	vdev_mr_close(mr);
	mr_free(mr);
	return VHCA_OK;
}
