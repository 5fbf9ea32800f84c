// SPDX-License-Identifier: GPL-2.0
/* Getting a burst from a requester to its peer, and telling why it gets no reply. */

#include "transport.h"

/* In sq.peer, for a peer that is reached by packets. */
#define PEER_ON_WIRE ((struct vdev_qp *)1)

static struct vdev_qp *vdev_xmit_destination(struct vdev *remote, const struct vdev_qp *qp)
{
	return remote ? vdev_table_find(&remote->qps, qp->attr.dest_qpn) : NULL;
}

void vdev_xmit_open(struct vdev_xmit *xmit, struct vdev_qp *qp)
{
	struct vdev_cache *cache = &qp->sq.peer;

	xmit->qp = qp;
	xmit->peer = NULL;
	if (vdev_qp_is_datagram(qp)) {
		xmit->on_wire = vdev_port_is_wired(qp->vdev);
		return;
	}
	if (!vdev_cache_hit(cache, qp->attr.dest_qpn)) {
		struct vdev *remote = vdev_port_route_qp(qp, &qp->sq.route);

		if (vdev_port_forces_wire(qp->vdev) || (vdev_port_is_wired(qp->vdev) && !remote))
			cache->entry = PEER_ON_WIRE;
		else
			cache->entry = vdev_xmit_destination(remote, qp);
	}
	xmit->on_wire = cache->entry == PEER_ON_WIRE;
	xmit->destination = xmit->on_wire ? NULL : cache->entry;
}

bool vdev_xmit_open_local(struct vdev_xmit *xmit, struct vdev_qp *qp)
{
	struct vdev *remote = vdev_port_route_qp(qp, &qp->sq.route);

	*xmit = (struct vdev_xmit) { .qp = qp, .destination = vdev_xmit_destination(remote, qp) };
	return remote;
}

/*
 * On the wire only the source address of a packet is checked. All processes of one host have the
 * same address, so here the QP number must match too, or any of them could disturb a connection.
 */
static inline bool vdev_xmit_is_connected(const struct vdev_qp *peer, const struct vdev_qp *qp)
{
	return peer->attr.dest_qpn == qp->object.number &&
	       !memcmp(peer->attr.dgid, qp->attr.sgid, sizeof(qp->attr.sgid)) &&
	       !memcmp(peer->attr.sgid, qp->attr.dgid, sizeof(qp->attr.dgid));
}

struct vdev_qp *vdev_xmit_lock_peer(struct vdev_xmit *xmit)
{
	struct vdev_qp *peer = xmit->destination;

	if (xmit->peer || !peer || peer->type != xmit->qp->type)
		return xmit->peer;

	spin_lock(&peer->rq.lock);
	if (!vdev_xmit_is_connected(peer, xmit->qp) && vdev_qp_state(peer) >= VHCA_QPS_RTR) {
		spin_unlock(&peer->rq.lock);
		return NULL;
	}
	/* Held until vdev_xmit_close(), under a condition that sparse cannot follow. */
	__release(&peer->rq.lock);
	xmit->peer = peer;
	return peer;
}

void vdev_xmit_close(struct vdev_xmit *xmit)
{
	if (xmit->peer) {
		vdev_port_count_local(xmit->qp->vdev, xmit->peer->vdev, xmit->sent);
		vdev_port_count_local(xmit->peer->vdev, xmit->qp->vdev, xmit->received);
		xmit->sent = (struct vdev_traffic) {};
		xmit->received = (struct vdev_traffic) {};
		__acquire(&xmit->peer->rq.lock);
		spin_unlock(&xmit->peer->rq.lock);
	}
}

static __always_inline bool vdev_xmit_fits_ports(struct vdev_qp *from, struct vdev_qp *to,
						 const struct vdev_burst *burst)
{
	return likely(burst->length <= VHCA_MIN_MTU) ||
	       (vdev_port_fits(from->vdev, from->type, burst) &&
		vdev_port_fits(to->vdev, from->type, burst));
}

/* The requester takes one burst of a long response. */
static void vdev_xmit_add_reply(struct vdev_xmit *xmit)
{
	const struct vdev_burst *reply = &xmit->reply;
	u32 length = reply->kind == VDEV_READ_RESPONSE ? min(reply->length, VDEV_MAX_BURST) : 0;

	xmit->received = vdev_traffic_add(xmit->received, vdev_packets(length, reply->mtu), length);
}

