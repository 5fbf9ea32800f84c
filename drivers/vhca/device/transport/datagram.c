// SPDX-License-Identifier: GPL-2.0
/* UD: addressing a datagram, and delivering it to one QP or to a multicast group. */

#include "ip.h"
#include "transport.h"

/* As the start of a GRH, this byte says IPv6. */
#define GRH_POISON 0x66

static void vdev_datagram_explain(struct vdev_qp *qp, const struct vdev_burst *request,
				  enum vhca_reason reason)
{
	if (unlikely(qp->monitor))
		qp->monitor->unroutable(qp, request, reason);
}

static enum vdev_outcome vdev_datagram_no_peer(struct vdev_qp *qp, const struct vdev_burst *request,
					       enum vhca_reason reason)
{
	vdev_datagram_explain(qp, request, reason);
	vdev_qp_count(qp, VHCA_COUNT_DROPPED_NO_PEER);
	return VDEV_NO_REPLY;
}

bool vdev_datagram_prepare(struct vdev_xmit *xmit, struct vdev_datagram *datagram,
			   enum vdev_outcome *outcome)
{
	struct vdev_qp *qp = xmit->qp;
	const struct vhca_wqe_control *control = &qp->sq.wqe.control;
	u32 qkey = control->destination.qkey, ip_size, udp_length;
	const struct vhca_gid *source;
	struct vhca_av av;

	vdev_sq_read_av(&qp->sq, qp->sq.wqe_index, &av);
	if (!av.valid || av.pdn != qp->pdn) {
		*outcome = VDEV_BAD_AV;
		return false;
	}
	source = vdev_port_gid(qp->vdev, av.sgid_index);
	if (!source) {
		*outcome = vdev_datagram_no_peer(qp, NULL, VHCA_REASON_LINK);
		return false;
	}

	*datagram = (struct vdev_datagram) {
		.path = { *source, {}, av.flow_label, av.hop_limit, av.traffic_class,
			  av.service_level },
		.destination_qpn = control->destination.qpn & VHCA_MAX_QPN,
		.source_qpn = qp->object.number,
		.qkey = qkey & VHCA_OWN_QKEY ? qp->attr.qkey : qkey,
	};
	memcpy(datagram->path.destination, av.dgid, sizeof(av.dgid));

	/* The receiver gets the IP header that the packet would have on a wire. */
	ip_size = vdev_ip_size(&datagram->path);
	udp_length = IB_UDP_BYTES + IB_BTH_BYTES + IB_DETH_BYTES + IB_ICRC_BYTES +
		     (xmit->request.flags & VDEV_IMMEDIATE ? sizeof(xmit->request.imm) : 0) +
		     round_up(xmit->request.length, 4);
	vdev_ip_write(vdev_ip_place_in_grh(datagram, ip_size), ip_size, &datagram->path,
		      udp_length);
	return true;
}

bool vdev_datagram_to_qp(struct vdev *vdev, u32 qpn, const struct vdev_burst *request,
			 enum vdev_outcome *outcome)
{
	struct vdev_qp *peer = vdev_table_find(&vdev->qps, qpn);
	struct vdev_datagram *datagram = request->datagram;

	if (!peer || !vdev_qp_is_datagram(peer))
		return false;

	spin_lock(&peer->rq.lock);
	/*
	 * The bytes of the GRH before an IPv4 header are undefined, so a monitored QP gets poison.
	 * The members of a multicast group share @datagram, so they are written for each.
	 */
	if (datagram->network == VHCA_CQE_IPV4)
		memset(datagram->grh, peer->monitor ? GRH_POISON : 0,
		       sizeof(datagram->grh) - sizeof(struct iphdr));
	*outcome = vdev_responder_receive(peer, request, NULL);
	spin_unlock(&peer->rq.lock);
	return true;
}

bool vdev_datagram_to_group(struct vdev *vdev, const u8 *mgid, const struct vdev_burst *request,
			    enum vdev_outcome *outcome)
{
	const struct vdev_mcast_group *group = vdev_mcast_find(vdev, mgid);
	bool found = false;

	*outcome = VDEV_NO_REPLY;
	for (u32 i = 0; group && i < VHCA_MAX_MCAST_QPS && *outcome != VDEV_UNREADABLE; i++)
		found |= vdev_datagram_to_qp(vdev, READ_ONCE(group->qpns[i]), request, outcome);
	return found;
}

