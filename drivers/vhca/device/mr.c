// SPDX-License-Identifier: GPL-2.0

#include "mr.h"

bool vdev_mr_contains(struct vdev *vdev, const struct vdev_mr *mr, u64 addr, u32 length)
{
	if (mr->is_dma)
		return vdev_host_map(vdev->host, addr, length);
	return addr >= mr->iova && length <= mr->length && addr - mr->iova <= mr->length - length;
}

/* Returns the byte at @addr, and cuts *@length to what follows it without a gap. */
void *vdev_mr_span(struct vdev *vdev, const struct vdev_mr *mr, u64 addr, u32 *length)
{
	if (mr->is_dma)
		return vdev_host_map(vdev->host, addr, *length);
	return vdev_pages_span(&mr->pages,
			       addr - mr->iova + vdev_pages_offset(&mr->pages, mr->iova), length);
}

static enum vhca_status import_pages(struct vdev *vdev, struct vdev_mr *mr,
				     const struct vhca_create_mr *desc)
{
	u64 first = desc->iova & (BIT_ULL(desc->pages.page_shift % 64) - 1);

	if (!desc->length || desc->length - 1 > U64_MAX - desc->iova ||
	    desc->length > U64_MAX - first)
		return VHCA_BAD_PARAMETER;

	mr->iova = desc->iova;
	mr->length = desc->length;
	return vdev_pages_import(&mr->pages, vdev->host, &desc->pages, first + desc->length);
}

static void mr_free(struct vdev_mr *mr)
{
	vdev_pages_free(&mr->pages);
	kfree_rcu(mr, object.rcu);
}

enum vhca_status vdev_mr_create(struct vdev *vdev, struct vhca_command *cmd)
{
	enum vhca_status status = VHCA_OK;
	struct vdev_mr *mr;

	if (cmd->mr.access & ~VHCA_ACCESS_ALL)
		return VHCA_BAD_PARAMETER;

	mr = kzalloc(sizeof(*mr), GFP_KERNEL_ACCOUNT);
	if (!mr)
		return VHCA_NO_RESOURCES;

	mr->object.name = cmd->object;
	mr->pdn = cmd->mr.pdn;
	mr->access = cmd->mr.access;
	mr->is_dma = !cmd->mr.pages.count;
	if (!mr->is_dma)
		status = import_pages(vdev, mr, &cmd->mr);
	if (!status)
		status = vdev_table_add(&vdev->mrs, vdev_key_index(cmd->object), &mr->object);
	if (status)
		mr_free(mr);
	return status;
}

enum vhca_status vdev_mr_destroy(struct vdev *vdev, struct vhca_command *cmd)
{
	struct vdev_mr *mr = vdev_table_find(&vdev->mrs, vdev_key_index(cmd->object));

	if (!mr || mr->object.name != cmd->object)
		return VHCA_BAD_OBJECT;

	vdev_table_remove(&vdev->mrs, vdev_key_index(cmd->object), &mr->object);
	mr_free(mr);
	return VHCA_OK;
}
