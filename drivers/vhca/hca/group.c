// SPDX-License-Identifier: GPL-2.0

#include <linux/igmp.h>
#include <linux/inetdevice.h>
#include <net/addrconf.h>
#include <net/ipv6.h>

#include "cmd.h"
#include "group.h"

/*
 * A group that the netdev listens to for our QPs; under the RTNL. The netdev counts its
 * listeners in its IPv4 or IPv6 state. Those die with a change of namespace or a small MTU,
 * and we must not leave their successors, which have not counted us.
 */
struct listener {
	struct list_head link;
	struct in6_addr group;
	u32 members;
	struct in_device *ipv4;
	struct inet6_dev *ipv6;
};

static void stop_listening(struct listener *listener)
{
	if (listener->ipv4) {
		if (!listener->ipv4->dead)
			ip_mc_dec_group(listener->ipv4, listener->group.s6_addr32[3]);
		in_dev_put(listener->ipv4);
	} else if (IS_REACHABLE(CONFIG_IPV6) && listener->ipv6) {
		if (!listener->ipv6->dead)
			ipv6_dev_mc_dec(listener->ipv6->dev, &listener->group);
		in6_dev_put(listener->ipv6);
	}
	listener->ipv4 = NULL;
	listener->ipv6 = NULL;
}

static void keep_listening(struct listener *listener, struct net_device *netdev)
{
	if ((listener->ipv4 && !listener->ipv4->dead) || (listener->ipv6 && !listener->ipv6->dead))
		return;

	stop_listening(listener);
	if (ipv6_addr_v4mapped(&listener->group)) {
		listener->ipv4 = in_dev_get(netdev);
		if (listener->ipv4)
			ip_mc_inc_group(listener->ipv4, listener->group.s6_addr32[3]);
	} else if (IS_REACHABLE(CONFIG_IPV6) && ipv6_addr_is_multicast(&listener->group) &&
		   !ipv6_dev_mc_inc(netdev, &listener->group)) {
		listener->ipv6 = in6_dev_get(netdev);
	}
}

static void free_listener(struct listener *listener)
{
	stop_listening(listener);
	list_del(&listener->link);
	kfree(listener);
}

static struct listener *find_listener(struct vhca_dev *dev, const union ib_gid *gid)
{
	struct listener *listener;

	ASSERT_RTNL();
	list_for_each_entry(listener, &dev->listeners, link)
		if (!memcmp(&listener->group, gid, sizeof(*gid)))
			return listener;
	return NULL;
}

void vhca_groups_follow_netdev(struct vhca_dev *dev)
{
	struct listener *listener;

	ASSERT_RTNL();
	list_for_each_entry(listener, &dev->listeners, link)
		keep_listening(listener, dev->bus->netdev);
}

void vhca_groups_stop(struct vhca_dev *dev)
{
	struct listener *listener, *next;

	rtnl_lock();
	list_for_each_entry_safe(listener, next, &dev->listeners, link)
		free_listener(listener);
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
static void add_member(struct vhca_dev *dev, const union ib_gid *gid, struct listener *spare)
{
	struct listener *listener;

	rtnl_lock();
	listener = find_listener(dev, gid);
	if (listener) {
		kfree(spare);
	} else {
		listener = spare;
		memcpy(&listener->group, gid, sizeof(*gid));
		list_add(&listener->link, &dev->listeners);
	}
	listener->members++;
	keep_listening(listener, dev->bus->netdev);
	rtnl_unlock();
}

/*
 * RoCE has no LIDs, but ib_uverbs takes another @lid for another membership, and will end
 * each. So the device must refuse a member, or the second detach would fail and pin the QP.
 */
static int vhca_attach_mcast(struct ib_qp *ibqp, union ib_gid *gid, u16 lid)
{
	struct listener *spare = kzalloc(sizeof(*spare), GFP_KERNEL);
	int err;

	if (!spare)
		return -ENOMEM;

	err = change_group(ibqp, VHCA_CMD_JOIN_GROUP, gid);
	if (err) {
		kfree(spare);
		return err;
	}
	add_member(to_vhca(ibqp->device), gid, spare);
	return 0;
}

static int vhca_detach_mcast(struct ib_qp *ibqp, union ib_gid *gid, u16 lid)
{
	int err = change_group(ibqp, VHCA_CMD_LEAVE_GROUP, gid);
	struct listener *listener;

	if (err)
		return err;

	rtnl_lock();
	/* A device that is lost lets anyone leave. */
	listener = find_listener(to_vhca(ibqp->device), gid);
	if (listener && !--listener->members)
		free_listener(listener);
	rtnl_unlock();
	return 0;
}

const struct ib_device_ops vhca_group_ops = {
	.attach_mcast = vhca_attach_mcast,
	.detach_mcast = vhca_detach_mcast,
};
