// SPDX-License-Identifier: GPL-2.0
/* Multicast groups, and the QPs that are attached to them. */

#include "transport.h"

struct vdev_mcast_group *vdev_mcast_find(struct vdev *vdev, const u8 *mgid)
{
	struct vdev_mcast_group *group;
	unsigned long number;

	xa_for_each(&vdev->mcast_groups, number, group)
		if (!memcmp(group->mgid, mgid, sizeof(group->mgid)))
			return group;
	return NULL;
}

static struct vdev_mcast_group *vdev_mcast_create(struct vdev *vdev, const u8 *mgid)
{
	struct vdev_mcast_group *group = kzalloc(sizeof(*group), GFP_KERNEL);

	if (!group)
		return NULL;

	memcpy(group->mgid, mgid, sizeof(group->mgid));
	for (u32 i = 0; i < VHCA_MAX_MCAST_QPS; i++)
		group->qpns[i] = VHCA_MULTICAST_QPN;
	if (xa_alloc(&vdev->mcast_groups, &group->number, group,
		     XA_LIMIT(0, VHCA_MAX_MCAST_GROUPS - 1), GFP_KERNEL)) {
		kfree(group);
		return NULL;
	}
	return group;
}

static u32 *vdev_mcast_find_slot(struct vdev_mcast_group *group, u32 qpn)
{
	for (u32 i = 0; group && i < VHCA_MAX_MCAST_QPS; i++)
		if (group->qpns[i] == qpn)
			return &group->qpns[i];
	return NULL;
}

enum vhca_status vdev_mcast_attach(struct vdev_qp *qp, struct vhca_command *cmd)
{
	struct vdev_mcast_group *group = vdev_mcast_find(qp->vdev, cmd->gid.raw);
	u32 *slot;

	if (qp->type != VHCA_QP_UD)
		return VHCA_BAD_OBJECT;
	if (vdev_mcast_find_slot(group, cmd->object))
		return VHCA_IN_USE;

	group = group ?: vdev_mcast_create(qp->vdev, cmd->gid.raw);
	slot = vdev_mcast_find_slot(group, VHCA_MULTICAST_QPN);
	if (!slot)
		return VHCA_NO_RESOURCES;
	WRITE_ONCE(*slot, cmd->object);
	group->members++;
	qp->mcast_groups++;
	return VHCA_OK;
}

static bool vdev_mcast_remove(struct vdev_mcast_group *group, struct vdev_qp *qp)
{
	u32 *slot = vdev_mcast_find_slot(group, qp->object.number);

	if (!slot)
		return false;

	WRITE_ONCE(*slot, VHCA_MULTICAST_QPN);
	qp->mcast_groups--;
	if (!--group->members) {
		xa_erase(&qp->vdev->mcast_groups, group->number);
		kfree_rcu(group, rcu);
	}
	return true;
}

enum vhca_status vdev_mcast_detach(struct vdev_qp *qp, struct vhca_command *cmd)
{
	if (!vdev_mcast_remove(vdev_mcast_find(qp->vdev, cmd->gid.raw), qp))
		return VHCA_BAD_PARAMETER;
	return VHCA_OK;
}

void vdev_mcast_detach_all(struct vdev_qp *qp)
{
	struct vdev_mcast_group *group;
	unsigned long number;

	xa_for_each(&qp->vdev->mcast_groups, number, group) {
		if (!qp->mcast_groups)
			return;
		vdev_mcast_remove(group, qp);
	}
}
