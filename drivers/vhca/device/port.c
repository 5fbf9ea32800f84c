// SPDX-License-Identifier: GPL-2.0

#include "adapter.h"

static DEFINE_XARRAY_ALLOC(ports);

/* The address at @index, if the port is up and that address is @raw. */
static const struct vhca_gid *live_gid(struct vdev_port *port, u32 index, const u8 *raw)
{
	struct vdev_gid *entry = rcu_dereference(port->gids[index % VHCA_MAX_GIDS]);

	if (!entry || !READ_ONCE(port->up) || memcmp(entry->gid.raw, raw, sizeof(entry->gid.raw)))
		return NULL;
	return &entry->gid;
}

static bool answers_at(struct vdev_port *port, u32 index, const u8 *raw, u64 network)
{
	const struct vhca_gid *gid = live_gid(port, index, raw);

	return gid && gid->network == network;
}

static bool search_port(struct vdev_port *port, const u8 *raw, u64 network,
			struct vdev_route *route)
{
	for (u32 i = 0; i < VHCA_MAX_GIDS; i++) {
		if (answers_at(port, i, raw, network)) {
			*route = (struct vdev_route) { .port = port->number, .gid_index = i };
			return true;
		}
	}
	return false;
}

struct vdev_port *vdev_port_route(struct vdev_port *from, const struct vhca_qp_attr *path,
				  struct vdev_route *route)
{
	const struct vhca_gid *source = live_gid(from, path->sgid_index, path->sgid);
	struct vdev_port *port;
	unsigned long number;

	if (!source)
		return NULL;

	port = xa_load(&ports, route->port);
	if (port && answers_at(port, route->gid_index, path->dgid, source->network))
		return port;

	/* Ports can share an address. The nearest wins. */
	if (search_port(from, path->dgid, source->network, route))
		return from;
	xa_for_each(&ports, number, port)
		if (search_port(port, path->dgid, source->network, route))
			return port;
	return NULL;
}

static void replace_gid(struct vdev_port *port, u32 index, struct vdev_gid *entry)
{
	/* Commands come one at a time. */
	struct vdev_gid *old = rcu_replace_pointer(port->gids[index], entry, true);

	if (old)
		kfree_rcu(old, rcu);
}

enum vhca_status vdev_port_add_gid(struct vdev *vdev, struct vhca_command *cmd)
{
	struct vdev_gid *entry;

	if (cmd->object >= VHCA_MAX_GIDS)
		return VHCA_BAD_OBJECT;

	entry = kzalloc(sizeof(*entry), GFP_KERNEL);
	if (!entry)
		return VHCA_NO_RESOURCES;
	entry->gid = cmd->gid;
	replace_gid(&vdev->port, cmd->object, entry);
	return VHCA_OK;
}

enum vhca_status vdev_port_del_gid(struct vdev *vdev, struct vhca_command *cmd)
{
	if (cmd->object >= VHCA_MAX_GIDS)
		return VHCA_BAD_OBJECT;
	replace_gid(&vdev->port, cmd->object, NULL);
	return VHCA_OK;
}

enum vhca_status vdev_port_set_link(struct vdev *vdev, struct vhca_command *cmd)
{
	WRITE_ONCE(vdev->port.up, cmd->value);
	return VHCA_OK;
}

/* Numbers start at 1, so that a zeroed route leads nowhere. */
bool vdev_port_plug(struct vdev_port *port)
{
	return !xa_alloc(&ports, &port->number, port, XA_LIMIT(1, INT_MAX), GFP_KERNEL);
}

void vdev_port_unplug(struct vdev_port *port)
{
	xa_erase(&ports, port->number);
	synchronize_rcu();
	for (u32 i = 0; i < VHCA_MAX_GIDS; i++)
		replace_gid(port, i, NULL);
}
