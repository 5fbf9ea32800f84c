// SPDX-License-Identifier: GPL-2.0
/*
 * Multicast groups. The device has each group's QPs, and the driver joins the group on the netdev
 * and its VLANs, so that the network delivers the group's packets.
 */

#include <linux/if_vlan.h>
#include <linux/igmp.h>
#include <linux/inetdevice.h>
#include <net/addrconf.h>
#include <net/ipv6.h>

#include "verbs.h"

/* A multicast group to which QPs of this device are attached; under the RTNL. */
struct vhca_mcast_group {
	struct list_head link;
	struct in6_addr address;
	u32 members;
	struct list_head joins;
};

/*
 * A group's membership on the netdev or on one of its VLANs. It lives in that netdev's IPv4 or IPv6
 * state, which a change of namespace or a small MTU replaces. The driver must leave the group only
 * in the state in which it joined.
 */
struct vhca_mcast_join {
	struct list_head link;
	struct in_device *ipv4;
	struct inet6_dev *ipv6;
};

static bool vhca_mcast_is_dead(const struct vhca_mcast_join *join)
{
	return join->ipv4 ? join->ipv4->dead : join->ipv6->dead;
}

static void vhca_mcast_leave(struct vhca_mcast_group *group, struct vhca_mcast_join *join)
{
	if (join->ipv4) {
		if (!vhca_mcast_is_dead(join))
			ip_mc_dec_group(join->ipv4, group->address.s6_addr32[3]);
		in_dev_put(join->ipv4);
	} else if (IS_REACHABLE(CONFIG_IPV6)) {
		if (!vhca_mcast_is_dead(join))
			ipv6_dev_mc_dec(join->ipv6->dev, &group->address);
		in6_dev_put(join->ipv6);
	}
	list_del(&join->link);
	kfree(join);
}

static bool vhca_mcast_is_on_port(struct vhca_dev *dev, struct net_device *netdev)
{
	return netdev == dev->bus->netdev ||
	       (is_vlan_dev(netdev) && vlan_dev_real_dev(netdev) == dev->bus->netdev);
}

/* Joins @group on @netdev, unless it has. After a failure, the netdev's next event tries again. */
static void vhca_mcast_join_on(struct vhca_mcast_group *group, struct net_device *netdev)
{
	struct vhca_mcast_join *join;

	list_for_each_entry(join, &group->joins, link)
		if ((join->ipv4 ? join->ipv4->dev : join->ipv6->dev) == netdev)
			return;

	join = kzalloc(sizeof(*join), GFP_KERNEL);
	if (!join)
		return;
	if (ipv6_addr_v4mapped(&group->address)) {
		join->ipv4 = in_dev_get(netdev);
		if (join->ipv4)
			ip_mc_inc_group(join->ipv4, group->address.s6_addr32[3]);
	} else if (IS_REACHABLE(CONFIG_IPV6) && ipv6_addr_is_multicast(&group->address) &&
		   !ipv6_dev_mc_inc(netdev, &group->address)) {
		join->ipv6 = in6_dev_get(netdev);
	}
	if (join->ipv4 || join->ipv6)
		list_add(&join->link, &group->joins);
	else
		kfree(join);
}

static void vhca_mcast_free_group(struct vhca_mcast_group *group)
{
	struct vhca_mcast_join *join, *next;

	list_for_each_entry_safe(join, next, &group->joins, link)
		vhca_mcast_leave(group, join);
	list_del(&group->link);
	kfree(group);
}

static struct vhca_mcast_group *vhca_mcast_find_group(struct vhca_dev *dev, const union ib_gid *gid)
{
	struct vhca_mcast_group *group;

	ASSERT_RTNL();
	list_for_each_entry(group, &dev->mcast_groups, link)
		if (!memcmp(&group->address, gid, sizeof(*gid)))
			return group;
	return NULL;
}