static bool vdev_datagram_to_local_group(struct vdev *vdev, const struct vdev_burst *request,
					 enum vdev_outcome *outcome)
{
	bool found = vdev_datagram_to_group(vdev, request->datagram->path.destination, request,
					    outcome);

	if (found && *outcome != VDEV_UNREADABLE) {
		vdev_port_count_rx(vdev, vdev_traffic_of_packet(request->length));
		vdev_count(vdev, VHCA_COUNT_RX_MULTICASTS);
	}
	return found;
}

static enum vdev_outcome vdev_datagram_multicast(struct vdev_xmit *xmit,
						 const struct vdev_burst *request)
{
	const struct vdev_path *path = &request->datagram->path;
	bool sent = xmit->on_wire && vdev_ip_is_multicast(path->destination);
	enum vdev_outcome outcome = sent ? xmit->qp->net->send(xmit->qp, request) : VDEV_NO_REPLY;
	struct vdev *vdev = NULL;
	bool found = false;

	while (outcome != VDEV_UNREADABLE && (vdev = vdev_port_next(vdev, path->source.network)))
		found |= vdev_datagram_to_local_group(vdev, request, &outcome);
	if (outcome == VDEV_UNREADABLE)
		return outcome;
	if (!sent) {
		vdev_port_count_tx(xmit->qp->vdev, vdev_traffic_of_packet(request->length));
		vdev_count(xmit->qp->vdev, VHCA_COUNT_TX_MULTICASTS);
	}
	if (!found)
		vdev_datagram_explain(xmit->qp, request, VHCA_REASON_NO_MEMBER);
	if (!found && !sent)
		vdev_qp_count(xmit->qp, VHCA_COUNT_DROPPED_NO_PEER);
	return VDEV_MULTICAST;
}

/*
 * A page can go between one member's copy and the next. The datagram would be sent again after the
 * page fault, and reach the first member twice. So a paged payload is read only once. A lack of
 * memory for that counts as a page fault, after which the requester tries again.
 */
static enum vdev_outcome vdev_datagram_multicast_paged(struct vdev_xmit *xmit,
						       const struct vdev_burst *request)
{
	enum vdev_outcome outcome = VDEV_UNREADABLE;
	struct vdev_burst copy = *request;

	copy.payload = (struct vdev_buffer) {
		.bytes = kzalloc(request->length, GFP_NOWAIT | __GFP_NOWARN),
	};
	if (copy.payload.bytes &&
	    vdev_buffer_copy(&copy.payload, &request->payload, request->length) == VDEV_COPIED)
		outcome = vdev_datagram_multicast(xmit, &copy);
	kfree(copy.payload.bytes);
	return outcome;
}

static bool vdev_datagram_is_paged(const struct vdev_burst *request)
{
	struct vdev_miss miss;

	if (!vdev_buffer_may_be_paged(&request->payload))
		return false;
	vdev_buffer_find_absent(&request->payload, request->length, request->length, &miss);
	return miss.length;
}

enum vdev_outcome vdev_datagram_deliver(struct vdev_xmit *xmit, const struct vdev_burst *request)
{
	struct vdev_datagram *datagram = request->datagram;
	const struct vdev_path *path = &datagram->path;
	struct vdev_qp *qp = xmit->qp;
	const struct vhca_gid *dgid;
	enum vdev_outcome outcome;
	struct vdev *remote;

	if (datagram->destination_qpn == VHCA_MULTICAST_QPN)
		return vdev_datagram_is_paged(request) ?
		       vdev_datagram_multicast_paged(xmit, request) :
		       vdev_datagram_multicast(xmit, request);

	remote = vdev_port_route(qp->vdev, path->destination, path->source.network, &qp->sq.route);
	if (xmit->on_wire && (!remote || vdev_port_forces_wire(qp->vdev))) {
		if (!remote)
			vdev_datagram_explain(qp, request, VHCA_REASON_OTHER_HOST);
		return qp->net->send(qp, request);
	}

	dgid = remote ? vdev_port_gid(remote, qp->sq.route.gid_index) : NULL;
	if (!dgid)
		return vdev_datagram_no_peer(qp, request, VHCA_REASON_PEER_ADDRESS);
	datagram->vlan = dgid->vlan;
	if (!vdev_datagram_to_qp(remote, datagram->destination_qpn, request, &outcome))
		outcome = vdev_datagram_no_peer(qp, request, VHCA_REASON_PEER_QP);
	if (outcome != VDEV_UNREADABLE)
		vdev_port_count_local(qp->vdev, remote, vdev_traffic_of_packet(request->length));
	return outcome;
}
