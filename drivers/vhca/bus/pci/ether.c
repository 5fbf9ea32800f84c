// SPDX-License-Identifier: GPL-2.0

#include <linux/etherdevice.h>
#include <linux/if_vlan.h>

#include "ether.h"

/* One direction. The ring is the device's to write, so we keep our own copy of each slot. */
struct lane {
	struct vhca_frame_ring *ring;
	enum dma_data_direction direction;
	u32 posted;
	u32 reaped;
	struct {
		struct sk_buff *skb;
		dma_addr_t dma;
		u32 size;
	} buffers[VHCA_FRAME_SLOTS];
};

struct vhca_ether {
	struct vhca_channel *channel;
	struct napi_struct napi;
	struct lane transmit;	/* under the netdev's transmit lock */
	struct lane receive;	/* the poll's */
};

static bool is_full(const struct lane *lane)
{
	return lane->posted - lane->reaped == VHCA_FRAME_SLOTS;
}

static bool has_finished_one(const struct lane *lane)
{
	return lane->reaped != lane->posted &&
	       lane->reaped != vhca_progress_done(&lane->ring->progress);
}

/* Takes @skb in any case. */
static bool post(struct vhca_ether *ether, struct lane *lane, struct sk_buff *skb, u32 size)
{
	struct device *device = &ether->channel->pdev->dev;
	dma_addr_t dma = dma_map_single(device, skb->data, size, lane->direction);
	u32 slot = lane->posted % VHCA_FRAME_SLOTS;

	if (dma_mapping_error(device, dma)) {
		dev_kfree_skb_any(skb);
		return false;
	}
	lane->buffers[slot].skb = skb;
	lane->buffers[slot].dma = dma;
	lane->buffers[slot].size = size;
	lane->ring->slots[slot] = (struct vhca_frame_slot) { .dma = dma, .length = size };
	vhca_progress_post(&lane->ring->progress, ++lane->posted);
	return true;
}

static struct sk_buff *reap(struct vhca_ether *ether, struct lane *lane)
{
	u32 slot = lane->reaped++ % VHCA_FRAME_SLOTS;

	dma_unmap_single(&ether->channel->pdev->dev, lane->buffers[slot].dma,
			 lane->buffers[slot].size, lane->direction);
	return lane->buffers[slot].skb;
}

static netdev_tx_t transmit(struct sk_buff *skb, struct net_device *netdev)
{
	struct vhca_ether *ether = netdev_priv(netdev);
	u32 length = skb->len;

	/* A device that is lost must not hold up the socket. */
	skb_orphan(skb);
	if (!post(ether, &ether->transmit, skb, length)) {
		netdev->stats.tx_dropped++;
		return NETDEV_TX_OK;
	}
	netdev->stats.tx_packets++;
	netdev->stats.tx_bytes += length;
	if (is_full(&ether->transmit))
		netif_stop_queue(netdev);
	vhca_channel_alert(ether->channel);
	return NETDEV_TX_OK;
}

static void free_sent(struct net_device *netdev)
{
	struct netdev_queue *queue = netdev_get_tx_queue(netdev, 0);
	struct vhca_ether *ether = netdev_priv(netdev);

	__netif_tx_lock(queue, smp_processor_id());
	while (has_finished_one(&ether->transmit)) {
		dev_consume_skb_any(reap(ether, &ether->transmit));
		netif_tx_wake_queue(queue);
	}
	__netif_tx_unlock(queue);
}

static void refill(struct net_device *netdev)
{
	struct vhca_ether *ether = netdev_priv(netdev);

	while (!is_full(&ether->receive)) {
		struct sk_buff *skb = __netdev_alloc_skb_ip_align(netdev, VHCA_MAX_FRAME,
								  GFP_ATOMIC | __GFP_NOWARN);

		if (!skb || !post(ether, &ether->receive, skb, VHCA_MAX_FRAME))
			break;
	}
}

static void receive_one(struct net_device *netdev)
{
	struct vhca_ether *ether = netdev_priv(netdev);
	struct lane *lane = &ether->receive;
	u32 length = READ_ONCE(lane->ring->slots[lane->reaped % VHCA_FRAME_SLOTS].length);
	struct sk_buff *skb = reap(ether, lane);

	if (length < ETH_HLEN || length > VHCA_MAX_FRAME || !netif_running(netdev)) {
		netdev->stats.rx_dropped++;
		dev_kfree_skb_any(skb);
		return;
	}
	netdev->stats.rx_packets++;
	netdev->stats.rx_bytes += length;
	skb_put(skb, length);
	skb->protocol = eth_type_trans(skb, netdev);
	netif_receive_skb(skb);
}

static int poll(struct napi_struct *napi, int budget)
{
	struct vhca_ether *ether = netdev_priv(napi->dev);
	int count = 0;

	free_sent(napi->dev);
	for (; count < budget && has_finished_one(&ether->receive); count++)
		receive_one(napi->dev);
	refill(napi->dev);
	/* Without a buffer, no interrupt would bring us back. */
	if (ether->receive.posted == ether->receive.reaped)
		return budget;
	if (count < budget)
		napi_complete_done(napi, count);
	return count;
}

void vhca_ether_interrupt(struct net_device *netdev)
{
	napi_schedule(&((struct vhca_ether *)netdev_priv(netdev))->napi);
}

void vhca_ether_start(struct net_device *netdev)
{
	struct vhca_ether *ether = netdev_priv(netdev);

	napi_enable(&ether->napi);
	/* Its first run posts the buffers. */
	local_bh_disable();
	napi_schedule(&ether->napi);
	local_bh_enable();
	netif_wake_queue(netdev);
	netif_carrier_on(netdev);
}

static void empty(struct vhca_ether *ether, struct lane *lane)
{
	while (lane->reaped != lane->posted)
		kfree_skb(reap(ether, lane));
	lane->posted = 0;
	lane->reaped = 0;
}

void vhca_ether_stop(struct net_device *netdev)
{
	struct vhca_ether *ether = netdev_priv(netdev);

	netif_carrier_off(netdev);
	napi_disable(&ether->napi);
	netif_tx_disable(netdev);
	empty(ether, &ether->transmit);
	empty(ether, &ether->receive);
}

static const struct net_device_ops netdev_ops = {
	.ndo_start_xmit = transmit,
	.ndo_validate_addr = eth_validate_addr,
};

struct net_device *vhca_ether_alloc(struct vhca_channel *channel)
{
	struct device *device = &channel->pdev->dev;
	struct vhca_ether *ether;
	struct net_device *netdev = devm_alloc_etherdev(device, sizeof(*ether));
	u8 address[ETH_ALEN];

	if (!netdev)
		return NULL;

	ether = netdev_priv(netdev);
	ether->channel = channel;
	ether->transmit.ring = &channel->exchange->transmit;
	ether->transmit.direction = DMA_TO_DEVICE;
	ether->receive.ring = &channel->exchange->receive;
	ether->receive.direction = DMA_FROM_DEVICE;
	netif_napi_add(netdev, &ether->napi, poll);

	SET_NETDEV_DEV(netdev, device);
	strscpy(netdev->name, "vhcanet%d", sizeof(netdev->name));
	netdev->netdev_ops = &netdev_ops;
	netdev->max_mtu = VHCA_MAX_FRAME - VLAN_ETH_HLEN;
	netdev->mtu = netdev->max_mtu;
	memcpy_fromio(address, channel->registers->mac, sizeof(address));
	eth_hw_addr_set(netdev, address);
	return netdev;
}
