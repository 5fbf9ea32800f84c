/* SPDX-License-Identifier: GPL-2.0 */
/* The port: its link, its addresses, and finding the port that has an address. */

#ifndef _VDEV_PORT_H
#define _VDEV_PORT_H

#include <vhca/command.h>

#include "host.h"

struct vdev;

struct vdev_gid {
	struct vhca_gid gid;
	struct rcu_head rcu;
};

struct vdev_port {
	u32 number;	/* among the ports on this host */
	bool up;
	struct vdev_gid __rcu *gids[VHCA_MAX_GIDS];
};

/* Where an address was last found. Any value is safe. */
struct vdev_route {
	u32 port;
	u32 gid_index;
};

bool vdev_port_plug(struct vdev_port *port);
void vdev_port_unplug(struct vdev_port *port);

enum vhca_status vdev_port_set_link(struct vdev *vdev, struct vhca_command *cmd);
enum vhca_status vdev_port_add_gid(struct vdev *vdev, struct vhca_command *cmd);
enum vhca_status vdev_port_del_gid(struct vdev *vdev, struct vhca_command *cmd);

/* Under rcu_read_lock(): the port at the far end of a QP's path, or NULL. */
struct vdev_port *vdev_port_route(struct vdev_port *from, const struct vhca_qp_attr *path,
				  struct vdev_route *route);

#endif
