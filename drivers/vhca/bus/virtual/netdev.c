// SPDX-License-Identifier: GPL-2.0
/* A virtual device's own netdev. It holds the device's addresses, and carries no packets. */

#include <linux/etherdevice.h>
#include <linux/rtnetlink.h>
#include <net/rtnetlink.h>

#include "virtual.h"

/* Enough for the largest path MTU. */
#define JUMBO_MTU 9000

static netdev_tx_t vhca_netdev_xmit(struct sk_buff *skb, struct net_device *netdev)
{
	dev_kfree_skb_any(skb);
	return NETDEV_TX_OK;
}

static const struct net_device_ops netdev_ops = {
	.ndo_start_xmit = vhca_netdev_xmit,
};

/* Without a setup function, "ip link" can delete such a netdev but not add one. */
static struct rtnl_link_ops link_ops = {
	.kind = KBUILD_MODNAME,
	.dellink = unregister_netdevice_queue,
};

static void vhca_netdev_setup(struct net_device *netdev)
{
	u8 address[ETH_ALEN];

	ether_setup(netdev);
	netdev->netdev_ops = &netdev_ops;
	netdev->rtnl_link_ops = &link_ops;
	netdev->needs_free_netdev = true;
	netdev->flags |= IFF_NOARP;
	netdev->priv_flags |= IFF_NO_QUEUE;
	netdev->mtu = JUMBO_MTU;
	netdev->max_mtu = JUMBO_MTU;

	/* The GUID and GID 0 derive from this address. Marked as random, udev would replace it. */
	eth_random_addr(address);
	eth_hw_addr_set(netdev, address);
}

struct net_device *vhca_netdev_create(struct device *parent)
{
	struct net_device *netdev = alloc_netdev(0, "vhcanet%d", NET_NAME_ENUM, vhca_netdev_setup);
	int err;

	if (!netdev)
		return ERR_PTR(-ENOMEM);
	SET_NETDEV_DEV(netdev, parent);

	rtnl_lock();
	err = register_netdevice(netdev);
	if (err) {
		rtnl_unlock();
		free_netdev(netdev);
		return ERR_PTR(err);
	}
	dev_hold(netdev);
	err = dev_open(netdev, NULL);
	rtnl_unlock();

	if (err) {
		vhca_netdev_destroy(netdev);
		return ERR_PTR(err);
	}
	return netdev;
}

/* The user may have deleted the netdev already, and is then waiting for this reference. */
void vhca_netdev_destroy(struct net_device *netdev)
{
	rtnl_lock();
	if (netdev->reg_state == NETREG_REGISTERED)
		unregister_netdevice(netdev);
	dev_put(netdev);
	rtnl_unlock();
}

int __init vhca_netdev_init(void)
{
	return rtnl_link_register(&link_ops);
}

void vhca_netdev_exit(void)
{
	rtnl_link_unregister(&link_ops);
}
