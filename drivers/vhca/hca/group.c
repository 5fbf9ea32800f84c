// SPDX-License-Identifier: GPL-2.0

#include <linux/if_vlan.h>
#include <linux/igmp.h>
#include <linux/inetdevice.h>
#include <net/addrconf.h>
#include <net/ipv6.h>

#include "cmd.h"
#include "group.h"

/* A group that has QPs of ours; under the RTNL. */
struct group {
	struct list_head link;
	struct in6_addr address;
	u32 members;
	struct list_head listeners;
};

/*
 * The netdev or one of its VLANs, on which we have joined a group. The membership is in its IPv4
 * or IPv6 state, which a change of namespace or a small MTU replaces. We must leave only the
 * state that we joined.
 */
struct listener {
	struct list_head link;
	struct in_device *ipv4;
	struct inet6_dev *ipv6;
};

static bool is_dead(const struct listener *listener)
{
	return listener->ipv4 ? listener->ipv4->dead : listener->ipv6->dead;
}

static void stop_listening(struct group *group, struct listener *listener)
{
	if (listener->ipv4) {
		if (!is_dead(listener))
			ip_mc_dec_group(listener->ipv4, group->address.s6_addr32[3]);
		in_dev_put(listener->ipv4);
	} else if (IS_REACHABLE(CONFIG_IPV6)) {
		if (!is_dead(listener))
			ipv6_dev_mc_dec(listener->ipv6->dev, &group->address);
		in6_dev_put(listener->ipv6);
	}
	list_del(&listener->link);
	kfree(listener);
}

/* If this fails, the real netdev's next event brings another try. */
static void listen_on(struct group *group, struct net_device *netdev)
{
	struct listener *listener;

	list_for_each_entry(listener, &group->listeners, link)
		if ((listener->ipv4 ? listener->ipv4->dev : listener->ipv6->dev) == netdev)
			return;

	listener = kzalloc(sizeof(*listener), GFP_KERNEL);
	if (!listener)
		return;
	if (ipv6_addr_v4mapped(&group->address)) {
		listener->ipv4 = in_dev_get(netdev);
		if (listener->ipv4)
			ip_mc_inc_group(listener->ipv4, group->address.s6_addr32[3]);
	} else if (IS_REACHABLE(CONFIG_IPV6) && ipv6_addr_is_multicast(&group->address) &&
		   !ipv6_dev_mc_inc(netdev, &group->address)) {
		listener->ipv6 = in6_dev_get(netdev);
	}
	if (listener->ipv4 || listener->ipv6)
		list_add(&listener->link, &group->listeners);
	else
		kfree(listener);
}

static void keep_listening(struct group *group, struct net_device *netdev)
{
	struct listener *listener, *next;
	struct net_device *vlan;

	list_for_each_entry_safe(listener, next, &group->listeners, link)
		if (is_dead(listener))
			stop_listening(group, listener);

	listen_on(group, netdev);
	for_each_netdev(dev_net(netdev), vlan)
		if (is_vlan_dev(vlan) && vlan_dev_real_dev(vlan) == netdev)
			listen_on(group, vlan);
}

static void free_group(struct group *group)
{
	struct listener *listener, *next;

	list_for_each_entry_safe(listener, next, &group->listeners, link)
		stop_listening(group, listener);
	list_del(&group->link);
	kfree(group);
}

static struct group *find_group(struct vhca_dev *dev, const union ib_gid *gid)
{
	struct group *group;

	ASSERT_RTNL();
	list_for_each_entry(group, &dev->groups, link)
		if (!memcmp(&group->address, gid, sizeof(*gid)))
			return group;
	return NULL;
}

void vhca_groups_follow_netdev(struct vhca_dev *dev)
{
	struct group *group;

	ASSERT_RTNL();
	list_for_each_entry(group, &dev->groups, link)
		keep_listening(group, dev->bus->netdev);
}

void vhca_groups_stop(struct vhca_dev *dev)
{
	struct group *group, *next;

	rtnl_lock();
	list_for_each_entry_safe(group, next, &dev->groups, link)
		free_group(group);
	rtnl_unlock();
}

/* Not under the RTNL, since a command may have to wait. */
static int change_group(struct ib_qp *ibqp, enum vhca_opcode opcode, const union ib_gid *gid)
{
	struct vhca_command cmd = { .opcode = opcode, .object = ibqp->qp_num };

	memcpy(cmd.gid.raw, gid->raw, sizeof(cmd.gid.raw));
	return vhca_cmd(to_vhca(ibqp->device), &cmd);
}

/* Takes @spare, so that nothing can fail once the device has the member. */
static void add_member(struct vhca_dev *dev, const union ib_gid *gid, struct group *spare)
{
	struct group *group;

	rtnl_lock();
	group = find_group(dev, gid);
	if (group) {
		kfree(spare);
	} else {
		group = spare;
		memcpy(&group->address, gid, sizeof(*gid));
		INIT_LIST_HEAD(&group->listeners);
		list_add(&group->link, &dev->groups);
	}
	group->members++;
	keep_listening(group, dev->bus->netdev);
	rtnl_unlock();
}

/*
 * RoCE has no LIDs, but ib_uverbs takes another @lid for another membership, and will end
 * each. So the device must refuse a member, or the second detach would fail and pin the QP.
 */
static int vhca_attach_mcast(struct ib_qp *ibqp, union ib_gid *gid, u16 lid)
{
	struct group *spare = kzalloc(sizeof(*spare), GFP_KERNEL);
	int err;

	if (!spare)
		return -ENOMEM;

	err = change_group(ibqp, VHCA_CMD_ATTACH_MCAST, gid);
	if (err) {
		kfree(spare);
		return err;
	}
	add_member(to_vhca(ibqp->device), gid, spare);
	return 0;
}

static int vhca_detach_mcast(struct ib_qp *ibqp, union ib_gid *gid, u16 lid)
{
	int err = change_group(ibqp, VHCA_CMD_DETACH_MCAST, gid);
	struct group *group;

	if (err)
		return err;

	rtnl_lock();
	/* A device that is lost lets anyone leave. */
	group = find_group(to_vhca(ibqp->device), gid);
	if (group && !--group->members)
		free_group(group);
	rtnl_unlock();
	return 0;
}

const struct ib_device_ops vhca_group_ops = {
	.attach_mcast = vhca_attach_mcast,
	.detach_mcast = vhca_detach_mcast,
};
