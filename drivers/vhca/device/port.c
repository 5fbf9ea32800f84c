// SPDX-License-Identifier: GPL-2.0

#include "adapter.h"
#include "memo.h"

static DEFINE_XARRAY_ALLOC(ports);

const struct vhca_gid *vdev_port_gid(struct vdev_port *port, u32 index)
{
	struct vdev_gid *entry = rcu_dereference(port->gids[index % VHCA_MAX_GIDS]);

	return entry && READ_ONCE(port->up) && !READ_ONCE(port->cut) ? &entry->gid : NULL;
}

const struct vhca_gid *vdev_port_find(struct vdev_port *port, const u8 *raw, u32 index)
{
	for (u32 i = 0; i < VHCA_MAX_GIDS; i++) {
		const struct vhca_gid *gid = vdev_port_gid(port, index + i);

		if (gid && !memcmp(gid->raw, raw, sizeof(gid->raw)))
			return gid;
	}
	return NULL;
}

const struct vhca_gid *vdev_port_gid_on(struct vdev_port *port, u32 interface)
{
	for (u32 i = 0; i < VHCA_MAX_GIDS; i++) {
		const struct vhca_gid *gid = vdev_port_gid(port, i);

		if (gid && gid->interface == interface)
			return gid;
	}
	return NULL;
}

/* NULL matches anything. */
struct wanted {
	u64 network;
	const u8 *raw;
	const u32 *interface;
};

static bool answers_at(struct vdev_port *port, u32 index, const struct wanted *wanted)
{
	const struct vhca_gid *gid = vdev_port_gid(port, index);

	return gid && gid->network == wanted->network &&
	       (!wanted->interface || gid->interface == *wanted->interface) &&
	       (!wanted->raw || !memcmp(gid->raw, wanted->raw, sizeof(gid->raw)));
}

static bool search_port(struct vdev_port *port, const struct wanted *wanted,
			struct vdev_route *route)
{
	for (u32 i = 0; i < VHCA_MAX_GIDS; i++) {
		if (answers_at(port, i, wanted)) {
			*route = (struct vdev_route) { .port = port->number, .gid_index = i };
			return true;
		}
	}
	return false;
}

static struct vdev_port *search(struct vdev_port *from, const struct wanted *wanted,
				struct vdev_route *route)
{
	struct vdev_port *port = xa_load(&ports, route->port);
	unsigned long number;

	if (port && answers_at(port, route->gid_index, wanted))
		return port;

	/* Ports can share an address. The nearest wins. */
	if (from && search_port(from, wanted, route))
		return from;
	xa_for_each(&ports, number, port)
		if (search_port(port, wanted, route))
			return port;
	return NULL;
}

struct vdev_port *vdev_port_route(struct vdev_port *from, const u8 *dgid, u64 network,
				  struct vdev_route *route)
{
	return search(from, &(struct wanted) { network, dgid }, route);
}

struct vdev_port *vdev_port_behind(struct vdev_rx *rx, const u8 *dgid)
{
	const u32 *interface = rx->is_loopback ? NULL : &rx->interface;

	return search(NULL, &(struct wanted) { rx->network, dgid, interface }, &rx->route);
}

struct vdev_port *vdev_port_next(u32 number, u64 network)
{
	struct vdev_route unused;
	struct vdev_port *port;
	unsigned long index;

	xa_for_each_start(&ports, index, port, number + 1)
		if (search_port(port, &(struct wanted) { network }, &unused))
			return port;
	return NULL;
}

static void replace_gid(struct vdev_port *port, u32 index, struct vdev_gid *entry)
{
	/* Commands come one at a time. */
	struct vdev_gid *old = rcu_replace_pointer(port->gids[index], entry, true);

	vdev_void_memos();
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
	vdev_void_memos();
	return VHCA_OK;
}

void vdev_set_wired(struct vdev *vdev, bool wired)
{
	WRITE_ONCE(vdev->port.wired, wired);
	vdev_void_memos();
}

enum vhca_status vdev_port_set_mtu(struct vdev *vdev, struct vhca_command *cmd)
{
	if (!vdev_mtu_is_valid(cmd->value))
		return VHCA_BAD_PARAMETER;
	WRITE_ONCE(vdev->port.mtu, cmd->value);
	return VHCA_OK;
}

/* Numbers start at 1, so that a zeroed route leads nowhere. */
bool vdev_port_plug(struct vdev_port *port)
{
	port->mtu = VHCA_MAX_MTU;
	return !xa_alloc(&ports, &port->number, port, XA_LIMIT(1, INT_MAX), GFP_KERNEL);
}

void vdev_port_unplug(struct vdev_port *port)
{
	xa_erase(&ports, port->number);
	vdev_void_memos();
	synchronize_rcu();
	for (u32 i = 0; i < VHCA_MAX_GIDS; i++)
		replace_gid(port, i, NULL);
}
