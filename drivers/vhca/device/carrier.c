// SPDX-License-Identifier: GPL-2.0

#include "carrier.h"
#include "datagram.h"
#include "qp.h"
#include "stray.h"

/* In a memo, for a peer that is not reached by reference. */
static struct vdev_qp *const by_wire = (struct vdev_qp *)1;

/* Our own address, while the port has it and is up. */
static const struct vhca_gid *find_source(struct vdev_qp *qp)
{
	return vdev_port_find(&qp->vdev->port, qp->attr.sgid, qp->attr.sgid_index);
}

static struct vdev_port *find_port(struct vdev_qp *qp)
{
	const struct vhca_gid *source = find_source(qp);

	if (!source)
		return NULL;
	return vdev_port_route(&qp->vdev->port, qp->attr.dgid, source->network, &qp->sq.route);
}

static struct vdev_qp *peer_on(struct vdev_port *port, const struct vdev_qp *qp)
{
	return port ? vdev_table_find(&vdev_of_port(port)->qps, qp->attr.dest_qpn) : NULL;
}

bool vdev_carrier_is_forced(struct vdev *vdev)
{
	return vdev_setting(vdev, VHCA_SET_FORCE_WIRE) && vdev_port_is_wired(&vdev->port);
}

static struct vdev_qp *choose_way(struct vdev_qp *qp)
{
	struct vdev_port *port = find_port(qp);

	if (vdev_carrier_is_forced(qp->vdev) || (vdev_port_is_wired(&qp->vdev->port) && !port))
		return by_wire;
	return peer_on(port, qp);
}

void vdev_carrier_open(struct vdev_carrier *carrier, struct vdev_qp *qp)
{
	struct vdev_memo *memo = &qp->sq.peer;

	carrier->qp = qp;
	carrier->peer = NULL;
	if (vdev_qp_is_datagram(qp)) {
		carrier->on_wire = vdev_port_is_wired(&qp->vdev->port);
		return;
	}
	if (!vdev_memo_holds(memo, qp->attr.dest_qpn))
		memo->found = choose_way(qp);
	carrier->on_wire = memo->found == by_wire;
	carrier->found = carrier->on_wire ? NULL : memo->found;
}

bool vdev_carrier_open_aside(struct vdev_carrier *carrier, struct vdev_qp *qp)
{
	struct vdev_port *port = find_port(qp);

	*carrier = (struct vdev_carrier) { .qp = qp, .found = peer_on(port, qp) };
	return port;
}

bool vdev_carrier_takes_packets(struct vdev_qp *qp, struct vdev_memo *memo)
{
	struct vdev_route unused = {};
	struct vdev_port *port = NULL;
	const struct vhca_gid *ours;

	if (vdev_memo_holds(memo, qp->attr.dest_qpn))
		return memo->found == by_wire;

	ours = find_source(qp);
	if (ours)
		port = vdev_port_route(&qp->vdev->port, qp->attr.dgid, ours->network, &unused);
	/* One end that is forced onto the wire gets its replies that way too. */
	if (!port || vdev_carrier_is_forced(qp->vdev) || vdev_carrier_is_forced(vdev_of_port(port)))
		memo->found = by_wire;
	else
		memo->found = port;
	return memo->found == by_wire;
}

void vdev_carrier_count_too_long(struct vdev *vdev, enum vhca_qp_type type,
				 const struct vdev_packet *run)
{
	if (type == VHCA_QP_RC)
		vdev_count(vdev, VHCA_COUNT_BAD_LENGTH);
	else if (run->flags & VDEV_FIRST)
		vdev_count(vdev, VHCA_COUNT_DROPPED_INVALID);
}

/* Nobody else would tell of an unreliable message that finds no QP. */
static enum vdev_outcome no_peer(struct vdev_qp *qp, const struct vdev_packet *request)
{
	if (qp->type != VHCA_QP_RC && (request->flags & VDEV_FIRST))
		vdev_count(qp->vdev, VHCA_COUNT_DROPPED_NO_PEER);
	return VDEV_NO_REPLY;
}

/*
 * The wire names a packet's source by address alone. On one host everybody has
 * the same address, so there the QP must match too: a stranger can do no harm.
 */
static bool is_connected_to(const struct vdev_qp *peer, const struct vdev_qp *qp)
{
	return peer->attr.dest_qpn == qp->object.name &&
	       !memcmp(peer->attr.dgid, qp->attr.sgid, sizeof(qp->attr.sgid)) &&
	       !memcmp(peer->attr.sgid, qp->attr.dgid, sizeof(qp->attr.dgid));
}

/* Takes the peer's lock, if there is a peer that listens to us. */
static struct vdev_qp *lock_peer(struct vdev_qp *qp, struct vdev_qp *peer)
{
	if (!peer || peer->type != qp->type)
		return NULL;

	spin_lock(&peer->rq.lock);
	if (!is_connected_to(peer, qp) && vdev_qp_state(peer) >= VHCA_QPS_RTR) {
		spin_unlock(&peer->rq.lock);
		return NULL;
	}
	/* The carrier keeps it, which sparse cannot follow. */
	__release(&peer->rq.lock);
	return peer;
}

