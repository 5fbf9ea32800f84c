// SPDX-License-Identifier: GPL-2.0

#include "group.h"
#include "qp.h"

struct vdev_group *vdev_group_find(struct vdev *vdev, const u8 *gid)
{
	struct vdev_group *group;
	unsigned long number;

	xa_for_each(&vdev->groups, number, group)
		if (!memcmp(group->gid, gid, sizeof(group->gid)))
			return group;
	return NULL;
}

static struct vdev_group *create_group(struct vdev *vdev, const u8 *gid)
{
	struct vdev_group *group = kzalloc(sizeof(*group), GFP_KERNEL);

	if (!group)
		return NULL;

	memcpy(group->gid, gid, sizeof(group->gid));
	for (u32 i = 0; i < VHCA_MAX_MCAST_QPS; i++)
		group->qpns[i] = VHCA_MULTICAST_QPN;
	if (xa_alloc(&vdev->groups, &group->number, group, XA_LIMIT(0, VHCA_MAX_MCAST_GROUPS - 1),
		     GFP_KERNEL)) {
		kfree(group);
		return NULL;
	}
	return group;
}

static u32 *find_slot(struct vdev_group *group, u32 qpn)
{
	for (u32 i = 0; group && i < VHCA_MAX_MCAST_QPS; i++)
		if (group->qpns[i] == qpn)
			return &group->qpns[i];
	return NULL;
}

enum vhca_status vdev_group_join(struct vdev *vdev, struct vhca_command *cmd)
{
	struct vdev_qp *qp = vdev_table_find(&vdev->qps, cmd->object);
	struct vdev_group *group = vdev_group_find(vdev, cmd->gid.raw);
	u32 *slot;

	if (!qp || qp->type != VHCA_QP_UD)
		return VHCA_BAD_OBJECT;
	if (find_slot(group, cmd->object))
		return VHCA_IN_USE;

	group = group ?: create_group(vdev, cmd->gid.raw);
	slot = find_slot(group, VHCA_MULTICAST_QPN);
	if (!slot)
		return VHCA_NO_RESOURCES;
	WRITE_ONCE(*slot, cmd->object);
	group->members++;
	qp->groups++;
	return VHCA_OK;
}

static bool leave(struct vdev_group *group, struct vdev_qp *qp)
{
	u32 *slot = find_slot(group, qp->object.name);

	if (!slot)
		return false;

	WRITE_ONCE(*slot, VHCA_MULTICAST_QPN);
	qp->groups--;
	if (!--group->members) {
		xa_erase(&qp->vdev->groups, group->number);
		kfree_rcu(group, rcu);
	}
	return true;
}

enum vhca_status vdev_group_leave(struct vdev *vdev, struct vhca_command *cmd)
{
	struct vdev_qp *qp = vdev_table_find(&vdev->qps, cmd->object);

	if (!qp)
		return VHCA_BAD_OBJECT;
	if (!leave(vdev_group_find(vdev, cmd->gid.raw), qp))
		return VHCA_BAD_PARAMETER;
	return VHCA_OK;
}

void vdev_group_leave_all(struct vdev_qp *qp)
{
	struct vdev_group *group;
	unsigned long number;

	xa_for_each(&qp->vdev->groups, number, group) {
		if (!qp->groups)
			return;
		leave(group, qp);
	}
}
