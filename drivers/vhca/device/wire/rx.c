// SPDX-License-Identifier: GPL-2.0
/* Finding the QP that a packet is for. Nothing in a packet is trusted. */

#include "device/transport/ip.h"
#include "wire.h"

/* In a cache of where a QP's peer is: it sends packets, and not bursts. */
#define SENDS_PACKETS ((void *)1)

struct vdev_rx_packet {
	const u8 *bytes;
	u32 size;
	u32 ip_size;
	u8 source[VDEV_GID_SIZE];
	u8 destination[VDEV_GID_SIZE];
	struct vdev_packet parsed;
	struct vdev_datagram datagram;
};

/* If the peer hands its bursts over directly, a packet with its address is forged. */
static bool vdev_wire_rx_peer_sends_packets(struct vdev_qp *qp, struct vdev_cache *cache)
{
	if (!vdev_cache_hit(cache, qp->attr.dest_qpn)) {
		struct vdev *remote = vdev_port_route_qp(qp, &(struct vdev_route) {});

		/* If only one end is forced onto the wire, the replies to it go that way too. */
		if (!remote || vdev_port_forces_wire(qp->vdev) || vdev_port_forces_wire(remote))
			cache->entry = SENDS_PACKETS;
		else
			cache->entry = remote;
	}
	return cache->entry == SENDS_PACKETS;
}

/* Whether a connected QP takes the packet, which is counted if not. Under the lock of @cache. */
static bool vdev_wire_rx_accept(struct vdev_qp *qp, struct vdev_cache *cache,
				struct vdev_rx_packet *packet)
{
	struct vdev_burst *burst = &packet->parsed.burst;

	if (!vdev_qp_can_receive(qp)) {
		vdev_count(qp->vdev, VHCA_COUNT_BAD_QP);
		return false;
	}
	if (memcmp(qp->attr.dgid, packet->source, VDEV_GID_SIZE) ||
	    memcmp(qp->attr.sgid, packet->destination, VDEV_GID_SIZE) ||
	    !vdev_wire_rx_peer_sends_packets(qp, cache)) {
		vdev_count(qp->vdev, VHCA_COUNT_BAD_SOURCE);
		return false;
	}

	/* The sender's MTU, as far as the packet shows it: all but a last packet are full. */
	burst->mtu = burst->flags & VDEV_LAST ? max(burst->length, qp->attr.mtu) : burst->length;
	if (!vdev_port_fits(qp->vdev, qp->type, burst))
		return false;
	if (burst->kind == VDEV_RESERVED) {
		vdev_count(qp->vdev, VHCA_COUNT_BAD_OPCODE);
	} else if (!vdev_burst_fits(burst, qp->attr.mtu)) {
		vdev_count(qp->vdev, VHCA_COUNT_BAD_LENGTH);
		if (qp->monitor)
			qp->monitor->bad_length(qp, burst);
	}
	return true;
}

/* Returns false if the adapter has no such QP. */
static bool vdev_wire_rx_connected(struct vdev *vdev, struct vdev_rx_packet *packet)
{
	struct vdev_qp *qp = vdev_table_find(&vdev->qps, packet->parsed.qpn);

	if (!qp || qp->type != packet->parsed.type || vdev_ip_is_multicast(packet->destination))
		return false;

	if (packet->parsed.burst.kind < VDEV_ACK) {
		spin_lock_bh(&qp->rq.lock);
		if (vdev_wire_rx_accept(qp, &vdev_wire_qp(qp)->request_source, packet))
			vdev_response_receive(qp, &packet->parsed);
		spin_unlock_bh(&qp->rq.lock);
		return true;
	}

	spin_lock_bh(&qp->sq.lock);
	if (vdev_wire_rx_accept(qp, &vdev_wire_qp(qp)->reply_source, packet) &&
	    vdev_qp_state(qp) != VHCA_QPS_RTR) {
		vdev_requester_receive(qp, &packet->parsed.burst);
		vdev_engine_defer(qp, VDEV_JOB_PASS);
	}
	spin_unlock_bh(&qp->sq.lock);
	return true;
}