/* Joins all groups again where a netdev's state was replaced, and on VLANs that are new. */
void vhca_mcast_follow_netdev(struct vhca_dev *dev)
{
	struct vhca_mcast_join *join, *next;
	struct vhca_mcast_group *group;
	struct net_device *netdev;

	ASSERT_RTNL();
	if (list_empty(&dev->mcast_groups))
		return;

	list_for_each_entry(group, &dev->mcast_groups, link)
		list_for_each_entry_safe(join, next, &group->joins, link)
			if (vhca_mcast_is_dead(join))
				vhca_mcast_leave(group, join);

	for_each_netdev(dev_net(dev->bus->netdev), netdev)
		if (vhca_mcast_is_on_port(dev, netdev))
			list_for_each_entry(group, &dev->mcast_groups, link)
				vhca_mcast_join_on(group, netdev);
}

/* Frees the groups of QPs that a kernel consumer has leaked. */
void vhca_mcast_free_leaked(struct vhca_dev *dev)
{
	struct vhca_mcast_group *group, *next;

	rtnl_lock();
	list_for_each_entry_safe(group, next, &dev->mcast_groups, link)
		vhca_mcast_free_group(group);
	rtnl_unlock();
}

/* Not under the RTNL, since a command may have to wait. */
static int vhca_mcast_cmd(struct ib_qp *ibqp, enum vhca_opcode opcode, const union ib_gid *gid)
{
	struct vhca_command cmd = { .opcode = opcode, .object = ibqp->qp_num };

	memcpy(cmd.gid.raw, gid->raw, sizeof(cmd.gid.raw));
	if (opcode == VHCA_CMD_DETACH_MCAST)
		return vhca_cmd_unless_lost(vhca_to_dev(ibqp->device), &cmd);
	return vhca_cmd(vhca_to_dev(ibqp->device), &cmd);
}

/* Uses or frees @spare, which is allocated early: nothing may fail once the device has the QP. */
static void vhca_mcast_add_member(struct vhca_dev *dev, const union ib_gid *gid,
				  struct vhca_mcast_group *spare)
{
	struct vhca_mcast_group *group;
	struct net_device *netdev;

	rtnl_lock();
	group = vhca_mcast_find_group(dev, gid);
	if (group) {
		kfree(spare);
	} else {
		group = spare;
		memcpy(&group->address, gid, sizeof(*gid));
		INIT_LIST_HEAD(&group->joins);
		list_add(&group->link, &dev->mcast_groups);
	}
	group->members++;
	for_each_netdev(dev_net(dev->bus->netdev), netdev)
		if (vhca_mcast_is_on_port(dev, netdev))
			vhca_mcast_join_on(group, netdev);
	rtnl_unlock();
}

/*
 * RoCE has no LIDs, but ib_uverbs counts an attach with another @lid as another membership, and
 * will detach each. So the device must refuse a QP that is a member already, or the second detach
 * would fail and the QP could never be destroyed.
 */
static int vhca_mcast_attach(struct ib_qp *ibqp, union ib_gid *gid, u16 lid)
{
	struct vhca_mcast_group *spare = kzalloc(sizeof(*spare), GFP_KERNEL);
	int err;

	if (!spare)
		return -ENOMEM;

	err = vhca_mcast_cmd(ibqp, VHCA_CMD_ATTACH_MCAST, gid);
	if (err) {
		kfree(spare);
		return err;
	}
	vhca_mcast_add_member(vhca_to_dev(ibqp->device), gid, spare);
	return 0;
}

static int vhca_mcast_detach(struct ib_qp *ibqp, union ib_gid *gid, u16 lid)
{
	int err = vhca_mcast_cmd(ibqp, VHCA_CMD_DETACH_MCAST, gid);
	struct vhca_mcast_group *group;

	if (err)
		return err;

	rtnl_lock();
	/* With a device that is lost any detach succeeds, so the group may not exist. */
	group = vhca_mcast_find_group(vhca_to_dev(ibqp->device), gid);
	if (group && !--group->members)
		vhca_mcast_free_group(group);
	rtnl_unlock();
	return 0;
}

const struct ib_device_ops vhca_mcast_ops = {
	.attach_mcast = vhca_mcast_attach,
	.detach_mcast = vhca_mcast_detach,
};