struct vdev_qp *vdev_carrier_reach(struct vdev_carrier *carrier)
{
	if (!carrier->peer)
		carrier->peer = lock_peer(carrier->qp, carrier->found);
	return carrier->peer;
}

void vdev_carrier_close(struct vdev_carrier *carrier)
{
	if (carrier->peer) {
		__acquire(&carrier->peer->rq.lock);
		spin_unlock(&carrier->peer->rq.lock);
	}
}

static enum vhca_wait diagnose_peer(struct vdev_qp *peer, const struct vdev_qp *qp, u32 *psn)
{
	const struct vdev_sq_progress *at = &qp->sq.at;
	enum vhca_wait wait = VHCA_WAIT_ACK;

	spin_lock(&peer->rq.lock);
	*psn = peer->rq.at.expected_psn;
	if (!vdev_qp_receives(peer))
		wait = VHCA_WAIT_PEER_READY;
	else if (!is_connected_to(peer, qp))
		wait = VHCA_WAIT_PEER_CONNECTED;
	else if (vdev_psn_distance(at->unacked_psn, *psn) > at->unsent_psn - at->unacked_psn)
		wait = VHCA_WAIT_PEER_PSN;
	spin_unlock(&peer->rq.lock);
	return wait;
}

/* The payload of the oldest packet that is not acknowledged, or of the response to it. */
static u32 vdev_carrier_stuck_length(struct vdev_qp *qp, const struct vdev_qp *peer)
{
	struct vdev_sq *sq = &qp->sq;

	/* Not from @done, since the request may have failed already. */
	for (u32 index = sq->at.reported; index != sq->at.started; index++) {
		const struct vdev_request *request = vdev_sq_request(sq, index);
		const struct vdev_operation *operation = vdev_operation_of(request);
		const struct vdev_qp *sender = operation->has_response && peer ? peer : qp;
		u32 sent = sq->at.unacked_psn - request->first_psn;

		if (!operation->is_local && sent < vdev_packets(request->length, qp->attr.mtu))
			return min(request->length - sent * qp->attr.mtu,
				   READ_ONCE(sender->attr.mtu));
	}
	return 0;
}

static bool vdev_carrier_exceeds_mtu(struct vdev_qp *qp, struct vdev_qp *peer)
{
	u32 length = vdev_carrier_stuck_length(qp, peer);

	return length > vdev_port_mtu(&qp->vdev->port) ||
	       (peer && length > vdev_port_mtu(&peer->vdev->port));
}

enum vhca_wait vdev_carrier_diagnose(struct vdev_qp *qp, u32 *peer_psn)
{
	enum vhca_wait wait;
	struct vdev_qp *peer;

	rcu_read_lock();
	peer = peer_on(find_port(qp), qp);
	if (peer && peer->type == qp->type)
		wait = diagnose_peer(peer, qp, peer_psn);
	else if (find_port(qp))
		wait = VHCA_WAIT_PEER_QP;
	else if (!find_source(qp))
		wait = VHCA_WAIT_LINK;
	else
		wait = vdev_port_is_wired(&qp->vdev->port) ? VHCA_WAIT_ACK : VHCA_WAIT_PEER_ADDRESS;
	if (wait == VHCA_WAIT_ACK && vdev_carrier_exceeds_mtu(qp, peer))
		wait = VHCA_WAIT_PORT_MTU;
	rcu_read_unlock();
	return wait;
}

static __always_inline bool vdev_carrier_fits_ports(struct vdev_qp *from, struct vdev_qp *to,
						    const struct vdev_packet *run)
{
	return likely(run->length <= VHCA_MIN_MTU) ||
	       (vdev_carrier_fits_port(from->vdev, from->type, run) &&
		vdev_carrier_fits_port(to->vdev, from->type, run));
}

enum vdev_outcome vdev_carrier_deliver(struct vdev_carrier *carrier,
				       const struct vdev_packet *request)
{
	enum vdev_outcome outcome;
	struct vdev_qp *peer;

	if (request->envelope)
		return vdev_datagram_deliver(carrier, request);
	if (carrier->on_wire)
		return vdev_wire_send_request(carrier->qp, request);

	peer = vdev_carrier_reach(carrier);
	if (!peer)
		return no_peer(carrier->qp, request);
	if (!vdev_carrier_fits_ports(carrier->qp, peer, request))
		return VDEV_NO_REPLY;

	outcome = vdev_responder_receive(peer, request, &carrier->reply);
	if (outcome != VDEV_REPLIED)
		return outcome;
	if (carrier->reply.kind == VDEV_READ_RESPONSE &&
	    !vdev_carrier_fits_ports(peer, carrier->qp, &carrier->reply))
		return VDEV_NO_REPLY;
	return vdev_loses_reply(peer->vdev) ? VDEV_NO_REPLY : VDEV_REPLIED;
}

enum vdev_outcome vdev_carrier_transmit(struct vdev_carrier *carrier)
{
	if (carrier->is_faulty)
		return vdev_stray_send(carrier);
	return vdev_carrier_deliver(carrier, &carrier->request);
}

enum vdev_outcome vdev_carrier_send(struct vdev_carrier *carrier)
{
	if (unlikely(carrier->qp->ledger))
		return vdev_check_send(carrier);
	return vdev_carrier_transmit(carrier);
}
