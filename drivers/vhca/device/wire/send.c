// SPDX-License-Identifier: GPL-2.0
/* Cutting a run into packets. */

#include "device/carrier.h"
#include "device/qp.h"
#include "roce.h"

#define PAUSE_NS (500 * NSEC_PER_USEC)
#define FIRST_SOURCE_PORT 0xc000

/* One flow keeps one port, and so one way through a network. */
static u16 source_port(const struct vdev_path *path, u32 qpn, u32 peer_qpn)
{
	u64 flow = path->flow_label & VDEV_FLOW_LABEL_MASK;

	if (!flow) {
		flow = (u64)qpn * peer_qpn;
		flow ^= flow >> 20;
		flow = (flow ^ flow >> 40) & VDEV_FLOW_LABEL_MASK;
	}
	return FIRST_SOURCE_PORT | (flow ^ flow >> 14);
}

/* Makes the frame the packet of @run that starts at @offset. */
static void cut(struct vdev_frame *frame, const struct vdev_packet *run, u32 offset)
{
	struct vdev_packet *packet = &frame->packet;
	bool ends_run;

	packet->length = min(run->length - offset, run->mtu);
	packet->payload.offset = run->payload.offset + offset;
	ends_run = offset + packet->length == run->length;
	packet->flags = (offset ? 0 : run->flags & VDEV_FIRST) |
			(ends_run ? run->flags & ~VDEV_FIRST : 0);
	frame->wants_ack = ends_run && frame->type == VHCA_QP_RC && run->kind < VDEV_ACK;
}

static enum vdev_outcome send_packets(struct vdev_tx *tx, struct vdev_frame *frame,
				      const struct vdev_path *path, u16 port, u32 *sent)
{
	struct vdev_packet *packet = &frame->packet, run = *packet;
	u32 ip_size = vdev_ip_size(path), offset = 0;

	do {
		struct vdev_layout layout;
		struct vdev_buffer room = {};

		cut(frame, &run, offset);
		layout = vdev_frame_layout(frame, ip_size);
		room.offset = layout.payload_at;
		room.bytes = vdev_tx_prepare(tx, layout.size);
		/* Without memory the rest is lost, which a network may also do. */
		if (!room.bytes)
			break;
		if (vdev_buffer_copy(&room, &packet->payload, packet->length))
			return VDEV_UNREADABLE;
		vdev_frame_write(room.bytes, frame, &layout, path, port);
		vdev_tx_send(tx);
		++*sent;
		offset += packet->length;
		packet->psn = vdev_psn_add(packet->psn, 1);
	} while (offset < run.length);
	return VDEV_NO_REPLY;
}

/* The frame's packet is a whole run at first. */
static enum vdev_outcome send_run(struct vdev_qp *qp, struct vdev_frame *frame,
				  const struct vdev_path *path)
{
	u16 port = source_port(path, qp->object.name, frame->qpn);
	enum vdev_outcome outcome;
	struct vdev_tx tx;
	u32 sent = 0;

	if (!vdev_carrier_fits_port(qp->vdev, frame->type, &frame->packet))
		return VDEV_NO_REPLY;
	if (vdev_gid_is_ipv4(path->source.raw) != vdev_gid_is_ipv4(path->destination) ||
	    !vdev_tx_open(&tx, qp->vdev->host, &path->source, path->destination, port)) {
		vdev_count(qp->vdev, VHCA_COUNT_NO_ROUTE);
		return VDEV_NO_REPLY;
	}
	vdev_tx_set_priority(&tx, path->service_level & VDEV_PRIORITY_MASK);
	outcome = send_packets(&tx, frame, path, port, &sent);
	vdev_tx_close(&tx);
	vdev_host_count(qp->vdev->host, VHCA_COUNT_PACKETS_SENT, sent);
	return outcome;
}

enum vdev_outcome vdev_wire_send(struct vdev_qp *qp, const struct vdev_packet *run, u32 msn)
{
	const struct vhca_qp_attr *attr = &qp->attr;
	const struct vhca_gid *source =
		vdev_port_find(&qp->vdev->port, attr->sgid, attr->sgid_index);
	struct vdev_frame frame = { *run, .type = qp->type, .qpn = attr->dest_qpn, .msn = msn };
	struct vdev_path path = {
		.flow_label = attr->flow_label,
		.hop_limit = attr->hop_limit,
		.traffic_class = attr->traffic_class,
		.service_level = attr->service_level,
	};

	if (!source) {
		vdev_count(qp->vdev, VHCA_COUNT_NO_ROUTE);
		return VDEV_NO_REPLY;
	}
	path.source = *source;
	memcpy(path.destination, attr->dgid, sizeof(path.destination));
	return send_run(qp, &frame, &path);
}

enum vdev_outcome vdev_wire_send_request(struct vdev_qp *qp, const struct vdev_packet *request)
{
	const struct vdev_envelope *envelope = request->envelope;
	struct vdev_frame frame;

	if (!envelope)
		return vdev_wire_send(qp, request, 0);

	frame = (struct vdev_frame) {
		.packet = *request,
		.type = VHCA_QP_UD,
		.qpn = envelope->destination_qpn,
		.qkey = envelope->qkey,
		.source_qpn = envelope->source_qpn,
	};
	return send_run(qp, &frame, &envelope->path);
}

void vdev_wire_pause(struct vdev_qp *qp)
{
	vdev_count(qp->vdev, VHCA_COUNT_PAUSES);
	vdev_timer_start(&qp->pause, PAUSE_NS);
}