/* Returns false if the adapter has no such QP. */
static bool vdev_wire_rx_datagram(struct vdev *vdev, struct vdev_rx_packet *packet, u16 vlan)
{
	struct vdev_packet *parsed = &packet->parsed;
	enum vdev_outcome unused;

	packet->datagram = (struct vdev_datagram) {
		.vlan = vlan,
		.source_qpn = parsed->source_qpn,
		.qkey = parsed->qkey,
	};
	memcpy(vdev_ip_place_in_grh(&packet->datagram, packet->ip_size), packet->bytes,
	       packet->ip_size);
	parsed->burst.datagram = &packet->datagram;
	parsed->burst.mtu = VHCA_MAX_MTU;

	if (!vdev_ip_is_multicast(packet->destination))
		return vdev_datagram_to_qp(vdev, parsed->qpn, &parsed->burst, &unused);
	return parsed->qpn == VHCA_MULTICAST_QPN &&
	       vdev_datagram_to_group(vdev, packet->destination, &parsed->burst, &unused);
}

/* @gid is the one that the packet is for, or for a multicast any GID of the netdev. */
static void vdev_wire_rx(struct vdev *vdev, const struct vhca_gid *gid,
			 struct vdev_rx_packet *packet)
{
	const struct vdev_burst *burst = &packet->parsed.burst;
	enum vhca_counter result;
	bool has_qp;

	packet->parsed = (struct vdev_packet) {};
	result = vdev_roce_read(&packet->parsed, packet->bytes, packet->size, packet->ip_size);
	vdev_count(vdev, result);
	if (result != VHCA_COUNT_PACKETS_RECEIVED)
		return;

	vdev_port_count_rx(vdev, vdev_traffic_of_packet(burst->kind == VDEV_ATOMIC_RESPONSE ?
							0 : burst->length));
	if (vdev_ip_is_multicast(packet->destination))
		vdev_count(vdev, VHCA_COUNT_RX_MULTICASTS);
	if (packet->parsed.type == VHCA_QP_UD)
		has_qp = vdev_wire_rx_datagram(vdev, packet, gid->vlan);
	else
		has_qp = vdev_wire_rx_connected(vdev, packet);
	if (!has_qp)
		vdev_count(vdev, VHCA_COUNT_BAD_QP);
}

static void vdev_wire_rx_multicast(const struct vdev_rx *rx, struct vdev_rx_packet *packet)
{
	struct vdev *vdev = NULL;

	/* The members on this host have already had what was sent from this host. */
	if (vdev_port_route(NULL, packet->source, rx->network, &(struct vdev_route) {}))
		return;

	while ((vdev = vdev_port_next(vdev, rx->network))) {
		const struct vhca_gid *gid = vdev_port_gid_on(vdev, rx->interface);

		if (gid && vdev_port_is_wired(vdev))
			vdev_wire_rx(vdev, gid, packet);
	}
}

void vdev_receive(struct vdev_rx *rx, const u8 *bytes, u32 size)
{
	const struct vhca_gid *gid = NULL;
	struct vdev_rx_packet packet;
	struct vdev *vdev;

	packet.bytes = bytes;
	packet.size = size;
	packet.ip_size = vdev_ip_read(bytes, size, packet.source, packet.destination);
	if (!packet.ip_size)
		return;
	if (vdev_ip_is_multicast(packet.destination)) {
		vdev_wire_rx_multicast(rx, &packet);
		return;
	}

	vdev = vdev_port_route_rx(rx, packet.destination);
	if (vdev && (vdev_port_is_wired(vdev) || rx->is_loopback))
		gid = vdev_port_find_gid(vdev, packet.destination, rx->route.gid_index);
	if (gid)
		vdev_wire_rx(vdev, gid, &packet);
}
