// SPDX-License-Identifier: GPL-2.0

#include <linux/igmp.h>
#include <linux/inetdevice.h>
#include <net/addrconf.h>
#include <net/ipv6.h>

#include "cmd.h"
#include "group.h"

/* The netdev counts its listeners, and tells the network. */
static void listen_on(struct net_device *netdev, const struct in6_addr *group, bool joins)
{
	struct in_device *ipv4 = __in_dev_get_rtnl(netdev);

	if (ipv6_addr_v4mapped(group) && ipv4) {
		if (joins)
			ip_mc_inc_group(ipv4, group->s6_addr32[3]);
		else
			ip_mc_dec_group(ipv4, group->s6_addr32[3]);
	} else if (IS_REACHABLE(CONFIG_IPV6) && ipv6_addr_is_multicast(group)) {
		if (joins)
			ipv6_dev_mc_inc(netdev, group);
		else
			ipv6_dev_mc_dec(netdev, group);
	}
}

static int change_group(struct ib_qp *ibqp, enum vhca_opcode opcode, const union ib_gid *gid)
{
	struct vhca_command cmd = { .opcode = opcode, .object = ibqp->qp_num };
	struct vhca_dev *dev = to_vhca(ibqp->device);
	struct in6_addr group;
	int err;

	memcpy(cmd.gid.raw, gid->raw, sizeof(cmd.gid.raw));
	memcpy(&group, gid->raw, sizeof(group));
	rtnl_lock();
	err = vhca_cmd(dev, &cmd);
	if (!err)
		listen_on(dev->bus->netdev, &group, opcode == VHCA_CMD_JOIN_GROUP);
	rtnl_unlock();
	return err;
}

/*
 * RoCE has no LIDs, but ib_uverbs takes another @lid for another membership, and will end
 * each. So the device must refuse a member, or the second detach would fail and pin the QP.
 */
static int vhca_attach_mcast(struct ib_qp *ibqp, union ib_gid *gid, u16 lid)
{
	return change_group(ibqp, VHCA_CMD_JOIN_GROUP, gid);
}

static int vhca_detach_mcast(struct ib_qp *ibqp, union ib_gid *gid, u16 lid)
{
	return change_group(ibqp, VHCA_CMD_LEAVE_GROUP, gid);
}

const struct ib_device_ops vhca_group_ops = {
	.attach_mcast = vhca_attach_mcast,
	.detach_mcast = vhca_detach_mcast,
};
