// SPDX-License-Identifier: GPL-2.0
/* A PCI function's netdev, which carries all traffic but RDMA: ARP, TCP and the rest. */

#include <linux/etherdevice.h>
#include <linux/if_vlan.h>

#include "pci.h"

/* The frames of one direction. The device can write to the ring, so @buffers has a copy. */
struct vhca_ether_queue {
	struct vhca_frame_ring *ring;
	enum dma_data_direction direction;
	u32 posted;
	u32 taken;
	struct {
		struct sk_buff *skb;
		dma_addr_t dma;
		u32 size;
	} buffers[VHCA_FRAME_SLOTS];
};

struct vhca_ether {
	struct vhca_channel *channel;
	struct napi_struct napi;
	struct vhca_ether_queue tx;	/* under the netdev's transmit lock */
	struct vhca_ether_queue rx;	/* only the NAPI poll uses it */
};

static bool vhca_ether_is_full(const struct vhca_ether_queue *queue)
{
	return queue->posted - queue->taken == VHCA_FRAME_SLOTS;
}

static bool vhca_ether_has_done(const struct vhca_ether_queue *queue)
{
	return queue->taken != queue->posted &&
	       queue->taken != vhca_progress_done(&queue->ring->progress);
}

/* Consumes @skb, even on failure. */
static bool vhca_ether_post(struct vhca_ether *ether, struct vhca_ether_queue *queue,
			    struct sk_buff *skb, u32 size)
{
	struct device *device = &ether->channel->pdev->dev;
	dma_addr_t dma = dma_map_single(device, skb->data, size, queue->direction);
	u32 slot = queue->posted % VHCA_FRAME_SLOTS;

	if (dma_mapping_error(device, dma)) {
		dev_kfree_skb_any(skb);
		return false;
	}
	queue->buffers[slot].skb = skb;
	queue->buffers[slot].dma = dma;
	queue->buffers[slot].size = size;
	queue->ring->slots[slot] = (struct vhca_frame_slot) { .dma = dma, .length = size };
	vhca_progress_post(&queue->ring->progress, ++queue->posted);
	return true;
}

static struct sk_buff *vhca_ether_take(struct vhca_ether *ether, struct vhca_ether_queue *queue)
{
	u32 slot = queue->taken++ % VHCA_FRAME_SLOTS;

	dma_unmap_single(&ether->channel->pdev->dev, queue->buffers[slot].dma,
			 queue->buffers[slot].size, queue->direction);
	return queue->buffers[slot].skb;
}

static netdev_tx_t vhca_ether_xmit(struct sk_buff *skb, struct net_device *netdev)
{
	struct vhca_ether *ether = netdev_priv(netdev);
	u32 length = skb->len;

	/* A device that is lost must not keep the socket's send buffer charged. */
	skb_orphan(skb);
	if (!vhca_ether_post(ether, &ether->tx, skb, length)) {
		netdev->stats.tx_dropped++;
		return NETDEV_TX_OK;
	}
	netdev->stats.tx_packets++;
	netdev->stats.tx_bytes += length;
	if (vhca_ether_is_full(&ether->tx))
		netif_stop_queue(netdev);
	vhca_channel_notify(ether->channel);
	return NETDEV_TX_OK;
}

static void vhca_ether_free_sent(struct net_device *netdev)
{
	struct netdev_queue *txq = netdev_get_tx_queue(netdev, 0);
	struct vhca_ether *ether = netdev_priv(netdev);

	__netif_tx_lock(txq, smp_processor_id());
	while (vhca_ether_has_done(&ether->tx)) {
		dev_consume_skb_any(vhca_ether_take(ether, &ether->tx));
		netif_tx_wake_queue(txq);
	}
	__netif_tx_unlock(txq);
}

static void vhca_ether_refill(struct net_device *netdev)
{
	struct vhca_ether *ether = netdev_priv(netdev);

	while (!vhca_ether_is_full(&ether->rx)) {
		struct sk_buff *skb = __netdev_alloc_skb_ip_align(netdev, VHCA_MAX_FRAME,
								  GFP_ATOMIC | __GFP_NOWARN);

		if (!skb || !vhca_ether_post(ether, &ether->rx, skb, VHCA_MAX_FRAME))
			break;
	}
}

static void vhca_ether_receive_one(struct net_device *netdev)
{
	struct vhca_ether *ether = netdev_priv(netdev);
	struct vhca_ether_queue *queue = &ether->rx;
	u32 length = READ_ONCE(queue->ring->slots[queue->taken % VHCA_FRAME_SLOTS].length);
	struct sk_buff *skb = vhca_ether_take(ether, queue);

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

static int vhca_ether_poll(struct napi_struct *napi, int budget)
{
	struct vhca_ether *ether = netdev_priv(napi->dev);
	int count = 0;

	vhca_ether_free_sent(napi->dev);
	for (; count < budget && vhca_ether_has_done(&ether->rx); count++)
		vhca_ether_receive_one(napi->dev);
	vhca_ether_refill(napi->dev);
	/* With no buffer posted no interrupt would come, so keep polling. */
	if (ether->rx.posted == ether->rx.taken)
		return budget;
	if (count < budget)
		napi_complete_done(napi, count);
	return count;
}

void vhca_ether_interrupt(struct net_device *netdev)
{
	napi_schedule(&((struct vhca_ether *)netdev_priv(netdev))->napi);
}

/* After the channel has started. */
void vhca_ether_start(struct net_device *netdev)
{
	struct vhca_ether *ether = netdev_priv(netdev);

	napi_enable(&ether->napi);
	/* The first poll posts the receive buffers. */
	local_bh_disable();
	napi_schedule(&ether->napi);
	local_bh_enable();
	netif_wake_queue(netdev);
	netif_carrier_on(netdev);
}

static void vhca_ether_drain(struct vhca_ether *ether, struct vhca_ether_queue *queue)
{
	while (queue->taken != queue->posted)
		kfree_skb(vhca_ether_take(ether, queue));
	queue->posted = 0;
	queue->taken = 0;
}

/* After the channel has stopped. */
void vhca_ether_stop(struct net_device *netdev)
{
	struct vhca_ether *ether = netdev_priv(netdev);

	netif_carrier_off(netdev);
	napi_disable(&ether->napi);
	netif_tx_disable(netdev);
	vhca_ether_drain(ether, &ether->tx);
	vhca_ether_drain(ether, &ether->rx);
}

static const struct net_device_ops netdev_ops = {
	.ndo_start_xmit = vhca_ether_xmit,
	.ndo_validate_addr = eth_validate_addr,
};

/* The netdev is not registered yet, and is freed on unbinding. NULL without memory. */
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
	ether->tx.ring = &channel->exchange->transmit;
	ether->tx.direction = DMA_TO_DEVICE;
	ether->rx.ring = &channel->exchange->receive;
	ether->rx.direction = DMA_FROM_DEVICE;
	netif_napi_add(netdev, &ether->napi, vhca_ether_poll);

	SET_NETDEV_DEV(netdev, device);
	strscpy(netdev->name, "vhcanet%d", sizeof(netdev->name));
	netdev->netdev_ops = &netdev_ops;
	netdev->max_mtu = VHCA_MAX_FRAME - VLAN_ETH_HLEN;
	netdev->mtu = netdev->max_mtu;
	memcpy_fromio(address, channel->registers->mac, sizeof(address));
	eth_hw_addr_set(netdev, address);
	return netdev;
}
