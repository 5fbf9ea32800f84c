// SPDX-License-Identifier: GPL-2.0
/* An adapter's one port: its link and its GIDs, and finding the adapter that has a GID. */

#include "transport.h"

/* All adapters on this host, by port.number. */
static DEFINE_XARRAY_ALLOC(vdev_ports);

const struct vhca_gid *vdev_port_gid(struct vdev *vdev, u32 index)
{
	struct vdev_gid *entry = rcu_dereference(vdev->port.gids[index % VHCA_MAX_GIDS]);

	return entry && READ_ONCE(vdev->port.up) && !(READ_ONCE(vdev->health) & VHCA_PORT_CUT) ?
	       &entry->gid : NULL;
}

const struct vhca_gid *vdev_port_find_gid(struct vdev *vdev, const u8 *raw, u32 index)
{
	for (u32 i = 0; i < VHCA_MAX_GIDS; i++) {
		const struct vhca_gid *gid = vdev_port_gid(vdev, index + i);

		if (gid && !memcmp(gid->raw, raw, sizeof(gid->raw)))
			return gid;
	}
	return NULL;
}

const struct vhca_gid *vdev_port_gid_on(struct vdev *vdev, u32 interface)
{
	for (u32 i = 0; i < VHCA_MAX_GIDS; i++) {
		const struct vhca_gid *gid = vdev_port_gid(vdev, i);

		if (gid && gid->interface == interface)
			return gid;
	}
	return NULL;
}

/* A pointer that is NULL matches anything. */
struct vdev_gid_query {
	u64 network;
	const u8 *raw;
	const u32 *interface;
};

static bool vdev_port_matches(struct vdev *vdev, u32 index, const struct vdev_gid_query *query)
{
	const struct vhca_gid *gid = vdev_port_gid(vdev, index);

	return gid && gid->network == query->network &&
	       (!query->interface || gid->interface == *query->interface) &&
	       (!query->raw || !memcmp(gid->raw, query->raw, sizeof(gid->raw)));
}

static bool vdev_port_has(struct vdev *vdev, const struct vdev_gid_query *query,
			  struct vdev_route *route)
{
	for (u32 i = 0; i < VHCA_MAX_GIDS; i++) {
		if (vdev_port_matches(vdev, i, query)) {
			*route = (struct vdev_route) { .port = vdev->port.number, .gid_index = i };
			return true;
		}
	}
	return false;
}

static struct vdev *vdev_port_search(struct vdev *from, const struct vdev_gid_query *query,
				     struct vdev_route *route)
{
	struct vdev *vdev = xa_load(&vdev_ports, route->port);
	unsigned long number;

	if (vdev && vdev_port_matches(vdev, route->gid_index, query))
		return vdev;

	/* Adapters can share a GID, and then the sender's own is meant. */
	if (from && vdev_port_has(from, query, route))
		return from;
	xa_for_each(&vdev_ports, number, vdev)
		if (vdev_port_has(vdev, query, route))
			return vdev;
	return NULL;
}

struct vdev *vdev_port_route(struct vdev *from, const u8 *dgid, u64 network,
			     struct vdev_route *route)
{
	return vdev_port_search(from, &(struct vdev_gid_query) { network, dgid }, route);
}

struct vdev *vdev_port_route_qp(struct vdev_qp *qp, struct vdev_route *route)
{
	const struct vhca_gid *source = vdev_port_sgid(qp);

	return source ? vdev_port_route(qp->vdev, qp->attr.dgid, source->network, route) : NULL;
}

struct vdev *vdev_port_route_rx(struct vdev_rx *rx, const u8 *dgid)
{
	struct vdev_gid_query query = { rx->network, dgid,
					rx->is_loopback ? NULL : &rx->interface };

	return vdev_port_search(NULL, &query, &rx->route);
}

struct vdev *vdev_port_next(struct vdev *previous, u64 network)
{
	struct vdev_route unused;
	unsigned long number;
	struct vdev *vdev;

	xa_for_each_start(&vdev_ports, number, vdev, previous ? previous->port.number + 1 : 0)
		if (vdev_port_has(vdev, &(struct vdev_gid_query) { network }, &unused))
			return vdev;
	return NULL;
}

void vdev_port_count_too_long(struct vdev *vdev, enum vhca_qp_type type,
			      const struct vdev_burst *burst)
{
	if (type == VHCA_QP_RC)
		vdev_count(vdev, VHCA_COUNT_BAD_LENGTH);
	else if (burst->flags & VDEV_FIRST)
		vdev_count(vdev, VHCA_COUNT_DROPPED_INVALID);
}

static void vdev_port_replace_gid(struct vdev *vdev, u32 index, struct vdev_gid *entry)
{
	/* Commands run one at a time, so this needs no lock. */
	struct vdev_gid *old = rcu_replace_pointer(vdev->port.gids[index], entry, true);

	vdev_cache_invalidate_all();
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
	vdev_port_replace_gid(vdev, cmd->object, entry);
	return VHCA_OK;
}

enum vhca_status vdev_port_del_gid(struct vdev *vdev, struct vhca_command *cmd)
{
	if (cmd->object >= VHCA_MAX_GIDS)
		return VHCA_BAD_OBJECT;
	vdev_port_replace_gid(vdev, cmd->object, NULL);
	return VHCA_OK;
}

enum vhca_status vdev_port_set_link(struct vdev *vdev, struct vhca_command *cmd)
{
	WRITE_ONCE(vdev->port.up, cmd->value);
	vdev_cache_invalidate_all();
	return VHCA_OK;
}

enum vhca_status vdev_port_set_mtu(struct vdev *vdev, struct vhca_command *cmd)
{
	if (!vdev_mtu_is_valid(cmd->value))
		return VHCA_BAD_PARAMETER;
	WRITE_ONCE(vdev->port.mtu, cmd->value);
	return VHCA_OK;
}

/* Numbers start at 1, so that a zeroed struct vdev_route names no port. */
bool vdev_port_register(struct vdev *vdev)
{
	vdev->port.mtu = VHCA_MAX_MTU;
	return !xa_alloc(&vdev_ports, &vdev->port.number, vdev, XA_LIMIT(1, INT_MAX), GFP_KERNEL);
}

void vdev_port_unregister(struct vdev *vdev)
{
	xa_erase(&vdev_ports, vdev->port.number);
	vdev_cache_invalidate_all();
	synchronize_rcu();
	for (u32 i = 0; i < VHCA_MAX_GIDS; i++)
		vdev_port_replace_gid(vdev, i, NULL);
}
