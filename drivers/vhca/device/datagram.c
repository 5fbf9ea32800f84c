// SPDX-License-Identifier: GPL-2.0

#include "carrier.h"
#include "datagram.h"
#include "group.h"
#include "qp.h"
#include "wire/roce.h"

#define FRAMING_SIZE (VDEV_UDP_SIZE + VDEV_BTH_SIZE + VDEV_DETH_SIZE + VDEV_ICRC_SIZE)

static bool read_address(struct vdev_qp *qp, struct vhca_av *address)
{
	vdev_ring_read(&qp->sq.ring, qp->sq.at.wqe_index, offsetof(struct vhca_send_wqe, av),
		       address, sizeof(*address));
	return address->valid && address->pdn == qp->pdn;
}

/* The IP header that the packet would have on a wire. The envelope starts out zeroed. */
static void write_header(const struct vdev_packet *packet)
{
	u32 length = FRAMING_SIZE + (packet->flags & VDEV_IMMEDIATE ? sizeof(packet->imm) : 0) +
		     round_up(packet->length, 4);
	struct vdev_envelope *envelope = packet->envelope;
	u32 size = vdev_ip_size(&envelope->path);

	envelope->network = size == VDEV_IPV4_SIZE ? VHCA_CQE_IPV4 : VHCA_CQE_IPV6;
	vdev_ip_write(envelope->header + sizeof(envelope->header) - size, size, &envelope->path,
		      length);
}

static enum vdev_outcome no_peer(struct vdev_qp *qp)
{
	vdev_count(qp->vdev, VHCA_COUNT_DROPPED_NO_PEER);
	return VDEV_NO_REPLY;
}

enum vdev_outcome vdev_datagram_send(struct vdev_carrier *carrier)
{
	struct vdev_qp *qp = carrier->qp;
	const struct vhca_wqe_control *control = &qp->sq.wqe.control;
	struct vdev_envelope envelope = { .source_qpn = qp->object.name };
	const struct vhca_gid *source;
	struct vhca_av address;
	enum vdev_outcome outcome;

	if (!read_address(qp, &address))
		return VDEV_BAD_ADDRESS;
	source = vdev_port_gid(&qp->vdev->port, address.sgid_index);
	if (!source)
		return no_peer(qp);

	envelope.path.source = *source;
	memcpy(envelope.path.destination, address.dgid, sizeof(address.dgid));
	envelope.path.flow_label = address.flow_label;
	envelope.path.hop_limit = address.hop_limit;
	envelope.path.traffic_class = address.traffic_class;
	envelope.path.service_level = address.service_level;
	envelope.destination_qpn = control->destination.qpn & VHCA_MAX_QPN;
	envelope.qkey = control->destination.qkey & VHCA_OWN_QKEY ? qp->attr.qkey :
								    control->destination.qkey;
	carrier->request.envelope = &envelope;
	write_header(&carrier->request);
	outcome = vdev_carrier_send(carrier);
	carrier->request.envelope = NULL;
	return outcome;
}

/*
 * What precedes an IPv4 header has no meaning. Under a check it starts as an IPv6 header would.
 * The members of a group share the envelope, so each gets it written anew.
 */
static void fill_before_ipv4(struct vdev_envelope *envelope, bool poisoned)
{
	if (envelope->network == VHCA_CQE_IPV4)
		memset(envelope->header, poisoned ? 0x66 : 0,
		       sizeof(envelope->header) - VDEV_IPV4_SIZE);
}

bool vdev_datagram_hand_over(struct vdev *vdev, u32 qpn, const struct vdev_packet *request,
			     enum vdev_outcome *outcome)
{
	struct vdev_qp *peer = vdev_table_find(&vdev->qps, qpn);

	if (!peer || !vdev_qp_is_datagram(peer))
		return false;

	spin_lock(&peer->rq.lock);
	fill_before_ipv4(request->envelope, peer->ledger);
	*outcome = vdev_responder_receive(peer, request, NULL);
	spin_unlock(&peer->rq.lock);
	return true;
}

static enum vdev_outcome multicast(struct vdev_carrier *carrier, const struct vdev_packet *request)
{
	const struct vdev_path *path = &request->envelope->path;
	enum vdev_outcome outcome = VDEV_NO_REPLY;
	bool found = carrier->on_wire && vdev_gid_is_multicast(path->destination);

	if (found && vdev_wire_send_request(carrier->qp, request) == VDEV_UNREADABLE)
		return VDEV_UNREADABLE;

	for (struct vdev_port *port = vdev_port_next(0, path->source.network); port;
	     port = vdev_port_next(port->number, path->source.network)) {
		struct vdev *vdev = vdev_of_port(port);
		const struct vdev_group *group = vdev_group_find(vdev, path->destination);

		for (u32 i = 0; group && i < VHCA_MAX_MCAST_QPS; i++) {
			found |= vdev_datagram_hand_over(vdev, READ_ONCE(group->qpns[i]), request,
							 &outcome);
			if (outcome == VDEV_UNREADABLE)
				return outcome;
		}
	}
	if (!found)
		no_peer(carrier->qp);
	return VDEV_MULTICAST;
}

enum vdev_outcome vdev_datagram_deliver(struct vdev_carrier *carrier,
					const struct vdev_packet *request)
{
	struct vdev_envelope *envelope = request->envelope;
	const struct vdev_path *path = &envelope->path;
	struct vdev_qp *qp = carrier->qp;
	const struct vhca_gid *theirs;
	enum vdev_outcome outcome;
	struct vdev_port *port;

	if (envelope->destination_qpn == VHCA_MULTICAST_QPN)
		return multicast(carrier, request);

	port = vdev_port_route(&qp->vdev->port, path->destination, path->source.network,
			       &qp->sq.route);
	if (carrier->on_wire && (!port || vdev_carrier_is_forced(qp->vdev)))
		return vdev_wire_send_request(qp, request);

	theirs = port ? vdev_port_gid(port, qp->sq.route.gid_index) : NULL;
	if (!theirs)
		return no_peer(qp);
	envelope->vlan = theirs->vlan;
	if (vdev_datagram_hand_over(vdev_of_port(port), envelope->destination_qpn, request,
				    &outcome))
		return outcome;
	return no_peer(qp);
}
