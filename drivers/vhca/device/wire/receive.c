// SPDX-License-Identifier: GPL-2.0
/* Finding the QP that a packet is for. Nothing in a packet is trusted. */

#include "device/carrier.h"
#include "device/datagram.h"
#include "device/group.h"
#include "device/qp.h"
#include "roce.h"

struct arrival {
	const u8 *bytes;
	u32 size;
	u32 ip_size;
	u8 source[VDEV_GID_SIZE];
	u8 destination[VDEV_GID_SIZE];
	struct vdev_frame frame;
	struct vdev_envelope envelope;
};

static void fill_envelope(struct arrival *arrival, const struct vhca_gid *ours)
{
	struct vdev_envelope *envelope = &arrival->envelope;
	struct vdev_frame *frame = &arrival->frame;

	*envelope = (struct vdev_envelope) {
		.network = arrival->ip_size == VDEV_IPV4_SIZE ? VHCA_CQE_IPV4 : VHCA_CQE_IPV6,
		.vlan = ours->vlan,
		.source_qpn = frame->source_qpn,
		.qkey = frame->qkey,
	};
	memcpy(envelope->header + sizeof(envelope->header) - arrival->ip_size, arrival->bytes,
	       arrival->ip_size);
	frame->packet.envelope = envelope;
	frame->packet.mtu = VHCA_MAX_MTU;
}

/* Under the lock of the half that has @route. Counts the packet if the QP does not take it. */
static bool takes(struct vdev_qp *qp, struct vdev_memo *route, struct arrival *arrival)
{
	struct vdev_packet *packet = &arrival->frame.packet;

	if (!vdev_qp_receives(qp)) {
		vdev_count(qp->vdev, VHCA_COUNT_BAD_QP);
		return false;
	}
	if (memcmp(qp->attr.dgid, arrival->source, VDEV_GID_SIZE) ||
	    memcmp(qp->attr.sgid, arrival->destination, VDEV_GID_SIZE) ||
	    !vdev_carrier_takes_packets(qp, route)) {
		vdev_count(qp->vdev, VHCA_COUNT_BAD_SOURCE);
		return false;
	}

	/* What the sender's MTU must be, for vdev_packet_fits() to judge. */
	packet->mtu = packet->flags & VDEV_LAST ? max(packet->length, qp->attr.mtu) :
						  packet->length;
	if (!vdev_carrier_fits_port(qp->vdev, qp->type, packet))
		return false;
	if (packet->kind == VDEV_RESERVED) {
		vdev_count(qp->vdev, VHCA_COUNT_BAD_OPCODE);
	} else if (!vdev_packet_fits(packet, qp->attr.mtu)) {
		vdev_count(qp->vdev, VHCA_COUNT_BAD_LENGTH);
		if (qp->ledger && packet->kind < VDEV_ACK)
			vdev_check_request_length(qp, packet);
	}
	return true;
}

static void deliver_reply(struct vdev_qp *qp, struct arrival *arrival)
{
	spin_lock_bh(&qp->sq.lock);
	if (takes(qp, &qp->sq.peer_route, arrival) && vdev_qp_state(qp) != VHCA_QPS_RTR) {
		vdev_requester_take(qp, &arrival->frame.packet);
		WRITE_ONCE(qp->sq.awaits_follow_up, true);
		vdev_tasklet_schedule(&qp->follow_up);
	}
	spin_unlock_bh(&qp->sq.lock);
}

static void deliver_request(struct vdev_qp *qp, struct arrival *arrival)
{
	spin_lock_bh(&qp->rq.lock);
	if (takes(qp, &qp->rq.peer_route, arrival))
		vdev_answers_receive(qp, &arrival->frame);
	spin_unlock_bh(&qp->rq.lock);
}

/* Returns false if the adapter has no such QP. */
static bool deliver(struct vdev *vdev, u32 qpn, struct arrival *arrival)
{
	const struct vdev_frame *frame = &arrival->frame;
	enum vdev_outcome unused;
	struct vdev_qp *qp;

	if (frame->type == VHCA_QP_UD)
		return vdev_datagram_hand_over(vdev, qpn, &frame->packet, &unused);

	qp = vdev_table_find(&vdev->qps, qpn);
	if (!qp || qp->type != frame->type)
		return false;
	if (frame->packet.kind >= VDEV_ACK)
		deliver_reply(qp, arrival);
	else
		deliver_request(qp, arrival);
	return true;
}

static bool deliver_to_group(struct vdev *vdev, struct arrival *arrival)
{
	const struct vdev_group *group = vdev_group_find(vdev, arrival->destination);
	bool found = false;

	if (arrival->frame.type != VHCA_QP_UD || arrival->frame.qpn != VHCA_MULTICAST_QPN)
		return false;
	for (u32 i = 0; group && i < VHCA_MAX_MCAST_QPS; i++)
		found |= deliver(vdev, READ_ONCE(group->qpns[i]), arrival);
	return found;
}

/* @ours is the address that the packet came to, or one on the link that it came from. */
static void arrive(struct vdev *vdev, const struct vhca_gid *ours, struct arrival *arrival)
{
	struct vdev_frame *frame = &arrival->frame;
	enum vhca_counter verdict;

	*frame = (struct vdev_frame) {};
	verdict = vdev_frame_read(frame, arrival->bytes, arrival->size, arrival->ip_size);
	vdev_count(vdev, verdict);
	if (verdict != VHCA_COUNT_PACKETS_RECEIVED)
		return;

	if (frame->type == VHCA_QP_UD)
		fill_envelope(arrival, ours);
	if (!(vdev_gid_is_multicast(arrival->destination) ? deliver_to_group(vdev, arrival) :
							    deliver(vdev, frame->qpn, arrival)))
		vdev_count(vdev, VHCA_COUNT_BAD_QP);
}

static void arrive_everywhere(const struct vdev_rx *rx, struct arrival *arrival)
{
	struct vdev_route unused = {};

	/* What this host sends, its members have had already. */
	if (vdev_port_route(NULL, arrival->source, rx->network, &unused))
		return;

	for (struct vdev_port *port = vdev_port_next(0, rx->network); port;
	     port = vdev_port_next(port->number, rx->network)) {
		const struct vhca_gid *ours = vdev_port_gid_on(port, rx->interface);

		if (ours && vdev_port_is_wired(port))
			arrive(vdev_of_port(port), ours, arrival);
	}
}

void vdev_receive(struct vdev_rx *rx, const u8 *bytes, u32 size)
{
	const struct vhca_gid *ours = NULL;
	struct arrival arrival;
	struct vdev_port *port;

	arrival.bytes = bytes;
	arrival.size = size;
	arrival.ip_size = vdev_ip_read(bytes, size, arrival.source, arrival.destination);
	if (!arrival.ip_size)
		return;
	if (vdev_gid_is_multicast(arrival.destination)) {
		arrive_everywhere(rx, &arrival);
		return;
	}

	port = vdev_port_behind(rx, arrival.destination);
	if (port && (vdev_port_is_wired(port) || rx->is_loopback))
		ours = vdev_port_find(port, arrival.destination, rx->route.gid_index);
	if (ours)
		arrive(vdev_of_port(port), ours, &arrival);
}
