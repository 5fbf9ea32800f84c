/* SPDX-License-Identifier: GPL-2.0 */
/* The port: its link, its addresses, and finding the port that has an address. */

#ifndef _VDEV_PORT_H
#define _VDEV_PORT_H

#include <vhca/command.h>

#include "device.h"

#define VDEV_PORT 1

struct vdev;

struct vdev_gid {
	struct vhca_gid gid;
	struct rcu_head rcu;
};

struct vdev_port {
	u32 number;	/* among the ports on this host */
	bool up;
	bool cut;	/* by a fault */
	bool wired;
	u32 mtu;
	struct vdev_gid __rcu *gids[VHCA_MAX_GIDS];
};

bool vdev_port_plug(struct vdev_port *port);
void vdev_port_unplug(struct vdev_port *port);

enum vhca_status vdev_port_set_link(struct vdev *vdev, struct vhca_command *cmd);
enum vhca_status vdev_port_set_mtu(struct vdev *vdev, struct vhca_command *cmd);
enum vhca_status vdev_port_add_gid(struct vdev *vdev, struct vhca_command *cmd);
enum vhca_status vdev_port_del_gid(struct vdev *vdev, struct vhca_command *cmd);

/* These are called under rcu_read_lock(), and can return NULL. */

/* The address at @index, if the port is up. */
const struct vhca_gid *vdev_port_gid(struct vdev_port *port, u32 index);
/* Likewise the address @raw, which is probably at @index, or any on the link @interface. */
const struct vhca_gid *vdev_port_find(struct vdev_port *port, const u8 *raw, u32 index);
const struct vhca_gid *vdev_port_gid_on(struct vdev_port *port, u32 interface);
/* The port that has the address @dgid in @network. @from may be NULL. */
struct vdev_port *vdev_port_route(struct vdev_port *from, const u8 *dgid, u64 network,
				  struct vdev_route *route);
/* The port that has @dgid on the rx's link, or for the loopback on any. */
struct vdev_port *vdev_port_behind(struct vdev_rx *rx, const u8 *dgid);
/* The next port that is up in @network, after the one numbered @number. */
struct vdev_port *vdev_port_next(u32 number, u64 network);

static inline bool vdev_port_is_wired(const struct vdev_port *port)
{
	return READ_ONCE(port->wired);
}

static inline u32 vdev_port_mtu(const struct vdev_port *port)
{
	return READ_ONCE(port->mtu);
}

static inline bool vdev_mtu_is_valid(u32 mtu)
{
	return is_power_of_2(mtu) && mtu >= VHCA_MIN_MTU && mtu <= VHCA_MAX_MTU;
}

#endif
