/* SPDX-License-Identifier: GPL-2.0 */
/* Multicast groups. */

#ifndef _VDEV_GROUP_H
#define _VDEV_GROUP_H

#include "adapter.h"

struct vdev_qp;

/* Members keep their places, so that a sender misses none for another's leaving. */
struct vdev_group {
	u8 gid[16];
	u32 number;
	u32 members;
	u32 qpns[VHCA_MAX_MCAST_QPS];	/* VHCA_MULTICAST_QPN where there is none */
	struct rcu_head rcu;
};

enum vhca_status vdev_group_join(struct vdev *vdev, struct vhca_command *cmd);
enum vhca_status vdev_group_leave(struct vdev *vdev, struct vhca_command *cmd);
/* For a QP that is going. */
void vdev_group_leave_all(struct vdev_qp *qp);

/* For commands, and under rcu_read_lock(). */
struct vdev_group *vdev_group_find(struct vdev *vdev, const u8 *gid);

#endif