enum vdev_outcome vdev_xmit_deliver(struct vdev_xmit *xmit, const struct vdev_burst *request)
{
	struct vdev_qp *qp = xmit->qp, *peer;
	enum vdev_outcome outcome;

	if (request->datagram)
		return vdev_datagram_deliver(xmit, request);
	if (xmit->on_wire)
		return qp->net->send(qp, request);

	peer = xmit->peer ?: vdev_xmit_lock_peer(xmit);
	if (!peer) {
		/* RC reports this by a timeout. For UC, the counter is the only sign. */
		if (qp->type != VHCA_QP_RC && (request->flags & VDEV_FIRST))
			vdev_qp_count(qp, VHCA_COUNT_DROPPED_NO_PEER);
		return VDEV_NO_REPLY;
	}
	if (!vdev_xmit_fits_ports(qp, peer, request))
		return VDEV_NO_REPLY;

	outcome = vdev_responder_receive(peer, request, &xmit->reply);
	if (likely(outcome != VDEV_UNREADABLE))
		xmit->sent = vdev_traffic_add(xmit->sent,
					      vdev_packets(request->length, request->mtu),
					      request->length);
	if (outcome != VDEV_REPLIED)
		return outcome;
	vdev_xmit_add_reply(xmit);
	if (xmit->reply.kind == VDEV_READ_RESPONSE && !vdev_xmit_fits_ports(peer, qp, &xmit->reply))
		return VDEV_NO_REPLY;
	return vdev_port_loses_reply(peer->vdev) ? VDEV_NO_REPLY : VDEV_REPLIED;
}

static enum vhca_wait vdev_xmit_diagnose_peer(struct vdev_qp *peer, const struct vdev_qp *qp,
					      u32 *psn)
{
	const struct vdev_sq *sq = &qp->sq;
	enum vhca_wait wait = VHCA_WAIT_ACK;

	spin_lock(&peer->rq.lock);
	*psn = peer->rq.expected_psn;
	if (!vdev_qp_can_receive(peer))
		wait = VHCA_WAIT_PEER_READY;
	else if (!vdev_xmit_is_connected(peer, qp))
		wait = VHCA_WAIT_PEER_CONNECTED;
	else if (vdev_psn_distance(sq->unacked_psn, *psn) > sq->unsent_psn - sq->unacked_psn)
		wait = VHCA_WAIT_PEER_PSN;
	spin_unlock(&peer->rq.lock);
	return wait;
}

/* Whether the oldest unacknowledged packet, or its response, exceeds a port's active MTU. */
static bool vdev_xmit_exceeds_mtu(struct vdev_qp *qp, const struct vdev_qp *peer)
{
	struct vdev_sq *sq = &qp->sq;

	/* Not from sq->done, since the request may have just failed. */
	for (u32 index = sq->counted; index != sq->started; index++) {
		const struct vdev_request *request = vdev_sq_request(sq, index);
		const struct vdev_operation *operation = vdev_sq_operation(request);
		const struct vdev_qp *sender = operation->has_response && peer ? peer : qp;
		u32 acked = sq->unacked_psn - request->first_psn, length;

		if (operation->is_local || acked >= vdev_packets(request->length, qp->attr.mtu))
			continue;
		length = min(request->length - acked * qp->attr.mtu, READ_ONCE(sender->attr.mtu));
		return length > vdev_port_mtu(qp->vdev) ||
		       (peer && length > vdev_port_mtu(peer->vdev));
	}
	return false;
}

enum vhca_wait vdev_xmit_diagnose(struct vdev_qp *qp, u32 *peer_psn)
{
	enum vhca_wait wait;
	struct vdev_qp *peer;
	struct vdev *remote;

	rcu_read_lock();
	remote = vdev_port_route_qp(qp, &qp->sq.route);
	peer = vdev_xmit_destination(remote, qp);
	if (peer && peer->type == qp->type)
		wait = vdev_xmit_diagnose_peer(peer, qp, peer_psn);
	else if (remote)
		wait = VHCA_WAIT_PEER_QP;
	else if (!vdev_port_sgid(qp))
		wait = VHCA_WAIT_LINK;
	else
		wait = vdev_port_is_wired(qp->vdev) ? VHCA_WAIT_ACK : VHCA_WAIT_PEER_ADDRESS;
	if (wait == VHCA_WAIT_ACK && vdev_xmit_exceeds_mtu(qp, peer))
		wait = VHCA_WAIT_PORT_MTU;
	rcu_read_unlock();
	return wait;
}
