// SPDX-License-Identifier: GPL-2.0

#include <linux/etherdevice.h>
#include <linux/rtnetlink.h>

#include "netdev.h"

/* Enough for the largest path MTU. */
#define JUMBO_MTU 9000

static netdev_tx_t drop_packet(struct sk_buff *skb, struct net_device *netdev)
{
	dev_kfree_skb_any(skb);
	return NETDEV_TX_OK;
}

static const struct net_device_ops netdev_ops = {
	.ndo_start_xmit = drop_packet,
};

static void netdev_setup(struct net_device *netdev)
{
	u8 address[ETH_ALEN];

	ether_setup(netdev);
	netdev->netdev_ops = &netdev_ops;
	netdev->flags |= IFF_NOARP;
	netdev->priv_flags |= IFF_NO_QUEUE;
	netdev->mtu = JUMBO_MTU;
	netdev->max_mtu = JUMBO_MTU;

	/* Not marked as random, or udev would replace it: the GUID and GID 0 come from it. */
	eth_random_addr(address);
	eth_hw_addr_set(netdev, address);
}

struct net_device *vhca_netdev_create(struct device *parent)
{
	struct net_device *netdev = alloc_netdev(0, "vhcanet%d", NET_NAME_ENUM, netdev_setup);
	int err;

	if (!netdev)
		return ERR_PTR(-ENOMEM);
	SET_NETDEV_DEV(netdev, parent);

	err = register_netdev(netdev);
	if (err) {
		free_netdev(netdev);
		return ERR_PTR(err);
	}

	rtnl_lock();
	err = dev_open(netdev, NULL);
	rtnl_unlock();
	if (err) {
		vhca_netdev_destroy(netdev);
		return ERR_PTR(err);
	}
	return netdev;
}

void vhca_netdev_destroy(struct net_device *netdev)
{
	unregister_netdev(netdev);
	free_netdev(netdev);
}
