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
	rcu_read_unlock();
	return wait;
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
	outcome = vdev_responder_receive(peer, request, &carrier->reply);
	return outcome == VDEV_REPLIED && vdev_loses_reply(peer->vdev) ? VDEV_NO_REPLY : outcome;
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
